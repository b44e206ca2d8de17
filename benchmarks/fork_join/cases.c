/* The main program of every contender: `CONTENDER CASE WORKERS` runs one case, checks its result
 * and prints its time in seconds. */
#include <err.h>
#include <math.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "contender.h"
#include "leaves.h"

#define SECONDS_PER_CASE 0.25
#define SMALL_REPEATS 2000
#define LOOP_LENGTH 1000

static double best = INFINITY;

static void expect(bool right) {
    if (!right) errx(3, "wrong result");
}

static void *allocate(size_t count, size_t size) {
    void *memory = calloc(count, size);
    if (!memory) err(2, "calloc");
    return memory;
}

static double now(void) { return seconds_on(CLOCK_MONOTONIC); }

static void record(double seconds) { best = fmin(best, seconds); }

/* Keeps the best of as many runs as fit the time, each after `prepare`. */
#define TIME_AFTER(prepare, repeats, is_right)                                 \
    for (double end = now() + SECONDS_PER_CASE; isinf(best) || now() < end;) { \
        prepare;                                                               \
        double began = now();                                                  \
        for (int repeat = 0; repeat < (repeats); repeat++) expect(is_right);   \
        record((now() - began) / (repeats));                                   \
    }
#define TIME(is_right) TIME_AFTER((void)0, 1, is_right)

static void fib(void) { TIME(run_fib(38) == 39088169); }
static void skynet(void) { TIME(run_skynet(10000000) == 49999995000000); }
static void queens(void) { TIME(run_queens() == 14200); }
static void binomial(void) { TIME(run_binomial(1) == 22500241); }

static void uts(const char *name) {
    TIME(run_uts(uts_tree_named(name)) == uts_tree_named(name)->nodes);
}
static void uts_t1(void) { uts("T1"); }
static void uts_t3(void) { uts("T3"); }
static void uts_t3l(void) { uts("T3L"); }

/* `count` is odd. Each node is worth its position in `nodes`. */
static struct node *build_tree(struct node *nodes, long first, long count) {
    long left = (count - 1) / 2 | 1;
    nodes[first].value = first;
    if (count == 1) return &nodes[first];
    nodes[first].left = build_tree(nodes, first + 1, left);
    nodes[first].right = build_tree(nodes, first + 1 + left, count - 1 - left);
    return &nodes[first];
}

static void tree_sum(long count, int repeats) {
    struct node *root = build_tree(allocate((size_t)count, sizeof *root), 0, count);
    TIME_AFTER((void)0, repeats, run_tree_sum(root) == count * (count - 1) / 2);
    free(root);
}
static void large_tree(void) { tree_sum(1000001, 1); }
static void small_tree(void) { tree_sum(1001, SMALL_REPEATS); }

static void shuffle(int *items, size_t count) {
    for (size_t i = 0; i < count; i++) {
        size_t other = mix(i) % (i + 1);
        items[i] = items[other];
        items[other] = (int)i;
    }
}

static void quicksort(void) {
    enum { COUNT = 2000000 };
    int *items = allocate(COUNT, sizeof *items);
    TIME_AFTER(shuffle(items, COUNT), 1, run_quicksort(items, COUNT) == COUNT);
    for (int i = 0; i < COUNT; i++) expect(items[i] == i);
    free(items);
}

static void multiply(void) {
    struct matrices *m = allocate(1, sizeof *m);
    for (int i = 0; i < MATRIX_ORDER; i++)
        for (int j = 0; j < MATRIX_ORDER; j++) m->a[i][j] = m->b[j][i] = i;
    TIME(run_multiply(m) == MATRIX_ORDER);
    for (int i = 0; i < MATRIX_ORDER; i++)
        for (int j = 0; j < MATRIX_ORDER; j++) expect(m->product[i][j] == MATRIX_ORDER * i * j);
    free(m);
}

static void independent(void) {
    enum { COUNT = 1000000 };
    long *results = allocate(COUNT, sizeof *results);
    TIME(run_independent(results, COUNT) == COUNT);
    free(results);
}

static void long_leaves(void) {
    work_unit.seconds = 0.05;
    TIME(run_shape(SHAPE_GROUP, 8) == 8);
}

static void uneven(void) {
    work_unit.seconds = 0.01;
    TIME(run_shape(SHAPE_UNEVEN, 1) == 21);
}

static void shape(enum shape kind) { TIME(run_shape(kind, SHAPE_LEAVES) == SHAPE_LEAVES); }
static void chain(void) { shape(SHAPE_CHAIN); }
static void comb(void) { shape(SHAPE_COMB_AFTER_TRIVIAL); }
static void wide_group(void) { shape(SHAPE_GROUP_AFTER_TRIVIAL); }
static void coarse_group(void) { shape(SHAPE_GROUP); }
static void coarse_tree(void) { TIME(run_sparse(SHAPE_LEAVES, 1) == SHAPE_LEAVES); }
static void sparse(void) { TIME(run_sparse(1 << 20, (1 << 20) / SHAPE_LEAVES) == SHAPE_LEAVES); }

