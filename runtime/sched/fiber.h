/* A fiber is anything that can wait. Code always runs in exactly one:
 *
 *   THREAD     an outside thread, which waits by blocking;
 *   RUNNER     a worker's stack for stolen forks: its thread's own, or another if that one waits;
 *   COROUTINE  a stack that runs coroutines, one after another.
 *
 * A call reads current_fiber() once and keeps it, since the thread may change at any wait. */
#ifndef TINE_SCHED_FIBER_H
#define TINE_SCHED_FIBER_H

#include <tine/coroutine.h>
#include <tine/pool.h>

#include "base/list.h"
#include "os/parker.h"
#include "os/strand.h"
#include "parts/backlog.h"
#include "parts/task.h"

enum { NOT_POLLING, POLLING, POLL_ANSWERED };
enum fiber_kind { THREAD, RUNNER, COROUTINE };

/* What a fiber forks with. tine_pool_run puts a new one in its place for the length of a call. */
struct forker {
    tine_pool *pool;       /* NULL means the default one */
    struct worker *worker; /* NULL if it is outside that pool and has no fork open */
    struct worker *last_guest;
    struct task *current; /* the innermost stolen task that it is running */
    size_t open_forks;    /* recorded and not yet freed */
    size_t inner_forks;   /* those of them made in the innermost scope; may be too high */
    uint64_t parks_seen;  /* scheduler.parks when no joiner above `current` was last found parked */
    struct forker *outer;
};

/* Unless a field says otherwise, it belongs to the fiber, or to whoever is about to run it. */
struct fiber {
    alignas(CACHE_LINE) _Atomic int64_t outcome; /* of its wait; see wait.h */
    struct fiber *next;                          /* in a queue or an inbox */
    struct worker *home;                         /* NULL for a THREAD */
    atomic_bool is_loose; /* it has left its thread and may resume on another */
    atomic_uchar poll;    /* see poll_in_place */
    uint8_t kind;
    bool migrates;
    bool is_hog;     /* has given a turn since it last waited */
    bool has_stayed; /* has waited or given way, other than for its own children */
    bool knows_stack;
    uint32_t fp_mode; /* while it is not running */
    struct strand strand;
    struct context context;
    tine_scope *scope;    /* a coroutine's; fixed while it has forks open */
    tine_scope *watching; /* the scope whose watchers include it */
    struct link watcher;  /* under that scope's lock */
    struct forker forker;
    unsigned pins;       /* calls in progress that keep it on its thread */
    unsigned generators; /* that it is inside */
    struct parker parker;
    struct job job;
    uint64_t random;
    struct listening *listening; /* see sync/future.c */
    _Atomic(struct local *) locals;
    char name[TINE_NAME_MAX + 1];
};

/* First in, first out. All-zero is empty. */
struct queue {
    struct fiber *first, *last;
};

static inline void queue_add(struct queue *queue, struct fiber *fiber) {
    fiber->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = fiber;
    queue->last = fiber;
}

static inline void queue_add_first(struct queue *queue, struct fiber *fiber) {
    if (!(fiber->next = queue->first)) queue->last = fiber;
    queue->first = fiber;
}

static inline struct fiber *queue_take(struct queue *queue) {
    struct fiber *fiber = queue->first;
    if (fiber) queue->first = fiber->next;
    return fiber;
}

/* NULL until the thread first needs it. */
extern THREAD_LOCAL struct fiber *tine__fiber;

/* How many times fork() has been called on the way to this process, plus one. */
extern unsigned tine__generation;

struct fiber *tine__thread_fiber(void) __attribute__((returns_nonnull));

static ALWAYS_INLINE struct fiber *current_fiber(void) {
    struct fiber *fiber;
    TINE__READ_THREAD_LOCAL(fiber, tine__fiber);
    return likely(fiber) ? fiber : tine__thread_fiber();
}

/* An address that stands for the thread that it is on. */
static inline uintptr_t thread_of(struct fiber *self) {
    return self->home ? (uintptr_t)self->home : (uintptr_t)self;
}

void tine__locate_stack(struct fiber *self);

/* Finding a thread's stack can take a read of /proc, so it is left until it is needed. */
static inline struct stack *fiber_stack(struct fiber *fiber) {
    if (unlikely(!fiber->knows_stack)) tine__locate_stack(fiber);
    return &fiber->strand.stack;
}

/* A fiber that lives at the top of a stack of its own, and begins with main(fiber); or NULL. */
struct fiber *tine__fiber_new(struct worker *home, enum fiber_kind kind, size_t stack_size,
                              void (*main)(void *));

static inline void fiber_free(struct fiber *fiber) { tine__strand_end(&fiber->strand); }

/* Runs the destructors of its coroutine-local values. */
void tine__end_locals(struct fiber *self);

/* For a THREAD, before it gets such a value or a poller. Returns false if memory is short. */
bool tine__end_with_thread(struct fiber *self);

/* From now on, an overflow of a coroutine's or generator's stack is named on stderr. */
void tine__explain_overflows(void);

#endif
