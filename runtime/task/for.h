#ifndef TINE_TASK_FOR_H
#define TINE_TASK_FOR_H

#include <tine/loop.h>

#include "base/basics.h"

/* One of the two is set. `general` returns false if no index after its piece is wanted. */
struct loop_body {
    void (*plain)(size_t lo, size_t hi, void *ctx);
    bool (*general)(size_t lo, size_t hi, unsigned slot, void *ctx);
    void *ctx;
};

/* Over [0, count). `name` is the user's function, by which the loop's history is kept. In order,
 * all threads work at the front of the range. */
void tine__run_loop(size_t count, struct loop_body body, uintptr_t name, unsigned slots,
                    bool is_in_order);

/* tine_loop, with checked options, for a body that stands in for the user's. */
int tine__loop(size_t begin, size_t end, int (*body)(size_t, size_t, unsigned, void *), void *ctx,
               const tine_loop_options *options, uintptr_t name);

static inline bool are_loop_options(const tine_loop_options *options) {
    return !options || (!options->tile_rows == !options->tile_columns && RESERVED_IS_ZERO(options));
}

#endif
