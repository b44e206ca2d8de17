/* The wait primitive, and waits in the midst of fork/join work. */
#include "support/coroutines.h"

struct duel {
    tine_chan *chan;
    tine_time patience;
    long sent, received;
};

enum { DUELS = 200, WAITS = ROUNDS(1000000) / DUELS / 2 };

static int send_at_the_deadline(void *raw) {
    struct duel *duel = raw;
    for (int i = 0; i < WAITS; i++)
        duel->sent += tine_chan_send(duel->chan, NULL, tine_in(duel->patience)) == 0;
    return 0;
}

static int receive_at_the_deadline(void *raw) {
    struct duel *duel = raw;
    for (int i = 0; i < WAITS; i++) {
        tine_time deadline = tine_in(duel->patience);
        int result = tine_chan_recv(duel->chan, NULL, deadline);
        CHECK(result == 0 || (result == -ETIMEDOUT && tine_now() >= deadline));
        duel->received += result == 0;
    }
    /* A second wake-up for an earlier wait would end this one. */
    tine_time deadline = tine_in(TINE_MS);
    CHECK(tine_sleep(TINE_MS) == 0 && tine_now() >= deadline);
    return 0;
}

TEST(million_waits_whose_event_comes_at_the_deadline_each_end_once) {
    static struct duel duels[DUELS];
    {
        TINE_SCOPE(staying);
        TINE_SCOPE(migrating, .migrate = true);
        for (int i = 0; i < DUELS; i++) {
            duels[i] = (struct duel){.chan = tine_chan_new(0, 0), .patience = 200 + 100 * i};
            SPAWN(i & 1 ? staying : migrating, send_at_the_deadline, &duels[i]);
            SPAWN(i & 2 ? staying : migrating, receive_at_the_deadline, &duels[i]);
        }
    }
    for (int i = 0; i < DUELS; i++) {
        CHECK_EQUAL(duels[i].sent, duels[i].received);
        tine_chan_free(duels[i].chan);
    }
}

static tine_event event;
static atomic_int waiting;

TINE_TASK(long, wait_in_task, long);
static long wait_in_task(long number) {
    pid_t thread = thread_id();
    waiting++;
    CHECK_EQUAL(wait_for_event(&event), 0);
    CHECK_EQUAL(thread_id(), thread);
    return number + fib(10);
}

static int set_event_when(void *count) {
    SLEEP_UNTIL(waiting >= (intptr_t)count);
    tine_event_set(&event);
    return 0;
}

static void fork_waiting_tasks(int count, int at_once) {
    static long results[10000];
    event = (tine_event){0};
    waiting = 0;
    TINE_SCOPE(scope);
    SPAWN(scope, set_event_when, as_pointer(at_once));
    TINE_GROUP(group);
    for (int i = 0; i < count; i++) TINE_FORK_INTO(group, &results[i], wait_in_task, i);
    TINE_JOIN_ALL(group);
    for (int i = 0; i < count; i++) CHECK_EQUAL(results[i], i + 55);
}

static void overlap_waits(void) { fork_waiting_tasks(100, 100); }

TEST(forks_that_wait_hold_no_worker_and_their_siblings_stay_runnable) {
    in_every_context(overlap_waits);
}

TEST_ONCE(forks_past_the_cap_on_suspended_ones_wait_their_turn) {
    setenv("TINE_WORKERS", "2", 1);
    fork_waiting_tasks(CROWD(10000), CROWD(4000));
}

static atomic_uint in_flight;

static void sleep_in_body(size_t lo, size_t hi, void *done) {
    CHECK(++in_flight <= tine_workers());
    CHECK_EQUAL(tine_sleep(100 * TINE_US), 0);
    in_flight--;
    *(atomic_size_t *)done += hi - lo;
}

static void loop_with_sleeps(void) {
    atomic_size_t done = 0;
    tine_for(0, 300, sleep_in_body, &done);
    CHECK_EQUAL(done, 300);
}

TEST(loop_has_no_more_bodies_in_flight_than_workers_even_if_they_wait) {
    in_every_context(loop_with_sleeps);
}

TINE_TASK(long, restless, int, uint64_t);
static long restless(int n, uint64_t seed) {
    uint64_t choice = random_below(&seed, 200);
    if (choice == 0) tine_sleep(20 * TINE_US);
    if (choice == 1) tine_yield();
    if (n < 2) return n;
    TINE_FORK(a, restless, n - 1, random_below(&seed, UINT64_MAX));
    return restless(n - 2, seed) + TINE_JOIN(a);
}

static int run_restless_tree(void *seed) {
    for (uint64_t round = 0; round < ROUNDS(20); round++)
        CHECK_EQUAL(restless(15, (uintptr_t)seed * 100 + round), 610);
    return 0;
}

static tine_pool *other_pool;

static int run_it_on_another_pool(void *seed) {
    return tine_pool_run(other_pool, run_restless_tree, seed);
}

TEST(fork_trees_that_wait_interleave_on_the_same_deques_and_across_pools) {
    other_pool = new_pool((tine_pool_options){.workers = 2});
    {
        TINE_SCOPE(scope, .migrate = true);
        for (int i = 1; i < 9; i++)
            SPAWN(scope, i % 4 ? run_restless_tree : run_it_on_another_pool, as_pointer(i));
        run_restless_tree(NULL);
    }
    wait_until_idle(); /* which checks that every seat is free */
    CHECK_EQUAL(tine_pool_free(other_pool), 0);
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static long guarded;

static void dawdle(size_t lo, size_t hi, void *unused) {
    busy_for_ns(40000 * (hi - lo));
    CHECK_EQUAL(tine_wait_group_wait(&(tine_wait_group){0}, TINE_FOREVER), unused != NULL);
}

TINE_TASK(void, sleep_then_loop_under_mutex, int);
static void sleep_then_loop_under_mutex(int number) {
    tine_sleep(number * (100 * TINE_US));
    pthread_mutex_lock(&mutex);
    tine_for(0, 16, dawdle, NULL);
    guarded++;
    pthread_mutex_unlock(&mutex);
}

TEST(no_task_starts_or_resumes_inside_another_tasks_loop_that_never_waits) {
    TINE_GROUP(group);
    for (int i = 0; i < 100; i++) TINE_FORK_IN(group, sleep_then_loop_under_mutex, i);
    TINE_JOIN_ALL(group);
    CHECK_EQUAL(guarded, 100);
}
