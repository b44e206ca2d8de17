/* In rounds that fit the cache: one loop asks about the items and counts those kept in each block,
 * and another copies each block's to its place. */
#include <tine/data.h>
#include <tine/pool.h>

#include "algorithm/items.h"
#include "task/for.h"

#define BLOCK 2048
#define BLOCKS_PER_WORKER 32
#define MAX_BLOCKS 512

struct block {
    atomic_size_t kept;
    size_t place; /* in the output */
    bool keeps[BLOCK];
};

struct filter {
    bool (*keep)(const void *, void *);
    void *ctx;
    size_t size;
    const char *in; /* this round's */
    char *out;
    struct block *blocks;
};

static int ask(size_t lo, size_t hi, unsigned slot, void *raw) {
    (void)slot;
    const struct filter filter = *(struct filter *)raw;
    while (lo < hi) {
        struct block *block = &filter.blocks[lo / BLOCK];
        size_t count = MIN(hi - lo, BLOCK - lo % BLOCK), kept = 0;
        const char *item = filter.in + lo * filter.size;
        for (bool *keeps = block->keeps + lo % BLOCK, *end = keeps + count; keeps < end;
             item += filter.size)
            kept += *keeps++ = filter.keep(item, filter.ctx);
        atomic_fetch_add_explicit(&block->kept, kept, memory_order_relaxed);
        lo += count;
    }
    return 0;
}

/* Copying every small item, and advancing only past those kept, leaves no branch to mispredict. */
static ALWAYS_INLINE void copy_kept(char *to, const char *from, const bool *keeps, size_t kept,
                                    size_t size) {
    for (char *end = to + kept * size; to < end; from += size) {
        bool is_kept = *keeps++;
        if ((size <= CACHE_LINE || is_kept) && to != from) copy_item(to, from, size);
        to += is_kept * size;
    }
}

static void copy_blocks(size_t lo, size_t hi, void *raw) {
    const struct filter *filter = raw;
    for (size_t size = filter->size; lo < hi; lo++) {
        struct block *block = &filter->blocks[lo];
        BY_SIZE(size, copy_kept, filter->out + block->place * size, filter->in + lo * BLOCK * size,
                block->keeps, load_relaxed(&block->kept));
    }
}

size_t tine_filter(void *out, const void *in, size_t count, size_t size,
                   bool (*keep)(const void *, void *), void *ctx) {
    if (!keep || !is_array(in, count, size) || !is_array(out, count, size))
        tine__die("tine_filter", "an argument is NULL, or the array is too large");
    if (out != in && (uintptr_t)out - (uintptr_t)in < count * size)
        tine__die("tine_filter", "the output begins inside the input");
    struct block on_stack;
    size_t blocks = count <= BLOCK ? 1
                                   : MIN(MIN(tine_workers() * BLOCKS_PER_WORKER, MAX_BLOCKS),
                                         count / BLOCK + 1);
    struct block *on_heap = blocks > 1 ? allocate(blocks * sizeof *on_heap) : NULL;
    struct filter filter = {keep, ctx, size, in, out, on_heap ? on_heap : &on_stack};
    size_t kept = 0, most = on_heap ? blocks * BLOCK : BLOCK;
    for (size_t length; (length = MIN(count, most)); count -= length, filter.in += length * size) {
        blocks = (length - 1) / BLOCK + 1;
        for (size_t i = 0; i < blocks; i++) atomic_init(&filter.blocks[i].kept, 0);
        tine__loop(0, length, ask, &filter, NULL, (uintptr_t)keep);
        for (size_t i = 0; i < blocks; i++) {
            filter.blocks[i].place = kept;
            kept += load_relaxed(&filter.blocks[i].kept);
        }
        /* In place, one block's output may be the input of another. */
        if (blocks == 1 || (out == in && filter.out + kept * size > filter.in))
            copy_blocks(0, blocks, &filter);
        else
            tine_for(0, blocks, copy_blocks, &filter);
    }
    free(on_heap);
    return kept;
}
