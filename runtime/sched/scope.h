/* The inside of a scope: its members, its failure, and cancellation.
 *
 * A scope's lock is taken before those of the scopes nested in it. Cancellation holds each lock
 * while it visits what lies below, so nothing that it is looking at can close. */
#ifndef TINE_SCHED_SCOPE_H
#define TINE_SCHED_SCOPE_H

#include "sched/fiber.h"

/* What every object that can be waited for begins with. */
struct source {
    struct spinlock lock;
    unsigned waiters; /* that will touch it again, listed or not */
};

/* What the code in a scope is part of; see flow/. A nested scope inherits it. */
struct duty {
    struct runner *runner;   /* of an executor's job, or NULL */
    struct station *serving; /* the queue whose handler that job is, or NULL */
    unsigned handlers;       /* as in a context, for its coroutines */
};

struct tine_scope {
    /* Members read these at every wait. All but the first two are fixed. */
    atomic_bool is_cancelled; /* set under the lock */
    atomic_bool needs_a_look; /* it is cancelled, or has a deadline */
    bool migrates, keeps_going, is_shield, is_on_heap;
    bool is_calls; /* an async call runs in it, as a member of its parent; it has none of its own */

    bool owns_deadline; /* rather than inheriting it; changes under the lock */
    unsigned generation;
    tine_time deadline;
    struct scheduler *scheduler; /* NULL if the pool could not start */
    size_t stack_size;
    const char *name;
    struct duty duty;

    /* The opener's. */
    tine_scope *parent;
    size_t outer_forks; /* its inner_forks in the parent */

    struct link sibling; /* under the parent's lock */

    /* Under the lock. */
    int failure;
    bool failure_is_collected;
    struct list children;
    struct list watchers; /* the fibers that may be in a wait which it should cancel */
    struct list waiters;  /* for its last member to leave; `count` says whether they collect */
    size_t members;
    struct source source;
};

static inline struct duty current_duty(struct fiber *self) {
    struct duty duty = self->context.enclosing ? self->context.enclosing->duty : (struct duty){0};
    duty.handlers = self->context.handlers;
    return duty;
}

/* The scope whose cancellation ends the caller's waits, or NULL. */
static inline tine_scope *cancelling_scope(struct fiber *self) {
    return unlikely(self->context.shields) ? NULL : self->context.root->scope;
}

/* As TINE_SHIELD for the caller's own waits, but cheaper, and it starts no pool. */
static inline void shield(struct fiber *self) { self->context.shields++; }
static inline void unshield(struct fiber *self) { self->context.shields--; }

bool tine__scope_look(struct fiber *self, tine_scope *scope);

static inline bool scope_is_cancelled(struct fiber *self, tine_scope *scope) {
    return unlikely(load_relaxed(&scope->needs_a_look)) && tine__scope_look(self, scope);
}

static inline bool is_cancelled(struct fiber *self) {
    tine_scope *scope = cancelling_scope(self);
    return scope && scope_is_cancelled(self, scope);
}

void tine__scope_cancel(struct fiber *self, tine_scope *scope);

/* Keeps the error if it is the first since one was collected. */
void tine__scope_note_failure(tine_scope *scope, int error);

/* The same, and cancels the scope unless it keeps going. */
void tine__scope_fail(struct fiber *self, tine_scope *scope, int error);

/* Its deadline has passed. */
void tine__scope_expire(struct fiber *self, tine_scope *scope);

/* Makes cancellation pass from scope->parent, if any, to `scope`; and stops that. */
void tine__scope_attach(struct fiber *self, tine_scope *scope);
void tine__scope_detach(tine_scope *scope);

/* A fiber stays a watcher from its first wait until it leaves the scope, or else stops. */
void tine__scope_watch(tine_scope *scope, struct fiber *self);
void tine__scope_stop_watching(struct fiber *self);

static inline void scope_enter(tine_scope *scope) {
    spin_lock(&scope->source.lock);
    scope->members++;
    /* A scope that is used again starts afresh. */
    if (unlikely(scope->failure_is_collected) && !load_relaxed(&scope->is_cancelled))
        scope->failure = 0;
    spin_unlock(&scope->source.lock);
}

/* With the lock. Returns its failure, which a waiter may be collecting or only passing on. */
static inline int scope_report(tine_scope *scope, bool collects) {
    if (collects) scope->failure_is_collected = true;
    return collects || !scope->failure_is_collected ? scope->failure : 0;
}

/* Counts off that many members, and `watcher` unless it is NULL. The scope may then be gone. */
void tine__scope_leave(struct fiber *self, tine_scope *scope, size_t members,
                       struct fiber *watcher);

#endif
