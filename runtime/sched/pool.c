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
static unsigned generation = 1;     /* changes only in a child that has one thread */
static struct scheduler *abandoned; /* stays reachable: it was copied in mid-flight */

static void lock_starts(void) { pthread_mutex_lock(&start_lock); }
static void unlock_starts(void) { pthread_mutex_unlock(&start_lock); }

static void begin_anew_in_child(void) {
    if (tine__thread.origin) tine__origin_restore(tine__thread.origin);
    tine__thread = (struct thread_state){.pool = tine__thread.pool};
    cutoff_stop_lean();
    generation++;
    unlock_starts();
}

__attribute__((constructor(101))) static void settle_into_process(void) {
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
    if (tine__thread.origin) origin = *tine__thread.origin;
    int error = tine__scheduler_start(pool, &pool->options, &origin, &pool->scheduler);
    /* Release: publishes the scheduler; pairs with the acquire in is_started. */
    store_release(&pool->started_in, generation);
    return error;
}

static bool is_started(tine_pool *pool) { return load_acquire(&pool->started_in) == generation; }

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

struct scheduler *tine__current_scheduler(void) {
    return scheduler_of(tine__thread.pool ? tine__thread.pool : &default_pool);
}

static bool are_valid(const tine_pool_options *options) {
    size_t stack_size = options->stack_size;
    return options->workers <= TINE_MAX_WORKERS && (unsigned)options->pin <= TINE_PIN_OFF &&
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
        if (pool->scheduler->runs) return -EBUSY;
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
static int call_with_stack(tine_pool *pool, int (*fn)(void *), void *arg) {
    tine__stack_locate();
    if (stack_room() >= pool->options.stack_size) return fn(arg);
    struct call call = {fn, arg, -ENOMEM};
    tine__stack_call_on_fresh(&pool->scheduler->stacks, make_call, &call);
    return call.result;
}

int tine_pool_run(tine_pool *pool, int (*fn)(void *), void *arg) {
    if (!pool || !fn) return -EINVAL;
    if (pool == tine__thread.pool) return fn(arg);
    struct scheduler *scheduler = scheduler_of(pool);
    if (!scheduler) return -ENOMEM;

    struct thread_state outer = tine__thread;
    unsigned entered_in = generation;
    tine__thread = (struct thread_state){.pool = pool, .origin = outer.origin};
    cutoff_stop_lean();
    scheduler->runs++;
    int result = call_with_stack(pool, fn, arg);
    if (tine__thread.worker) tine__die("tine_pool_run", "the function left a fork unjoined");
    scheduler->runs--;
    /* If fn called fork() and this is the child, the outer workers are abandoned ones. */
    tine__thread = entered_in == generation ? outer : (struct thread_state){.pool = outer.pool};
    return result;
}

int tine_pool_describe(tine_pool *pool, tine_pool_info *info) {
    if (!info) return -EINVAL;
    struct scheduler *scheduler = pool ? scheduler_of(pool) : tine__current_scheduler();
    *info = scheduler ? scheduler->info : (tine_pool_info){.workers = 1};
    return 0;
}

unsigned tine_workers(void) {
    struct scheduler *scheduler = tine__current_scheduler();
    return scheduler ? scheduler->info.workers : 1;
}
