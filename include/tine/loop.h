/* Parallel loops over the indices [begin, end). A reversed range is empty. Loops nest, need no
 * grain size, and return when every index has been handled. */
#ifndef TINE_LOOP_H
#define TINE_LOOP_H

#include "detail/api.h"

/* Calls body(lo, hi, ctx) on disjoint, non-empty pieces that cover the range, in any order, at
 * most tine_workers() at once. */
TINE__API void tine_for(size_t begin, size_t end, void (*body)(size_t lo, size_t hi, void *ctx),
                        void *ctx);

/* Zero means the default. */
typedef struct tine_loop_options {
    size_t grain;         /* each piece is a whole number of these, but for the range's last */
    unsigned concurrency; /* the most bodies at once */
    size_t tile_rows, tile_columns; /* of each piece of a 2D loop; give both or neither */
    uint64_t reserved[4];
} tine_loop_options;

/* The bound on a loop's slots: tine_workers(), or the options' concurrency if that is less. */
TINE__API unsigned tine_slots(const tine_loop_options *options);

/* As tine_for, with options, which may be NULL. No two running bodies of the loop share a `slot`.
 * A body that returns other than 0 ends the loop early: all earlier indices are still handled, and
 * later ones may be. Returns what the earliest such body did, else 0; or -EINVAL. */
TINE__API int tine_loop(size_t begin, size_t end,
                        int (*body)(size_t lo, size_t hi, unsigned slot, void *ctx), void *ctx,
                        const tine_loop_options *options);

typedef struct tine_tile {
    size_t row_begin, row_end, column_begin, column_end;
} tine_tile;

/* The same over a rectangle, in tiles that suit the cache. -EINVAL also if it has more than
 * SIZE_MAX cells. */
TINE__API int tine_loop_2d(tine_tile range, int (*body)(tine_tile tile, unsigned slot, void *ctx),
                           void *ctx, const tine_loop_options *options);

/* search(lo, hi, ctx) returns the first index of [lo, hi) that it wants, or else hi.
 * Returns the first in the whole range, or else `end`, having searched little beyond it. */
TINE__API size_t tine_find_first(size_t begin, size_t end,
                                 size_t (*search)(size_t lo, size_t hi, void *ctx), void *ctx);

/* Reduces the range into *acc, which holds the identity on entry; the identity is copied bytewise.
 * fold adds the indices [lo, hi) to an accumulator. combine adds `right`, which covers the indices
 * that follow, to `acc`; it need only be associative, and releases whatever `right` owns.
 * The result has the same bits on every run, for any number of workers. */
TINE__API void tine_reduce(size_t begin, size_t end, void *acc, size_t acc_size,
                           void (*fold)(void *acc, size_t lo, size_t hi, void *ctx),
                           void (*combine)(void *acc, const void *right, void *ctx), void *ctx);

#include "detail/loop.h"

/* TINE_LOOP(name, argument types...);
 * Declares `static void name(size_t index, arguments...)`, of up to 8 arguments, as a loop's body.
 * The compiler inlines it, and may vectorise it. */
#define TINE_LOOP(...) TINE__LOOP(TINE__FIRST(__VA_ARGS__, ~), __VA_ARGS__)

/* TINE_FOR(begin, end, name, arguments...);  calls it for each index. */
#define TINE_FOR(begin, end, ...) ((void)TINE__FOR(TINE__NULL, begin, end, __VA_ARGS__, 0))

/* The same with a pointer to tine_loop_options. Gives 0 or -EINVAL. */
#define TINE_FOR_WITH(options, begin, end, ...) TINE__FOR(options, begin, end, __VA_ARGS__, 0)

#endif
