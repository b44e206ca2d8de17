/* Small blocks that a worker keeps for reuse until it is idle. The C library keeps seven of a size,
 * and beyond those a future's memory would cost as much as all else that is done with it. */
#ifndef TINE_SCHED_BLOCKS_H
#define TINE_SCHED_BLOCKS_H

#include "sched/scheduler.h"

#define KEPT_BLOCKS 2048

/* BLOCK_SIZES or more if it is too large to keep. */
static inline size_t block_rank(size_t size) { return (size - 1) / CACHE_LINE; }

/* As allocate, for a size above 0. */
static inline void *allocate_block(struct fiber *self, size_t size) {
    size_t rank = block_rank(size);
    if (rank >= BLOCK_SIZES) return allocate(size);
    void **block = self->home ? self->home->agenda.blocks[rank] : NULL;
    if (!block) return allocate(has_sanitizer() ? size : (rank + 1) * CACHE_LINE);
    self->home->agenda.blocks[rank] = *block;
    self->home->agenda.block_count--;
    return block;
}

/* `size` is what was asked for. Sanitizers must see each one freed. */
static inline void free_block(struct fiber *self, void *block, size_t size) {
    struct agenda *agenda = self->home && !has_sanitizer() ? &self->home->agenda : NULL;
    size_t rank = block_rank(size);
    if (!agenda || rank >= BLOCK_SIZES || agenda->block_count == KEPT_BLOCKS) {
        free(block);
        return;
    }
    *(void **)block = agenda->blocks[rank];
    agenda->blocks[rank] = block;
    agenda->block_count++;
}

static inline void free_kept_blocks(struct agenda *agenda) {
    for (size_t rank = 0; rank < BLOCK_SIZES; rank++)
        for (void **block; (block = agenda->blocks[rank]); free(block))
            agenda->blocks[rank] = *block;
    agenda->block_count = 0;
}

#endif
