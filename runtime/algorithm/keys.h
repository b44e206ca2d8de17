/* Reads any kind of key as an unsigned number with the same order. */
#ifndef TINE_ALGORITHM_KEYS_H
#define TINE_ALGORITHM_KEYS_H

#include <tine/sort.h>

#include "base/basics.h"

struct layout {
    size_t size, offset, width; /* of an item; of the key in it */
    uint64_t flip;              /* the sign bit, if it has one */
    uint64_t flip_if_negative;  /* the other bits, if it is floating */
};

static inline struct layout layout_of(size_t size, tine_key key) {
    uint64_t sign = (uint64_t)1 << (8 * key.size - 1);
    return (struct layout){size, key.offset, key.size, key.kind == TINE_UNSIGNED ? 0 : sign,
                           key.kind == TINE_FLOATING ? sign - 1 : 0};
}

static ALWAYS_INLINE uint64_t key_of(const char *item, struct layout layout) {
    uint64_t key = 0;
    /* Both processors are little-endian. */
    if (layout.width == 8)
        memcpy(&key, item + layout.offset, 8);
    else if (layout.width == 4)
        memcpy(&key, item + layout.offset, 4);
    else if (layout.width == 2)
        memcpy(&key, item + layout.offset, 2);
    else
        memcpy(&key, item + layout.offset, 1);
    return key ^ layout.flip ^ (layout.flip_if_negative & -(key >> (8 * layout.width - 1)));
}

/* Calls an ALWAYS_INLINE function, whose last argument is the layout, with constants for as much of
 * a common one as matters. */
#define BY_LAYOUT(of, function, ...)                                                           \
    ((of)->width == 8 && (of)->size == 8 && !(of)->flip_if_negative                            \
         ? function(__VA_ARGS__, (struct layout){8, 0, 8, (of)->flip, 0})                      \
     : (of)->width == 8 && (of)->size == 8                                                     \
         ? function(__VA_ARGS__, (struct layout){8, 0, 8, (of)->flip, INT64_MAX})              \
     : (of)->width == 4 && (of)->size == 4                                                     \
         ? function(__VA_ARGS__, (struct layout){4, 0, 4, (of)->flip, (of)->flip_if_negative}) \
         : function(__VA_ARGS__, *(of)))

/* Returns false, with the array unchanged, unless it is of plain numbers with few values. */
bool tine__sort_few_values(char *base, size_t count, const struct layout *layout);

#endif
