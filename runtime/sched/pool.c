/* The public face of a pool. Its scheduler belongs to one process: after fork(), the child abandons
 * the copy, whose threads are gone, and starts a new one on first use. */
#include "os/process.h"
#include "sched/cutoff.h"
#include "sched/settings.h"

#define MIN_STACK_SIZE (64 * KIB)
#define MAX_STACK_SIZE (MIB * MIB)

struct tine_pool {
    tine_pool_options options;
    char name[POOL_NAME_MAX + 1];
    atomic_uint started_in;      /* the generation of the last attempt to start */
    struct scheduler *scheduler; /* NULL if that failed; written under start_lock */
};

static tine_pool default_pool = {.options.name = "tine"};
static pthread_mutex_t start_lock = PTHREAD_MUTEX_INITIALIZER;
static struct scheduler *abandoned; /* stays reachable: it was copied in mid-flight */

static void lock_starts(void) { pthread_mutex_lock(&start_lock); }
static void unlock_starts(void) { pthread_mutex_unlock(&start_lock); }

static void begin_anew_in_child(void) {
    struct fiber *before = current_fiber(), *self = tine__thread_fiber();
    if (before->home) tine__origin_restore(&before->home->scheduler->origin);
    self->forker = (struct forker){.pool = before->forker.pool};
    self->context.enclosing = NULL;
    self->context.shields = self->context.handlers = 0;
    tine__poller_disown(atomic_exchange(&self->parker.poller, NULL));
    store_relaxed(own_lean(), NULL);
    tine__generation++;
    unlock_starts();
}

__attribute__((constructor(102))) static void settle_into_process(void) {
    tine__stay_loaded();
    pthread_atfork(lock_starts, unlock_starts, begin_anew_in_child);
}

static void abandon_scheduler(tine_pool *pool) {
    if (!pool->scheduler) return;
    pool->scheduler->next_abandoned = abandoned;
    abandoned = pool->scheduler;
    pool->scheduler = NULL;
}

static int start_locked(tine_pool *pool) {
    struct origin origin;
    /* The default pool is the process's, whichever thread happens to start it. */
    tine__origin_read(&origin, pool == &default_pool);
    if (pool == &default_pool) tine__read_settings(&pool->options);
    abandon_scheduler(pool);
    /* A worker's own masks are not the program's. */
    struct worker *home = current_fiber()->home;
    if (home) origin = home->scheduler->origin;
    int error = tine__scheduler_start(pool, &pool->options, &origin, &pool->scheduler);
    /* Release: publishes the scheduler; pairs with the acquire in is_started. */
    store_release(&pool->started_in, tine__generation);
    return error;
}

static bool is_started(tine_pool *pool) {
    return load_acquire(&pool->started_in) == tine__generation;
}

OUT_OF_LINE static int start(tine_pool *pool) {
    int saved = errno, cancellation;
    /* Starting reads files, and a thread that was cancelled there would keep the lock. */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    lock_starts();
    int error = is_started(pool) ? 0 : start_locked(pool);
    unlock_starts();
    pthread_setcancelstate(cancellation, NULL);
    errno = saved;
    return error;
}

static struct scheduler *scheduler_of(tine_pool *pool) {
    if (unlikely(!is_started(pool))) start(pool);
    return pool->scheduler;
}

struct scheduler *tine__scheduler_of_outsider(struct fiber *self) {
    return scheduler_of(self->forker.pool ? self->forker.pool : &default_pool);
}

static bool are_valid(const tine_pool_options *options) {
    size_t stack_size = options->stack_size;
    return options->workers <= TINE_MAX_WORKERS &&
           options->spare_threads <= TINE_MAX_SPARE_THREADS &&
           (unsigned)options->pin <= TINE_PIN_OFF &&
           (!stack_size || (stack_size >= MIN_STACK_SIZE && stack_size <= MAX_STACK_SIZE)) &&
           (!options->name || strlen(options->name) <= POOL_NAME_MAX) && RESERVED_IS_ZERO(options);
}

int tine_pool_new(const tine_pool_options *options, tine_pool **out) {
    if (!out || (options && !are_valid(options))) return -EINVAL;
    tine_pool *pool = allocate_lines(sizeof *pool);
    if (!pool) return -ENOMEM;
    if (options) pool->options = *options;
    const char *name = pool->options.name ? pool->options.name : default_pool.options.name;
    pool->options.name = memcpy(pool->name, name, strlen(name) + 1);
    int error = start(pool);
    if (error)
        free(pool);
    else
        *out = pool;
    return error;
}

int tine_pool_free(tine_pool *pool) {
    if (!pool) return 0;
    if (!is_started(pool)) {
        lock_starts();
        abandon_scheduler(pool);
        unlock_starts();
    } else if (pool->scheduler) {
        if (pool->scheduler->users) return -EBUSY;
        tine__scheduler_stop(pool->scheduler);
    }
    free(pool);
    return 0;
}

struct call {
    int (*fn)(void *);
    void *arg;
    int result;
};

static void make_call(void *raw) {
    struct call *call = raw;
    call->result = call->fn(call->arg);
}

/* The caller runs tasks too, so it needs as much stack as the pool was told that they need. */
static int call_with_stack(struct fiber *self, tine_pool *pool, int (*fn)(void *), void *arg) {
    struct stack *own = fiber_stack(self);
    if (stack_room(own) >= pool->options.stack_size) return fn(arg);
    struct call call = {fn, arg, -ENOMEM};
    tine__stack_call_on_fresh(own, pool->scheduler->info.stack_size, make_call, &call);
    return call.result;
}

int tine_pool_run(tine_pool *pool, int (*fn)(void *), void *arg) {
    if (!pool || !fn) return -EINVAL;
    struct fiber *self = current_fiber();
    if (pool == self->forker.pool) return fn(arg);
    struct scheduler *scheduler = scheduler_of(pool);
    if (!scheduler) return -ENOMEM;

    struct forker outer = self->forker;
    unsigned entered_in = tine__generation;
    self->forker = (struct forker){.pool = pool, .outer = &outer};
    self->pins++;
    store_relaxed(self->home ? self->home->lean : own_lean(), NULL);
    scheduler->users++;
    int result = call_with_stack(self, pool, fn, arg);
    if (self->forker.worker) tine__die("tine_pool_run", "the function left a fork unjoined");
    scheduler->users--;
    self->pins--;
    /* If fn called fork() and this is the child, the outer workers are abandoned ones. */
    self->forker = entered_in == tine__generation ? outer : (struct forker){.pool = outer.pool};
    return result;
}

int tine_pool_describe(tine_pool *pool, tine_pool_info *info) {
    if (!info) return -EINVAL;
    struct scheduler *scheduler = pool ? scheduler_of(pool) : current_scheduler(current_fiber());
    *info = scheduler ? scheduler->info : (tine_pool_info){.workers = 1};
    return 0;
}

unsigned tine_workers(void) {
    struct scheduler *scheduler = current_scheduler(current_fiber());
    return scheduler ? scheduler->info.workers : 1;
}
