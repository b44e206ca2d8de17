/* The record of a fork, and the store that records come from.
 *
 * A record is made, joined and freed by one thread, its owner. Its memory is only ever reused as
 * another record of the same owner, so a thief may look into one that it has not won yet: it can
 * read nonsense, but only when its steal is about to fail. The fields read that way are atomic. */
#ifndef TINE_PARTS_TASK_H
#define TINE_PARTS_TASK_H

#include <tine/fork.h>

#include "os/checkers.h"

enum task_state {
    TASK_PENDING,
    TASK_AWAITED,   /* stolen, and its joiner may be waiting */
    TASK_FINISHING, /* finished, but the thief is still looking at its joiner */
    TASK_DONE,
};

struct fiber;
struct worker;

/* Where code stands among coroutines and scopes. A task has its forker's. */
struct context {
    struct fiber *root;           /* the coroutine or outside thread that it descends from */
    struct tine_scope *enclosing; /* what a scope that it opens is nested in, or NULL */
    unsigned shields;
    unsigned handlers; /* of a bus, that it is inside */
};

struct task {
    alignas(CACHE_LINE) tine__record record;
    tine__run_fn *run;
    struct worker *owner;          /* never changes */
    _Atomic(struct task *) parent; /* the innermost stolen task that this descends from, or NULL */
    _Atomic uint64_t join;         /* the owner's number for the join that will wait for it */
    _Atomic uint64_t forked_at;    /* in ticks; may be earlier than the truth, never later */
    _Atomic uint32_t depth;        /* the length of the chain of parents */
    atomic_uchar state;
    atomic_bool has_waited; /* it or a descendant has; see await.c */
    bool has_large_frame;
    uint32_t fp_mode;
    uint32_t forks_until_sweep;
    struct context context;
    struct fiber *joiner; /* NULL while it is free */
    alignas(16) char small_frame[80];
    /* The owner's alone. */
    struct task *next; /* the previous fork of its group, or the next free record */
    int64_t index;     /* in the owner's deque */
};

/* All-zero is an empty store. */
struct task_store {
    struct task *free;
    struct task_slab *slabs;
};

bool tine__task_store_grow(struct task_store *store, struct worker *owner);
void tine__task_store_destroy(struct task_store *store);
void *tine__task_large_frame(size_t size, size_t alignment);

/* Calls visit(task, arg) for each record that `joiner` has open. It may make and free records. */
void tine__task_store_visit(struct task_store *store, struct fiber *joiner,
                            void (*visit)(struct task *, void *), void *arg);

/* Returns a record with a frame of that size, or NULL. */
static inline struct task *task_new(struct task_store *store, struct worker *owner,
                                    size_t frame_size, size_t alignment) {
    if (unlikely(!store->free) && !tine__task_store_grow(store, owner)) return NULL;
    struct task *task = store->free;
    task->record.frame = task->small_frame;
    if (unlikely(frame_size > sizeof task->small_frame || alignment > 16)) {
        task->record.frame = tine__task_large_frame(frame_size, alignment);
        if (!task->record.frame) return NULL;
        task->has_large_frame = true;
    }
    store->free = task->next;
    return task;
}

static inline void task_free(struct task_store *store, struct task *task) {
    if (unlikely(task->has_large_frame)) {
        free(task->record.frame);
        task->has_large_frame = false;
    }
    task->joiner = NULL;
    task->next = store->free;
    store->free = task;
}

/* Acquire: pairs with the store in tine__run_stolen, which publishes what the task wrote. */
static inline bool task_is_done(struct task *task) {
    if (load_acquire(&task->state) != TASK_DONE) return false;
    note_acquire(task);
    return true;
}

/* Whether `task` descends from a fork that the same join waits for as for `awaited`. */
static inline bool task_descends_from_join(struct task *task, struct task *awaited) {
    /* Acquire, so that a caller who then finds the task still in place read true values. */
    uint32_t depth = load_acquire(&task->depth), wanted = load_relaxed(&awaited->depth);
    /* Counting the steps ends the walk even if the links are stale. */
    for (; task && depth > wanted; depth--) task = load_acquire(&task->parent);
    return task && task->owner == awaited->owner &&
           load_acquire(&task->join) == load_relaxed(&awaited->join);
}

#endif
