/* Parallel loops over the indices [begin, end). A reversed range is empty. Loops nest, need no
 * grain size, and return when every index has been handled. */
#ifndef TINE_LOOP_H
#define TINE_LOOP_H

#include "detail/api.h"

/* Calls body(lo, hi, ctx) on disjoint, non-empty pieces that cover the range, in any order, at
 * most tine_workers() at once. */
TINE__API void tine_for(size_t begin, size_t end, void (*body)(size_t lo, size_t hi, void *ctx),
                        void *ctx);

/* Reduces the range into *acc, which holds the identity on entry; the identity is copied bytewise.
 * fold adds the indices [lo, hi) to an accumulator. combine adds `right`, which covers the indices
 * that follow, to `acc`; it need only be associative, and releases whatever `right` owns.
 * The result has the same bits on every run, for any number of workers. */
TINE__API void tine_reduce(size_t begin, size_t end, void *acc, size_t acc_size,
                           void (*fold)(void *acc, size_t lo, size_t hi, void *ctx),
                           void (*combine)(void *acc, const void *right, void *ctx), void *ctx);

#endif
