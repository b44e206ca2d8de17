/* A locked ring of jobs that any worker may run: coroutines that have not started, and migrating
 * ones that are ready. Jobs are held by value, so one that waits here costs 32 bytes and no call of
 * malloc.
 *
 * Jobs are added at the new end. A batch, the run that one spawner has just added, is turned round
 * before the owner takes from that end, so it gets the latest batch first but each in order. */
#ifndef TINE_PARTS_BACKLOG_H
#define TINE_PARTS_BACKLOG_H

#include <tine/scope.h>

#include "parts/spinlock.h"

struct job {
    int (*fn)(void *arg); /* NULL if `arg` is a fiber that is ready */
    void *arg;
    tine_scope *scope;
    uint32_t fp_mode;
    bool has_fallback; /* `arg` begins with a function to call if there is no stack */
    bool belongs_here; /* it is better off waiting for this worker than moving to an idle one */
};

/* All-zero is empty. */
struct backlog {
    alignas(CACHE_LINE) struct spinlock lock; /* for the rest */
    atomic_size_t count;
    size_t oldest, capacity, batch;
    struct job *jobs;
    _Atomic uint64_t seen_at;  /* by a thief, in ticks; an addition to an empty ring zeroes it */
    atomic_bool is_on_purpose; /* hint: its jobs were forwarded, or belong here */
    atomic_bool is_large;      /* worth shrinking; written under the lock */
};

bool tine__backlog_grow(struct backlog *backlog, size_t wanted);
void tine__backlog_turn_batch(struct backlog *backlog);

/* Frees a large ring if it is empty. */
void tine__backlog_shrink(struct backlog *backlog);

/* Moves half of the oldest run of jobs of one scope to `to`, as a batch. Returns whether any moved.
 * Half of everything would take nearly all of a tree of coroutines. */
bool tine__backlog_move(struct backlog *from, struct backlog *to, bool is_forwarding);

/* A hint, for whoever would look under the lock anyway. */
static inline size_t backlog_count(struct backlog *backlog) {
    return load_relaxed(&backlog->count);
}

/* Never misses a job whose adder took the lock before this, in the sequentially consistent order.
 * So adding needs no fence of its own before it looks for sleepers. */
static inline size_t backlog_count_surely(struct backlog *backlog) {
    bool is_changing = atomic_load(&backlog->lock.is_held);
    size_t count = atomic_load(&backlog->count);
    return MAX(count, is_changing);
}

static inline struct job *backlog_at(struct backlog *backlog, size_t age_rank) {
    return &backlog->jobs[(backlog->oldest + age_rank) & (backlog->capacity - 1)];
}

/* Returns false if memory is short. */
static ALWAYS_INLINE bool backlog_add(struct backlog *backlog, struct job job) {
    spin_lock(&backlog->lock);
    size_t count = backlog_count(backlog);
    bool fits = likely(count < backlog->capacity) || tine__backlog_grow(backlog, count + 1);
    if (likely(fits)) {
        if (count == 0) store_relaxed(&backlog->seen_at, 0);
        if (count == 0 || !job.belongs_here)
            store_relaxed(&backlog->is_on_purpose, job.belongs_here);
        /* Field by field, since a copy of the whole would stall on the stores of its flags. */
        struct job *place = backlog_at(backlog, count);
        place->fn = job.fn;
        place->arg = job.arg;
        place->scope = job.scope;
        place->fp_mode = job.fp_mode;
        place->has_fallback = job.has_fallback;
        place->belongs_here = job.belongs_here;
        store_relaxed(&backlog->count, count + 1);
        backlog->batch++;
    }
    spin_unlock(&backlog->lock);
    return fits;
}

enum backlog_end { OLD_END, NEW_END };

/* With the lock. NULL if it is empty. */
static inline struct job *backlog_peek(struct backlog *backlog, enum backlog_end end) {
    size_t count = backlog_count(backlog);
    if (count == 0) return NULL;
    if (end == OLD_END) return backlog_at(backlog, 0);
    if (backlog->batch > 1) tine__backlog_turn_batch(backlog);
    backlog->batch = 0;
    return backlog_at(backlog, count - 1);
}

/* With the lock, after backlog_peek. */
static inline void backlog_drop(struct backlog *backlog, enum backlog_end end) {
    backlog->oldest += end == OLD_END;
    store_relaxed(&backlog->count, backlog_count(backlog) - 1);
}

#endif
