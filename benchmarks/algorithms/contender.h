/* What each contender provides, and the leaf code that all of them call. `rounds` is the work for
 * each item, of about 1.5 ns each. */
#ifndef ALGORITHMS_CONTENDER_H
#define ALGORITHMS_CONTENDER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ITEMS_IN_FLIGHT 8

enum exit_status { WRONG = 3, NOT_OFFERED };

uint64_t grind(uint64_t value, int rounds);
int compare_numbers(const void *a, const void *b);

static inline uint64_t work_on(uint64_t value, int rounds) {
    return rounds ? grind(value, rounds) : value;
}
static inline bool is_wanted(uint64_t value, int rounds) { return work_on(value, rounds) & 1024; }
static inline uint64_t fold_in_order(uint64_t sum, uint64_t value) { return 3 * sum + value; }

/* Each cell of a square depends on the one above and the one to its left. */
struct wavefront {
    size_t side;
    int rounds;
    uint64_t *cells;
};

static inline void compute_cell(const struct wavefront *wave, size_t at) {
    uint64_t above = at >= wave->side ? wave->cells[at - wave->side] : 1;
    wave->cells[at] = work_on(above + (at % wave->side ? wave->cells[at - 1] : 1), wave->rounds);
}

/* Starts `workers` threads, calls fn, and stops them. */
void contender_run(unsigned workers, void (*fn)(void));

/* A contender leaves out what it has nothing for. */
#define KERNEL __attribute__((weak))

KERNEL void run_sort_by_key(uint64_t *items, size_t count);
KERNEL void run_sort_by_comparator(uint64_t *items, size_t count);
KERNEL void run_map(uint64_t *out, const uint64_t *in, size_t count, int rounds);
KERNEL uint64_t run_sum(const uint64_t *in, size_t count);
KERNEL size_t run_find(const uint64_t *in, size_t count, uint64_t sought, int rounds);
KERNEL void run_scan(uint64_t *out, const uint64_t *in, size_t count);
KERNEL size_t run_filter(uint64_t *out, const uint64_t *in, size_t count, int rounds);
KERNEL void run_transpose(uint64_t *out, const uint64_t *in, size_t side, int rounds);
/* Counts from 0, works on each number in parallel, and folds the results in order. */
KERNEL uint64_t run_pipeline(uint64_t count, int rounds);
/* Builds the graph, and then has measure() run it many times with run(graph). */
KERNEL void with_graph(const struct wavefront *wave,
                       void (*measure)(void (*run)(void *), void *graph));

#ifdef __cplusplus
}
#endif
#endif
