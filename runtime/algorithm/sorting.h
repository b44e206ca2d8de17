/* What the sorts share. */
#ifndef TINE_ALGORITHM_SORTING_H
#define TINE_ALGORITHM_SORTING_H

#include "algorithm/items.h"

/* Scratch memory up to this size is on the stack. */
#define SMALL_SCRATCH (2 * KIB)

/* One of the two is set. */
struct order {
    int (*plain)(const void *, const void *);
    int (*with_ctx)(const void *, const void *, void *);
    void *ctx;
};

/* Whether `a` belongs strictly after `b`; which a comparator that only returns 0 or 1 can say. */
static ALWAYS_INLINE bool is_after(struct order order, const void *a, const void *b) {
    return (order.plain ? order.plain(a, b) : order.with_ctx(a, b, order.ctx)) > 0;
}

/* Stable. `scratch` is as large as the array. Ranges up to `serial_count` are not split by forks.
 */
void tine__merge_sort(char *base, char *scratch, size_t count, size_t size, struct order order,
                      size_t serial_count);

/* Needs no memory. */
void tine__heap_sort(char *base, size_t count, size_t size, struct order order);

/* How to tell whether an array is in order, or in strictly the opposite order. `find_break` returns
 * the first i of [lo, hi) at which "item i belongs after item i + 1" differs from `descends`. */
struct run {
    size_t (*find_break)(size_t lo, size_t hi, void *run);
    const void *sort;
    char *base;
    size_t size;
    bool descends;
};

/* Returns whether it was either, and is now in order. `count` is at least 2. The first
 * `serial_count` items are looked at without help. */
bool tine__finish_if_presorted(struct run *run, size_t count, size_t serial_count);

#endif