static void many_tiny_calls(void) {
    for (int i = 0; i < 1000; i++) expect(run_sparse(SHAPE_LEAVES, 0) == 0);
}

static void heavy_after_tiny(void) {
    TIME_AFTER(many_tiny_calls(), 1, run_sparse(SHAPE_LEAVES, 1) == SHAPE_LEAVES);
}

static _Alignas(64) uint64_t cells[20 * LOOP_LENGTH];
static uint64_t cheap_loops_run;

static void coarse_loop(void) {
    TIME((run_uneven_loop(SHAPE_LEAVES, work_iterations, cells), true));
    for (size_t i = 0; i < SHAPE_LEAVES; i++) expect(cells[i] == 1);
}

static bool cheap_loop(size_t length) {
    run_even_loop(length, cheap_iterations, cells);
    return ++cheap_loops_run;
}

static void check_cheap_loops(size_t length) {
    for (size_t i = 0; i < length; i++) expect(cells[i] == cheap_loops_run * mix(mix(i)));
}

static void hot_loop(void) {
    TIME_AFTER((void)0, SMALL_REPEATS, cheap_loop(LOOP_LENGTH));
    check_cheap_loops(LOOP_LENGTH);
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The median, since this is a latency. */
static void loop_after_idle(sem_t *sleeper) {
    double times[51];
    for (size_t i = 0; i < sizeof times / sizeof *times; i++) {
        sleep_for(0.005);
        double began = now();
        if (sleeper) sem_post(sleeper);
        cheap_loop(LOOP_LENGTH);
        times[i] = now() - began;
    }
    check_cheap_loops(LOOP_LENGTH);
    qsort(times, sizeof times / sizeof *times, sizeof *times, ascending);
    record(times[sizeof times / sizeof *times / 2]);
}

static void cold_loop(void) { loop_after_idle(NULL); }

static void *sleep_again_and_again(void *sleeper) {
    while (sem_wait(sleeper) == 0) continue;
    return NULL;
}

static void cold_loop_and_wake(void) {
    static sem_t sleeper;
    pthread_t thread;
    sem_init(&sleeper, 0, 0);
    expect(pthread_create(&thread, NULL, sleep_again_and_again, &sleeper) == 0);
    loop_after_idle(&sleeper);
}

static void triangle(void) {
    enum { ROWS = 6000 };
    TIME((run_uneven_loop(ROWS, triangle_rows, cells), true));
    for (size_t i = 1; i < ROWS; i++) expect(cells[i] == cells[i - 1] + mix(i - 1));
}

static void reduce(void) {
    enum { COUNT = 10000000 };
    double *values = allocate(COUNT, sizeof *values);
    for (int i = 0; i < COUNT; i++) values[i] = i;
    TIME(run_sum(values, COUNT) == (COUNT - 1.0) * COUNT / 2);
    free(values);
}

static void idle(void) {
    expect(run_fib(25) == 75025);
    double began = seconds_on(CLOCK_PROCESS_CPUTIME_ID);
    sleep_for(1);
    record(seconds_on(CLOCK_PROCESS_CPUTIME_ID) - began);
}

/* One pass and not the best of several, since another copy may be running beside it. */
static void short_loops(void) {
    enum { LENGTH = sizeof cells / sizeof *cells };
    double began = now();
    for (int i = 0; i < 10000; i++) cheap_loop(LENGTH);
    record(now() - began);
    check_cheap_loops(LENGTH);
}

/* Records nothing, so the time is that of the whole of contender_run. */
static void start_stop(void) { expect(run_fib(3) == 2); }

#define CASE(name) \
    { #name, name }
static const struct {
    const char *name;
    void (*run)(void);
} cases[] = {
    CASE(fib),
    CASE(large_tree),
    CASE(small_tree),
    CASE(skynet),
    CASE(queens),
    CASE(quicksort),
    CASE(multiply),
    CASE(uts_t1),
    CASE(uts_t3),
    CASE(uts_t3l),
    CASE(binomial),
    CASE(independent),
    CASE(long_leaves),
    CASE(uneven),
    CASE(chain),
    CASE(comb),
    CASE(wide_group),
    CASE(sparse),
    CASE(heavy_after_tiny),
    CASE(coarse_group),
    CASE(coarse_tree),
    CASE(coarse_loop),
    CASE(hot_loop),
    CASE(cold_loop),
    CASE(cold_loop_and_wake),
    CASE(triangle),
    CASE(reduce),
    CASE(idle),
    CASE(short_loops),
    CASE(start_stop),
};

int main(int argc, char **argv) {
    if (argc != 3) errx(2, "takes a case and a number of workers");
    unsigned workers = (unsigned)strtoul(argv[2], NULL, 10);
    work_unit = workers > 2 ? (struct work_unit){0.02, true} : (struct work_unit){0.005, false};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(argv[1], cases[i].name) != 0) continue;
        double began = now();
        contender_run(workers, cases[i].run);
        printf("%.12f\n", isinf(best) ? now() - began : best);
        return 0;
    }
    errx(2, "no case is named %s", argv[1]);
}
