/* The running half of a pool: its workers, and the state that they share. */
#ifndef TINE_SCHED_SCHEDULER_H
#define TINE_SCHED_SCHEDULER_H

#include <tine/pool.h>

#include "os/parker.h"
#include "os/thread.h"
#include "parts/deque.h"
#include "parts/idle.h"
#include "parts/stack.h"
#include "parts/task.h"

#define POOL_NAME_MAX 10 /* leaves room for "-4095" in the 15 bytes of a thread's name */

/* What a thread needs in order to fork: either one of the pool's own threads, or a guest, which is
 * any other thread from its outermost fork to that join. */
struct worker {
    struct deque deque;

    /* Only this worker's thread uses these. */
    alignas(CACHE_LINE) struct task_store tasks;
    struct task *current; /* the innermost stolen task that it is running */
    size_t open_forks;    /* recorded and not yet freed */
    uint64_t joins;       /* numbers its joins, from 1 */
    uint64_t parks_seen;  /* scheduler.parks when no joiner above `current` was last found parked */
    uint64_t clock;       /* its latest reading of cpu_ticks */
    uint64_t stole_at;
    uint64_t vain_steals;       /* in a row, of tasks too short to be worth it */
    tine__run_fn *just_ran;     /* a task that it took back and ran since its latest fork */
    tine__run_fn *forks_finely; /* a task with a call that forked and yet was tiny */
    tine__run_fn *was_brief;    /* a task whose last call to empty the deque was over very soon */
    uint64_t reserve_halved_at;
    unsigned refusals; /* to go lean, for want of a reserve */
    int *error_number; /* its errno */
    struct stack_source stacks;
    atomic_bool in_use; /* a guest's: claimed by exchange */

    /* Other threads read these, and they seldom change. */
    alignas(CACHE_LINE) struct scheduler *scheduler;
    _Atomic(tine__run_fn *) *lean; /* its tine__lean; good while it has a fork that is not done */
    atomic_uint reserve;           /* see cutoff.h */
    _Atomic uint64_t parked_in;    /* the join that it is parked in, or 0; see await.c */
    struct parker parker;
    struct worker *next_guest;

    bool is_guest;
    unsigned index; /* a guest has 0 */
    int cpu;        /* that it is pinned to, or -1 */
    const uint16_t *victims;
    pthread_t thread;
};

struct scheduler {
    struct idle idle;

    alignas(CACHE_LINE) _Atomic uint64_t parks; /* joiners: ever parked << 32 | parked now */
    _Atomic(struct worker *) guests;            /* only grows */
    atomic_int beside_guest; /* hint: the worker pinned where a guest last ran, or NO_SLEEPER */
    atomic_bool stopping;
    struct worker *workers;
    unsigned worker_count; /* those past info.workers have no thread */
    uint16_t *victims;
    tine_pool *pool;
    tine_pool_info info;
    struct origin origin;

    alignas(CACHE_LINE) atomic_uint runs; /* calls of tine_pool_run in progress */
    struct stack_source stacks;           /* for those calls */
    struct scheduler *next_abandoned;
};

struct thread_state {
    tine_pool *pool;       /* the current pool; NULL means the default one */
    struct worker *worker; /* NULL on an outside thread with no fork open */
    struct worker *last_guest;
    const struct origin
        *origin; /* set on a pool's own threads, whose masks are not the program's */
};

extern THREAD_LOCAL struct thread_state tine__thread;

/* `options` are valid, and name the threads. Returns 0, -ENOMEM or -EAGAIN. */
int tine__scheduler_start(tine_pool *pool, const tine_pool_options *options,
                          const struct origin *origin, struct scheduler **out);

/* No fork may be open. */
void tine__scheduler_stop(struct scheduler *scheduler);

void tine__worker_init(struct worker *worker, struct scheduler *scheduler);
void tine__worker_destroy(struct worker *worker);

/* Makes `worker` the calling thread's. */
void tine__worker_adopt(struct worker *worker);

void *tine__worker_main(void *worker);

/* The current pool's scheduler, started if need be; NULL if it could not start. */
struct scheduler *tine__current_scheduler(void);

/* Makes an outside thread a guest of the current pool, with a seat. NULL if memory is short. */
struct worker *tine__guest_enter(void);
void tine__guest_leave(struct worker *guest);

#endif
