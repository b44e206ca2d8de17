/* The running half of a pool: its workers, and the state that they share. */
#ifndef TINE_SCHED_SCHEDULER_H
#define TINE_SCHED_SCHEDULER_H

#include <tine/pool.h>

#include "os/thread.h"
#include "parts/crew.h"
#include "parts/deque.h"
#include "parts/idle.h"
#include "parts/stack.h"
#include "parts/timers.h"
#include "sched/fiber.h"

#define POOL_NAME_MAX 10 /* leaves room for "-4095" in the 15 bytes of a thread's name */

#define STACK_SIZES 17 /* the powers of two from MIN_COROUTINE_STACK to MAX_COROUTINE_STACK */
#define BLOCK_SIZES 6  /* in cache lines; see blocks.h */
#define BRIEF_FUNCTIONS 64

/* See agenda.h. */
enum turn { NO_TURN, TURN_WANTED, TURN_TIMED };

enum { FRESH, ARRIVED, MOVABLE, MOVABLE_HOGS, BACKLOGS };

/* The fibers of one of the pool's own threads. agenda.h has the rules. */
struct agenda {
    /* Other threads write these. */
    alignas(CACHE_LINE) _Atomic(struct fiber *) inbox; /* resumed from elsewhere, newest first */
    atomic_uchar turn;
    atomic_bool is_watched;       /* by the monitor */
    atomic_bool is_resting;       /* the thread is, or is about to be, parked */
    atomic_bool has_migrant_mail; /* the inbox got one that had not quite left its thread */
    atomic_uchar computes;        /* a hint that a hog sets, and that the monitor counts down */
    struct parker parker;

    /* Only its thread uses these. */
    alignas(CACHE_LINE) struct queue ready;
    struct queue hogs, held;
    struct fiber **running; /* its tine__fiber */
    struct fiber *leaver;   /* has just been switched from, and may migrate */
    bool leaver_is_ready, leaver_is_hog;
    bool expects_mail;   /* its last idleness was ended by the inbox */
    bool expects_events; /* or by its descriptors, which a spin would seldom catch */
    bool is_searching;
    bool last_hog_was_movable;
    bool hog_is_due, oldest_is_due, has_offered;
    unsigned wokens_ticks; /* in a row, this one included; 0 if they do not go first now */
    unsigned last_supply, job_picks, job_picks_at_last_hog, yields_to_jobs, probes;
    uint64_t slice_began; /* at its last turn, or when it began to time its own */
    unsigned timed_calls;
    unsigned exclusive;        /* fibers that forbid it to start a fork */
    struct fiber *sole_runner; /* the one among them that forbids it to resume one too */
    struct fiber *own_runner;
    struct fiber *free_runners;
    unsigned extra_runners;
    struct fiber *cached[STACK_SIZES]; /* idle fibers for coroutines */
    size_t cached_bytes;
    void *blocks[BLOCK_SIZES];
    size_t block_count;

    alignas(CACHE_LINE) struct spinlock timer_lock;
    struct timers timers;
    _Atomic tine_time next_timer; /* written under the lock */
    atomic_bool is_idle; /* written by its thread: it will look at its backlogs before all else */
    atomic_size_t residents; /* written by its thread; see placement.c */

    /* Spawned here, sent here, and the two classes that are ready and may migrate. */
    struct backlog backlogs[BACKLOGS];
};

struct monitor {
    alignas(CACHE_LINE) atomic_bool is_asleep; /* or not started */
    struct parker parker;
    pthread_mutex_t lock; /* for writing the rest */
    atomic_bool is_stopped;
    bool is_started;
    tine_time retry_at; /* if its thread was refused */
    pthread_t thread;
};

/* What a thread needs in order to fork: either one of the pool's own threads, or a guest, which is
 * any other thread from its outermost fork to that join. */
struct worker {
    struct deque deque;

