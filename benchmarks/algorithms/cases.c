/* The main program of every contender. A case is KERNEL/COUNT/PARAMETER; the figure is the least
 * time for one call, whose result is checked. */
#include <err.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "contender.h"

#define SECONDS_PER_CASE 0.3
/* Small sorts get this many different items in turn, or the branch predictor would learn them. */
#define SORTED_AT_ONCE 300000
#define ITEMS_PER_TIMING 200000

static char kernel[32], parameter[32];
static size_t count;
static int rounds_each;
static uint64_t *in, *out;
static double best = INFINITY;

__attribute__((noinline)) uint64_t grind(uint64_t value, int rounds) {
    while (rounds--) value = (value ^ value >> 29) * 0xbf58476d1ce4e5b9 + 1;
    return value;
}

int compare_numbers(const void *a, const void *b) {
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

static void expect(bool right) {
    if (!right) errx(WRONG, "wrong result");
}

#define NEED(function) \
    if (!(function)) exit(NOT_OFFERED)

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

#define TIME_AFTER(prepare, repeats, call)                                     \
    for (double end = now() + SECONDS_PER_CASE; isinf(best) || now() < end;) { \
        prepare;                                                               \
        double began = now();                                                  \
        for (size_t repeat = 0; repeat < (repeats); repeat++) (call);          \
        best = fmin(best, (now() - began) / (double)(repeats));                \
    }
#define TIME(call) TIME_AFTER((void)0, rounds_each ? 1 : ITEMS_PER_TIMING / count + 1, call)

static void make_arrays(size_t length) {
    in = malloc(length * sizeof *in);
    out = malloc(length * sizeof *out);
    if (!in || !out) err(2, "malloc");
    for (size_t i = 0; i < length; i++) out[i] = in[i] = grind(i, 3);
}

static void time_sort(void (*sort)(uint64_t *, size_t)) {
    NEED(sort);
    size_t arrays = SORTED_AT_ONCE / count + 1, length = arrays * count;
    uint64_t sum = 0;
    make_arrays(length);
    for (size_t i = 0; i < length; i++) {
        if (*parameter == 's') in[i] = i;
        if (*parameter == 'd') in[i] = length - i;
        if (*parameter == 'f') in[i] = grind(in[i] >> 60, 3);
        sum += grind(in[i], 1);
    }
    TIME_AFTER(memcpy(out, in, length * sizeof *in), arrays, sort(out + repeat * count, count));
    for (size_t i = 0; i < length; i++) {
        expect(i % count == 0 || out[i - 1] <= out[i]);
        sum -= grind(out[i], 1);
    }
    expect(sum == 0);
}

static void sort_by_key(void) { time_sort(run_sort_by_key); }
static void sort_by_comparator(void) { time_sort(run_sort_by_comparator); }

static void map(void) {
    NEED(run_map);
    make_arrays(count);
    TIME(run_map(out, in, count, rounds_each));
    for (size_t i = 0; i < count; i++) expect(out[i] == work_on(in[i], rounds_each) + i);
}

static void sum(void) {
    NEED(run_sum);
    make_arrays(count);
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++) total += in[i];
    TIME(expect(run_sum(in, count) == total));
}

static void find(void) {
    NEED(run_find);
    make_arrays(count);
    size_t place = count * 2 / 5;
    TIME(expect(run_find(in, count, work_on(in[place], rounds_each), rounds_each) == place));
}

static void scan(void) {
    NEED(run_scan);
    make_arrays(count);
    TIME(run_scan(out, in, count));
    for (size_t i = 0; i < count; i++) expect(out[i] == in[i] + (i ? out[i - 1] : 0));
}

static void filter(void) {
    NEED(run_filter);
    make_arrays(count);
    size_t kept = 0, checked = 0;
    TIME(kept = run_filter(out, in, count, rounds_each));
    for (size_t i = 0; i < count; i++)
        expect(!is_wanted(in[i], rounds_each) || out[checked++] == in[i]);
    expect(checked == kept);
}

static void transpose(void) {
    NEED(run_transpose);
    size_t side = (size_t)sqrt((double)count);
    make_arrays(count);
    TIME(run_transpose(out, in, side, rounds_each));
    for (size_t i = 0; i < side * side; i++)
        expect(out[i % side * side + i / side] == work_on(in[i], rounds_each));
}

static void pipeline(void) {
    NEED(run_pipeline);
    uint64_t total = 0;
    for (uint64_t i = 0; i < count; i++) total = fold_in_order(total, work_on(i, rounds_each));
    TIME(expect(run_pipeline(count, rounds_each) == total));
}

static void time_graph(void (*run)(void *), void *graph) { TIME(run(graph)); }

static void graph(void) {
    NEED(with_graph);
    size_t side = (size_t)sqrt((double)count);
    make_arrays(count);
    with_graph(&(struct wavefront){side, rounds_each, out}, time_graph);
    for (size_t i = 0; i < side * side; i++) {
        compute_cell(&(struct wavefront){side, rounds_each, in}, i);
        expect(in[i] == out[i]);
    }
}

int main(int argc, char **argv) {
    const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"key", sort_by_key},   {"compare", sort_by_comparator},
                 {"map", map},           {"sum", sum},
                 {"find", find},         {"scan", scan},
                 {"filter", filter},     {"transpose", transpose},
                 {"pipeline", pipeline}, {"graph", graph}};
    char number[32];
    if (argc != 3 || sscanf(argv[1], "%31[^/]/%31[^/]/%31s", kernel, number, parameter) != 3 ||
        !(count = strtoul(number, NULL, 10)))
        errx(2, "takes KERNEL/COUNT/PARAMETER and a number of workers");
    rounds_each = (int)strtol(parameter, NULL, 10);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        if (strcmp(kernel, cases[i].name) == 0)
            contender_run((unsigned)strtoul(argv[2], NULL, 10), cases[i].run);
    if (isinf(best)) errx(2, "no kernel is named %s", kernel);
    printf("%.15f\n", best);
}
