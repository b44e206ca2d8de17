#include "support/work.h"

#include "sched/scheduler.h"
#include "support/system.h"

long fib(int n) {
    if (n < 2) return n;
    TINE_FORK(a, fib, n - 1);
    long b = fib(n - 2);
    return TINE_JOIN(a) + b;
}

void meet(struct meeting *meeting) {
    meeting->arrived++;
    WAIT_UNTIL(meeting->arrived >= meeting->expected);
}

typedef void action(void);
TINE_TASK(void, meet_then, struct meeting *, action *);
static void meet_then(struct meeting *meeting, action *fn) {
    meet(meeting);
    fn();
}

void on_every_seat(void (*fn)(void)) {
    struct meeting meeting = {.expected = tine_workers()};
    TINE_GROUP(group);
    for (unsigned i = 0; i < meeting.expected; i++) TINE_FORK_IN(group, meet_then, &meeting, fn);
}

struct theft {
    void (*fn)(void *);
    void *arg;
    atomic_bool started;
};

static void announce_and_call(void *raw) {
    struct theft *theft = raw;
    theft->started = true;
    theft->fn(theft->arg);
}

void run_stolen(void (*fn)(void *), void *arg) {
    struct theft theft = {.fn = fn, .arg = arg};
    tine_task task;
    tine_fork(&task, announce_and_call, &theft);
    while (!theft.started && tine_workers() > 1) sched_yield();
    tine_join(&task);
}

static void count_indices(size_t lo, size_t hi, void *count) { *(atomic_size_t *)count += hi - lo; }

static void add_indices(void *sum, size_t lo, size_t hi, void *unused) {
    (void)unused;
    for (size_t i = lo; i < hi; i++) *(size_t *)sum += i;
}

static void add_sums(void *sum, const void *right, void *unused) {
    (void)unused;
    *(size_t *)sum += *(const size_t *)right;
}

int exercise(void *unused) {
    CHECK_EQUAL(fib(20), 6765);
    atomic_size_t count = 0;
    tine_for(0, 10000, count_indices, &count);
    CHECK_EQUAL(count, 10000);
    size_t sum[100] = {0}; /* large enough to go on the heap */
    tine_reduce(0, 1000, sum, sizeof sum, add_indices, add_sums, unused);
    CHECK_EQUAL(sum[0], 499500);
    return 0;
}

static bool all_sleep(struct scheduler *scheduler) {
    if (scheduler->idle.counts != scheduler->info.workers * IDLE_SLEEPER) return false;
    struct threads threads = threads_named("tine-");
    return threads.sleeping == threads.count;
}

void wait_until_idle(void) { WAIT_UNTIL(all_sleep(current_scheduler(current_fiber()))); }

tine_pool *new_pool(tine_pool_options options) {
    tine_pool *pool = NULL;
    CHECK_EQUAL(tine_pool_new(&options, &pool), 0);
    return pool;
}

tine_pool_info describe(tine_pool *pool) {
    tine_pool_info info;
    CHECK_EQUAL(tine_pool_describe(pool, &info), 0);
    return info;
}
