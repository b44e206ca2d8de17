/* Scan and filter. Their results are the same for any number of workers. */
#ifndef TINE_DATA_H
#define TINE_DATA_H

#include "loop.h"

/* Running totals over [begin, end). *acc holds the identity on entry, and the total on return.
 * fold and combine are as for tine_reduce, but an accumulator must own no memory. emit gets the
 * total of the indices before `lo`; it writes the results for [lo, hi), adding each index to `acc`.
 * `options`, which may be NULL, can set the grain and the concurrency.
 * Returns 0, -EINVAL, or -ENOMEM, which needs an accumulator of over 1 KiB and has done nothing. */
TINE__API int tine_scan(size_t begin, size_t end, void *acc, size_t acc_size,
                        void (*fold)(void *acc, size_t lo, size_t hi, void *ctx),
                        void (*combine)(void *acc, const void *right, void *ctx),
                        void (*emit)(void *acc, size_t lo, size_t hi, void *ctx), void *ctx,
                        const tine_loop_options *options);

/* Copies to `out`, in order, the items for which keep returns true, and returns how many. It asks
 * once about each. `out` needs room only for those; it may be `in`, but not overlap it otherwise.
 */
TINE__API size_t tine_filter(void *out, const void *in, size_t count, size_t size,
                             bool (*keep)(const void *item, void *ctx), void *ctx);

#include "detail/scan.h"

/* TINE_OPERATOR(type, name);
 * Declares `static type name(type left, type right)`, which must be associative, for scans. */
#define TINE_OPERATOR(type, name) TINE__OPERATOR(type, name)

/* TINE_SCAN_INCLUSIVE(out, in, count, name, identity)
 * Set out[i] to the total of in[0] to in[i]; or, exclusive, to in[i - 1]. `out` may be `in`.
 * Each gives the total of all. */
#define TINE_SCAN_INCLUSIVE(out, in, count, name, ...) \
    tine__scan__##name(out, in, count, __VA_ARGS__, tine__inclusive__##name)
#define TINE_SCAN_EXCLUSIVE(out, in, count, name, ...) \
    tine__scan__##name(out, in, count, __VA_ARGS__, tine__exclusive__##name)

/* TINE_REDUCE(in, count, name, identity)  gives the total alone. */
#define TINE_REDUCE(in, count, name, ...) tine__reduce__##name(in, count, __VA_ARGS__)

#endif
