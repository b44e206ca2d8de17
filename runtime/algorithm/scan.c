/* The range is cut into blocks whose length depends only on the accumulator's size, so the result
 * has the same bits for any number of workers. Blocks go in rounds: all are folded, their totals
 * are chained, and all are emitted while they are still in the cache. The first block's prefix is
 * known and the last one's total is not needed, so a short range takes one pass. */
#include <tine/data.h>

#include "task/for.h"

#define BLOCK_BYTES (32 * KIB) /* if items are as large as the accumulator */
#define SMALLEST_ITEM 8
#define BLOCKS_PER_SLOT 12
#define STACK_BYTES (4 * KIB)

struct scan {
    void (*fold)(void *, size_t, size_t, void *);
    void (*emit)(void *, size_t, size_t, void *);
    void *ctx;
    size_t begin, end, block_length, blocks;
    size_t size, stride;
    char *identity, *accs; /* one for each block of the round */
    size_t first;          /* of the round */
};

static void *acc_of(const struct scan *scan, size_t block) {
    return scan->accs + (block - scan->first) * scan->stride;
}

static void pass_over(const struct scan *scan, size_t block,
                      void (*pass)(void *, size_t, size_t, void *)) {
    size_t lo = scan->begin + block * scan->block_length;
    pass(acc_of(scan, block), lo, lo + MIN(scan->block_length, scan->end - lo), scan->ctx);
}

static int fold_blocks(size_t lo, size_t hi, unsigned slot, void *raw) {
    (void)slot;
    const struct scan *scan = raw;
    for (size_t block = lo; block < hi; block++) {
        memcpy(acc_of(scan, block), scan->identity, scan->size);
        if (block + 1 < scan->blocks) pass_over(scan, block, block ? scan->fold : scan->emit);
    }
    return 0;
}

static int emit_blocks(size_t lo, size_t hi, unsigned slot, void *raw) {
    (void)slot;
    const struct scan *scan = raw;
    for (size_t block = MAX(lo, 1); block < hi; block++) pass_over(scan, block, scan->emit);
    return 0;
}

/* Turns each block's total into the total before it. */
static void chain(const struct scan *scan, size_t end, void *total, void *spare,
                  void (*combine)(void *, const void *, void *)) {
    for (size_t block = scan->first; block < end; block++) {
        void *acc = acc_of(scan, block);
        memcpy(block ? spare : total, acc, scan->size);
        memcpy(acc, total, scan->size);
        if (block && block + 1 < scan->blocks) combine(total, spare, scan->ctx);
    }
}

int tine_scan(size_t begin, size_t end, void *acc, size_t acc_size,
              void (*fold)(void *, size_t, size_t, void *),
              void (*combine)(void *, const void *, void *),
              void (*emit)(void *, size_t, size_t, void *), void *ctx,
              const tine_loop_options *options) {
    if (!acc || !fold || !combine || !emit || acc_size > PTRDIFF_MAX / 4 ||
        !are_loop_options(options))
        return -EINVAL;
    if (begin >= end) return 0;
    size_t length = options && options->grain ? options->grain
                                              : MAX(BLOCK_BYTES / MAX(acc_size, SMALLEST_ITEM), 1);
    if (end - begin <= length) return emit(acc, begin, end, ctx), 0;

    struct scan scan = {fold,
                        emit,
                        ctx,
                        begin,
                        end,
                        length,
                        (end - begin - 1) / length + 1,
                        acc_size,
                        round_up(MAX(acc_size, 1), CACHE_LINE),
                        NULL,
                        NULL,
                        0};
    tine_loop_options loop = {.concurrency = tine_slots(options)};
    /* The identity and a spare come before those of the round. */
    size_t accs = 2 + MIN((size_t)loop.concurrency * BLOCKS_PER_SLOT, scan.blocks), bytes;
    alignas(CACHE_LINE) char on_stack[STACK_BYTES];
    bool overflows = __builtin_mul_overflow(accs, scan.stride, &bytes) || bytes > PTRDIFF_MAX;
    char *on_heap = overflows || bytes <= STACK_BYTES ? NULL : allocate_aligned(CACHE_LINE, bytes);
    if (!on_heap && (accs = MIN(accs, STACK_BYTES / scan.stride)) < 3) return -ENOMEM;
    scan.identity = memcpy(on_heap ? on_heap : on_stack, acc, acc_size);
    scan.accs = scan.identity + 2 * scan.stride;

    for (size_t last; scan.first < scan.blocks; scan.first = last) {
        last = scan.first + MIN(accs - 2, scan.blocks - scan.first);
        tine__loop(scan.first, last, fold_blocks, &scan, &loop, (uintptr_t)fold);
        chain(&scan, last, acc, scan.identity + scan.stride, combine);
        tine__loop(scan.first, last, emit_blocks, &scan, &loop, (uintptr_t)emit);
        if (last == scan.blocks) memcpy(acc, acc_of(&scan, last - 1), acc_size);
    }
    free(on_heap);
    return 0;
}