    /* Only this worker's thread uses these. */
    alignas(CACHE_LINE) struct task_store tasks;
    uint64_t joins; /* numbers its joins */
    uint64_t clock; /* its latest reading of cpu_ticks */
    uint64_t stole_at;
    uint64_t vain_steals;       /* in a row, of tasks too short to be worth it */
    tine__run_fn *just_ran;     /* a task that it took back and ran since its latest fork */
    tine__run_fn *forks_finely; /* a task with a call that forked and yet was tiny */
    tine__run_fn *was_brief;    /* a task whose last call to empty the deque was over very soon */
    uint64_t reserve_halved_at;
    unsigned refusals;  /* to go lean, for want of a reserve */
    int *error_number;  /* its errno */
    atomic_bool in_use; /* a guest's: claimed by exchange */

    /* Other threads read these, and they seldom change. */
    alignas(CACHE_LINE) struct scheduler *scheduler;
    _Atomic(tine__run_fn *) *lean; /* its tine__lean; good while it has a fork that is not done */
    atomic_uint reserve;           /* see cutoff.h */
    struct worker *next_guest;

    bool is_guest;
    unsigned index; /* a guest has 0 */
    int cpu;        /* that it is pinned to, or -1 */
    const uint16_t *victims;
    pthread_t thread;

    struct agenda agenda; /* unused in a guest */
};

struct scheduler {
    struct idle idle;

    alignas(CACHE_LINE) _Atomic uint64_t parks; /* joiners: ever parked << 32 | parked now */
    _Atomic(struct worker *) guests;            /* only grows */
    atomic_int beside_guest; /* hint: the worker pinned where a guest last ran, or NO_SLEEPER */
    atomic_bool stopping;
    /* It has had a coroutine, or a task that waited. Until then it needs no backlogs or turns. */
    atomic_bool interleaves;
    atomic_bool has_migrants; /* or has had */
    struct worker *workers;
    unsigned worker_count; /* those past info.workers have no thread */
    uint16_t *victims;
    tine_pool *pool;
    tine_pool_info info;
    const char *name;
    struct origin origin;

    int (*_Atomic brief[BRIEF_FUNCTIONS])(void *); /* a hint; see placement.c */
    struct monitor monitor;
    struct crew spares;

    alignas(CACHE_LINE) atomic_uint users; /* calls of tine_pool_run, and scopes on the heap */
    atomic_uint visitors;                  /* outside threads that are handing it work */
    struct scheduler *next_abandoned;
};

/* `options` are valid, and name the threads. Returns 0, -ENOMEM or -EAGAIN. */
int tine__scheduler_start(tine_pool *pool, const tine_pool_options *options,
                          const struct origin *origin, struct scheduler **out);

/* No fork may be open. */
void tine__scheduler_stop(struct scheduler *scheduler);

void tine__worker_init(struct worker *worker, struct scheduler *scheduler);
void tine__worker_destroy(struct worker *worker);

/* Ties `worker` to the calling thread. */
void tine__worker_adopt(struct worker *worker);

void *tine__worker_main(void *worker);

/* The scheduler of the fiber's current pool, started if need be; NULL if it could not start. */
struct scheduler *tine__scheduler_of_outsider(struct fiber *self);

static inline struct scheduler *current_scheduler(struct fiber *self) {
    struct worker *worker = self->forker.worker;
    return worker ? worker->scheduler : tine__scheduler_of_outsider(self);
}

static inline void begin_interleaving(struct scheduler *scheduler) {
    if (unlikely(!scheduler->interleaves)) scheduler->interleaves = true;
}

/* The caller's own thread as a worker of `scheduler`, or NULL. */
static inline struct worker *home_in(struct fiber *self, struct scheduler *scheduler) {
    return likely(self->home && self->home->scheduler == scheduler) ? self->home : NULL;
}

/* Makes a fiber from outside a guest of its current pool, with a seat. NULL if memory is short. */
struct worker *tine__guest_enter(struct fiber *self);
void tine__guest_leave(struct fiber *self);

#endif
