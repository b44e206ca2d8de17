/* The one wait primitive. A wait has any number of sources, a deadline and cancellation, and
 * whichever of them comes first decides it with one compare-and-swap.
 *
 *   The waiter     arms its fiber's `outcome`, lists itself at each source under the source's lock,
 *                  and suspends.
 *   A claimer      swaps the armed value for the result, under the lock of the list in which it
 *                  found the waiter. It may then use the waiter's memory, and resumes it once.
 *   The waiter     withdraws from all the other lists, under their locks, before it waits again.
 *
 * So a claim is never late for the wait that it was meant for. A claimer resumes only after it has
 * unlocked the source, and a waiter that was served does not touch the source again; so it may free
 * the source at once. */
#ifndef TINE_SCHED_WAIT_H
#define TINE_SCHED_WAIT_H

#include "sched/agenda.h"
#include "sched/scope.h"

/* An outcome is armed while it is above every result. */
#define ARMED_CANCELLABLE ((int64_t)INT32_MAX + 1)
#define ARMED_FIRMLY (ARMED_CANCELLABLE + 1)
#define ARMED_FOR_JOIN(number) (ARMED_FIRMLY + (int64_t)(number))

/* The outcome when the claimer has taken a guest's seat back for it. */
#define RESEATED INT32_MAX

enum wait_flags {
    FIRMLY = 1,       /* cannot be cancelled */
    FOR_CHILDREN = 2, /* for what the waiter started, which may as well run in its place */
    EXCLUSIVELY = 4,  /* in the midst of fork/join work, so the thread must run no other fork */
    BRIEFLY = 8,      /* too short a time to give up a seat for */
    AT_FRONT = 16,    /* of the source's list, where it was before */
};

/* One entry in one source's list. */
struct waiter {
    struct link link;
    struct fiber *fiber;
    void *data;         /* what the source needs to serve it */
    size_t count;       /* the same */
    int index;          /* the outcome if this entry is claimed */
    int result;         /* set by the claimer */
    bool is_unrivalled; /* nothing else can end the wait, so the source's lock is claim enough */
};

/* Lets what is pending on the caller's worker run. `flags` is 0 or EXCLUSIVELY. */
void tine__give_way(struct fiber *self, unsigned flags);

static ALWAYS_INLINE void give_turn_if_asked(struct fiber *self, unsigned flags) {
    if (self->home && unlikely(load_relaxed(&self->home->agenda.turn))) tine__give_way(self, flags);
}

/* The first step of every call that can wait. Returns 0 or -ECANCELED. */
static ALWAYS_INLINE int wait_begin(struct fiber *self) {
    give_turn_if_asked(self, 0);
    return unlikely(is_cancelled(self)) ? -ECANCELED : 0;
}

/* The caller's fiber if wait_begin would do nothing, and no checker needs notes; else NULL. It lets
 * a fast path get by without a frame. */
static ALWAYS_INLINE struct fiber *unhindered_fiber(void) {
    struct fiber *self;
    TINE__READ_THREAD_LOCAL(self, tine__fiber);
    if (unlikely(!self || takes_notes())) return NULL;
    tine_scope *scope = self->context.root->scope;
    if (self->home && unlikely(load_relaxed(&self->home->agenda.turn))) return NULL;
    return scope && unlikely(load_relaxed(&scope->needs_a_look)) ? NULL : self;
}

/* Sequentially consistent: either a canceller sees it, or tine__wait sees the cancellation. */
static inline void wait_arm(struct fiber *self, unsigned flags) {
    if (flags & FIRMLY || unlikely(self->context.shields))
        store_release(&self->outcome, ARMED_FIRMLY);
    else
        self->outcome = ARMED_CANCELLABLE;
}

static inline bool claim_if_armed_as(struct fiber *fiber, int64_t armed, int result) {
    return atomic_compare_exchange_strong(&fiber->outcome, &armed, result);
}

static inline bool claim(struct fiber *fiber, int result) {
    int64_t seen = ARMED_CANCELLABLE;
    return likely(atomic_compare_exchange_strong(&fiber->outcome, &seen, result)) ||
           (seen > INT32_MAX && claim_if_armed_as(fiber, seen, result));
}

/* After wait_arm. Returns what it was claimed with, -ETIMEDOUT or -ECANCELED. */
int tine__wait(struct fiber *self, tine_time deadline, unsigned flags);

/* The rest need the source's lock. */

static inline void enlist(struct source *source, struct list *list, struct waiter *waiter) {
    list_append(list, &waiter->link);
    source->waiters++;
}

/* For an entry that was not claimed. */
static inline void withdraw(struct source *source, struct list *list, struct waiter *waiter) {
    if (link_is_listed(&waiter->link)) list_remove(list, &waiter->link);
    source->waiters--;
}

static inline struct waiter *first_waiter(struct list *list) {
    return (struct waiter *)list->first;
}

/* Takes the entry off the list. Returns false if its wait was decided already. */
static inline bool claim_listed(struct source *source, struct list *list, struct waiter *waiter) {
    cpu_prefetch_to_write(waiter->data);
    list_remove(list, &waiter->link);
    if (waiter->is_unrivalled) store_relaxed(&waiter->fiber->outcome, 0);
    bool claimed = waiter->is_unrivalled || claim(waiter->fiber, waiter->index);
    source->waiters -= claimed;
    return claimed;
}

/* Returns the longest waiting entry that could be claimed, or NULL. */
static inline struct waiter *claim_next(struct source *source, struct list *list) {
    for (struct waiter *waiter; (waiter = first_waiter(list));) {
        cpu_prefetch_to_write(waiter);
        if (claim_listed(source, list, waiter)) return waiter;
    }
    return NULL;
}

static inline void claim_all(struct source *source, struct list *list, int result,
                             struct queue *claimed) {
    for (struct waiter *waiter; (waiter = claim_next(source, list));) {
        waiter->result = result;
        queue_add(claimed, waiter->fiber);
    }
}

/* Lists the caller, unlocks and waits. Returns 0 if it was claimed. Else returns -ETIMEDOUT or
 * -ECANCELED with the lock held again, for the caller to undo what it must. */
int tine__wait_or_relock(struct source *source, struct list *list, struct waiter *waiter,
                         tine_time deadline, unsigned flags);

/* The same, where there is nothing to undo: it always unlocks, and returns the claimer's result. */
static ALWAYS_INLINE int wait_at(struct source *source, struct list *list, struct waiter *waiter,
                                 tine_time deadline, unsigned flags) {
    int error = tine__wait_or_relock(source, list, waiter, deadline, flags);
    if (likely(!error)) return waiter->result;
    spin_unlock(&source->lock);
    return error;
}

/* Any thread. Claims the waits on that worker whose deadlines have passed. */
struct queue tine__claim_due_timers(struct worker *worker);

/* Claims the waits that the events are for, and empties `events`. */
struct queue tine__deliver(struct poller *poller, struct events *events);

#endif
