/* Loops that can end early. A piece is skipped only if it lies after one that asked for that, so
 * the earliest such piece is always run, whatever the number of workers. */
#include <tine/pool.h>

#include "parts/spinlock.h"
#include "task/for.h"

unsigned tine_slots(const tine_loop_options *options) {
    unsigned workers = tine_workers();
    return options && options->concurrency ? MIN(workers, options->concurrency) : workers;
}

struct earliest {
    atomic_size_t place; /* written under the lock */
    struct spinlock lock;
    int result;
};

static void offer(struct earliest *earliest, size_t place, int result) {
    spin_lock(&earliest->lock);
    if (place < load_relaxed(&earliest->place)) {
        store_relaxed(&earliest->place, place);
        earliest->result = result;
    }
    spin_unlock(&earliest->lock);
}

/* Its indices count grains. */
struct loop {
    alignas(CACHE_LINE) int (*body)(size_t, size_t, unsigned, void *);
    void *ctx;
    size_t begin, end, grain, grains;
    struct earliest exit;
};

static bool run_grains(size_t lo, size_t hi, unsigned slot, void *raw) {
    struct loop *loop = raw;
    if (unlikely(lo > load_relaxed(&loop->exit.place))) return false;
    size_t end = hi == loop->grains ? loop->end : loop->begin + hi * loop->grain;
    int result = loop->body(loop->begin + lo * loop->grain, end, slot, loop->ctx);
    if (unlikely(result)) offer(&loop->exit, lo, result);
    return !result;
}

int tine__loop(size_t begin, size_t end, int (*body)(size_t, size_t, unsigned, void *), void *ctx,
               const tine_loop_options *options, uintptr_t name) {
    if (begin >= end) return 0;
    size_t grain = options && options->grain ? options->grain : 1;
    if (end - begin <= grain) return body(begin, end, 0, ctx);
    size_t grains = grain == 1 ? end - begin : (end - begin - 1) / grain + 1;
    struct loop loop = {body, ctx, begin, end, grain, grains, {.place = SIZE_MAX}};
    tine__run_loop(grains, (struct loop_body){.general = run_grains, .ctx = &loop}, name,
                   tine_slots(options), false);
    return loop.exit.result;
}

int tine_loop(size_t begin, size_t end, int (*body)(size_t, size_t, unsigned, void *), void *ctx,
              const tine_loop_options *options) {
    if (!body || !are_loop_options(options)) return -EINVAL;
    return tine__loop(begin, end, body, ctx, options, (uintptr_t)body);
}

struct search {
    alignas(CACHE_LINE) size_t (*search)(size_t, size_t, void *);
    void *ctx;
    size_t begin;
    struct earliest found;
};

static bool search_piece(size_t lo, size_t hi, unsigned slot, void *raw) {
    (void)slot;
    struct search *search = raw;
    lo += search->begin;
    hi += search->begin;
    if (unlikely(lo > load_relaxed(&search->found.place))) return false;
    size_t found = search->search(lo, hi, search->ctx);
    if (found < lo) tine__die("tine_find_first", "the search returned an index before its piece");
    if (found < hi) offer(&search->found, found, 0);
    return found >= hi;
}

size_t tine_find_first(size_t begin, size_t end, size_t (*fn)(size_t, size_t, void *), void *ctx) {
    if (!fn) tine__die("tine_find_first", "the search is NULL");
    if (begin >= end) return end;
    struct search search = {fn, ctx, begin, {.place = end}};
    tine__run_loop(end - begin, (struct loop_body){.general = search_piece, .ctx = &search},
                   (uintptr_t)fn, tine_workers(), true);
    return load_relaxed(&search.found.place);
}
