/* Items of a size that is known only at run time. */
#ifndef TINE_ALGORITHM_ITEMS_H
#define TINE_ALGORITHM_ITEMS_H

#include "base/basics.h"

/* Calls an ALWAYS_INLINE function, whose last argument is the size, with a constant for the common
 * ones; their copies are then single instructions. */
#define BY_SIZE(size, function, ...)            \
    ((size) == 8    ? function(__VA_ARGS__, 8)  \
     : (size) == 4  ? function(__VA_ARGS__, 4)  \
     : (size) == 16 ? function(__VA_ARGS__, 16) \
                    : function(__VA_ARGS__, size))

/* They do not overlap. Two moves that meet in the middle cover most sizes without a call. */
static ALWAYS_INLINE void copy_item(char *to, const char *from, size_t size) {
    if (__builtin_constant_p(size) || size < 8 || size > 64) {
        memcpy(to, from, size);
    } else if (size <= 16) {
        memcpy(to, from, 8), memcpy(to + size - 8, from + size - 8, 8);
    } else if (size <= 32) {
        memcpy(to, from, 16), memcpy(to + size - 16, from + size - 16, 16);
    } else {
        memcpy(to, from, 32), memcpy(to + size - 32, from + size - 32, 32);
    }
}

static ALWAYS_INLINE void swap_items(char *a, char *b, size_t size) {
    for (size_t done = 0, step; done < size; done += step) {
        char spare[64];
        step = MIN(size - done, sizeof spare);
        copy_item(spare, a + done, step);
        copy_item(a + done, b + done, step);
        copy_item(b + done, spare, step);
    }
}

/* Whether that many can be an array. */
static inline bool is_array(const void *base, size_t count, size_t size) {
    ptrdiff_t bytes;
    return !__builtin_mul_overflow(count, size, &bytes) && (base || !bytes);
}

#endif
