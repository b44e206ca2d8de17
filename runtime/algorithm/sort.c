/* Sorting by comparator. */
#include <tine/sort.h>

#include "algorithm/sorting.h"
#include "os/cpu.h"
#include "os/scratch.h"

/* Beyond this size it is cheaper to sort pointers, and move each item once. */
#define LARGEST_MOVED 128

/* A serial sort should take about this long, and takes about ten comparisons an item. */
#define SERIAL_TIME MICROSECONDS(20)
#define MAX_SERIAL_COUNT 1024
#define MIN_LEAVES 4096 /* beyond which smaller ones bring no more parallelism */
#define SAMPLES ((size_t)4)

static size_t find_break(size_t lo, size_t hi, void *raw) {
    const struct run run = *(struct run *)raw;
    const struct order order = *(const struct order *)run.sort;
    for (const char *item = run.base + lo * run.size; lo < hi; lo++, item += run.size)
        if (is_after(order, item, item + run.size) != run.descends) break;
    return lo;
}

/* The order of a stable sort does not depend on where it forks, so the clock may choose that. */
static size_t choose_serial_count(char *base, size_t count, size_t size, struct order order) {
    if (count <= 2 * SAMPLES) return count;
    size_t serial_count = 0;
    /* The first try may only have met a cold cache. */
    for (int trial = 0; trial < 2 && serial_count < MIN(count, MAX_SERIAL_COUNT / 4); trial++) {
        uint64_t began = cpu_ticks();
        for (size_t i = 0; i < SAMPLES; i++)
            is_after(order, base + i * size, base + (i + 1) * size);
        serial_count = SERIAL_TIME * SAMPLES / 10 / ((cpu_ticks() - began) | 1);
    }
    return MIN(MAX(serial_count, count / MIN_LEAVES), MAX_SERIAL_COUNT);
}

static int compare_targets(const void *a, const void *b, void *order) {
    return is_after(*(struct order *)order, *(char *const *)a, *(char *const *)b);
}

/* Moves the item at sources[i] to place i, cycle by cycle. */
static void permute(char *base, char **sources, size_t count, size_t size, char *spare) {
    for (size_t first = 0; first < count; first++) {
        char *start = base + first * size;
        if (sources[first] == start) continue;
        memcpy(spare, start, size);
        for (size_t at = first; sources[at] != base + at * size;) {
            char *source = sources[at];
            sources[at] = memcpy(base + at * size, source == start ? spare : source, size);
            at = (size_t)(source - base) / size;
        }
    }
}

static int sort_stably(char *base, size_t count, size_t size, struct order order) {
    if (count < 2 || !size) return 0;
    size_t serial_count = choose_serial_count(base, count, size, order);
    struct run run = {find_break, &order, base, size, false};
    if (tine__finish_if_presorted(&run, count, 10 * serial_count)) return 0;

    bool is_moved = size <= LARGEST_MOVED;
    size_t bytes = is_moved ? count * size : 2 * count * sizeof(char *) + size;
    alignas(LARGEST_MOVED) char on_stack[SMALL_SCRATCH];
    char *scratch = bytes <= SMALL_SCRATCH
                        ? on_stack
                        : tine__scratch_new(bytes, is_moved ? size : sizeof(char *));
    if (!scratch) return -ENOMEM;
    if (is_moved) {
        tine__merge_sort(base, scratch, count, size, order, serial_count);
    } else {
        char **sources = (char **)scratch;
        for (size_t i = 0; i < count; i++) sources[i] = base + i * size;
        tine__merge_sort(scratch, (char *)(sources + count), count, sizeof *sources,
                         (struct order){.with_ctx = compare_targets, .ctx = &order}, serial_count);
        permute(base, sources, count, size, (char *)(sources + 2 * count));
    }
    if (scratch != on_stack) free(scratch);
    return 0;
}

static void sort_somehow(void *base, size_t count, size_t size, struct order order) {
    if ((!order.plain && !order.with_ctx) || !is_array(base, count, size))
        tine__die("tine_sort", "an argument is NULL, or the array is too large");
    if (sort_stably(base, count, size, order) != 0) tine__heap_sort(base, count, size, order);
}

void tine_sort(void *base, size_t count, size_t size, int (*compare)(const void *, const void *)) {
    sort_somehow(base, count, size, (struct order){.plain = compare});
}

void tine_sort_r(void *base, size_t count, size_t size,
                 int (*compare)(const void *, const void *, void *), void *ctx) {
    sort_somehow(base, count, size, (struct order){.with_ctx = compare, .ctx = ctx});
}

int tine_sort_stable(void *base, size_t count, size_t size,
                     int (*compare)(const void *, const void *, void *), void *ctx) {
    if (!compare || !is_array(base, count, size)) return -EINVAL;
    return sort_stably(base, count, size, (struct order){.with_ctx = compare, .ctx = ctx});
}
