#include <tine/loop.h>

#include "algorithm/sorting.h"

/* Fewer are reversed sooner than help could come. */
#define SERIAL_REVERSAL_BYTES (128 * KIB)

struct reversal {
    char *first, *last;
    size_t size;
};

static ALWAYS_INLINE void swap_ends(struct reversal reversal, size_t lo, size_t hi, size_t size) {
    for (; lo < hi; lo++) swap_items(reversal.first + lo * size, reversal.last - lo * size, size);
}

static void reverse(size_t lo, size_t hi, void *raw) {
    struct reversal *reversal = raw;
    BY_SIZE(reversal->size, swap_ends, *reversal, lo, hi);
}

bool tine__finish_if_presorted(struct run *run, size_t count, size_t serial_count) {
    size_t pairs = count - 1, alone = MIN(pairs, MAX(serial_count, 1));
    run->descends = false;
    run->descends = run->find_break(0, 1, run) == 0;
    if (run->find_break(1, alone, run) < alone ||
        tine_find_first(alone, pairs, run->find_break, run) < pairs)
        return false;
    if (!run->descends) return true;
    struct reversal reversal = {run->base, run->base + pairs * run->size, run->size};
    if (count * run->size <= SERIAL_REVERSAL_BYTES)
        reverse(0, count / 2, &reversal);
    else
        tine_for(0, count / 2, reverse, &reversal);
    return true;
}
