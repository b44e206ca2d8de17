/* Sorting. Each takes O(n log n) time on any input, and scratch memory as large as the array.
 *
 * A comparator is called from several threads at once, and may be given copies of the items. If it
 * is inconsistent, the order is unspecified, but every item is kept. */
#ifndef TINE_SORT_H
#define TINE_SORT_H

#include "fork.h"

/* As qsort and glibc's qsort_r. They are stable, unless scratch memory is refused; then they sort
 * in place, on one thread. */
TINE__API void tine_sort(void *base, size_t count, size_t size,
                         int (*compare)(const void *, const void *));
TINE__API void tine_sort_r(void *base, size_t count, size_t size,
                           int (*compare)(const void *, const void *, void *ctx), void *ctx);

/* Keeps equal items in their order. Returns 0, or -EINVAL or -ENOMEM with the array unchanged. */
TINE__API int tine_sort_stable(void *base, size_t count, size_t size,
                               int (*compare)(const void *, const void *, void *ctx), void *ctx);

typedef enum tine_key_kind { TINE_UNSIGNED, TINE_SIGNED, TINE_FLOATING } tine_key_kind;

/* A number in each item: an integer of 1, 2, 4 or 8 bytes, a float or a double. */
typedef struct tine_key {
    size_t offset, size;
    tine_key_kind kind;
} tine_key;

/* Sorts into ascending order of that key, stably, without comparing. -0.0 comes before 0.0, and a
 * NaN beyond the infinity of its sign. Returns as tine_sort_stable. */
TINE__API int tine_sort_by_key(void *base, size_t count, size_t size, tine_key key);

#include "detail/key.h"

/* The key that is a member of a struct; and the key of an array of plain numbers. */
#define TINE_KEY(type, member)              \
    TINE__KEY(type, offsetof(type, member), \
              __typeof__(TINE__CAST(__typeof__(type) *, TINE__NULL)->member))
#define TINE_KEY_ITSELF(type) TINE__KEY(type, 0, type)

#endif
