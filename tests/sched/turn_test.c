/* Whatever is ready gets to run, however busy the workers are. */
#include "sched/scheduler.h"
#include "support/coroutines.h"
#include "support/system.h"

static atomic_bool enough;
static atomic_uint busy;

TINE_TASK(long, endless_tree, int);
static long endless_tree(int depth) {
    if (depth == 60 || atomic_load_explicit(&enough, memory_order_relaxed)) return 1;
    TINE_FORK(left, endless_tree, depth + 1);
    return endless_tree(depth + 1) + TINE_JOIN(left);
}

static int fork_endlessly(void *unused) {
    busy++;
    return endless_tree(0) && unused;
}

static void spin_through(size_t lo, size_t hi, void *unused) {
    (void)unused;
    while (lo++ < hi && !enough) continue;
}

static int loop_endlessly(void *unused) {
    busy++;
    tine_for(0, SIZE_MAX, spin_through, unused);
    return 0;
}

static int succeed_endlessly(void *unused) {
    tine_mutex mutex = {0};
    for (busy++; !enough; tine_mutex_unlock(&mutex)) tine_mutex_lock(&mutex, TINE_FOREVER);
    return unused != NULL;
}

static int oversleep_endlessly(void *unused) {
    for (busy++; !enough; tine_sleep(1)) busy_for_ns(400 * TINE_US);
    return unused != NULL;
}

static int bounce(void *chan) {
    while (tine_chan_recv(chan, NULL, TINE_FOREVER) == 0) continue;
    return 0;
}

static int ping_pong_endlessly(void *unused) {
    tine_chan *chan = tine_chan_new(0, 0);
    {
        TINE_SCOPE(scope);
        SPAWN(scope, bounce, chan);
        for (busy++; !enough;) tine_chan_send(chan, unused, TINE_FOREVER);
        tine_chan_close(chan);
    }
    tine_chan_free(chan);
    return 0;
}

static tine_scope *hogs;

static int spawn_endlessly(void *is_first) {
    busy += is_first != NULL;
    return enough ? 0 : tine_spawn(hogs, spawn_endlessly, NULL);
}

static int sleep_and_be_woken(void *event) {
    for (int i = 0; i < 5; i++) CHECK_EQUAL(tine_sleep(200 * TINE_US), 0);
    return wait_for_event(event);
}

static void need_turns(void) {
    tine_event event = {0};
    TINE_SCOPE(scope);
    for (int i = 0; i < 4; i++) SPAWN(scope, sleep_and_be_woken, &event);
    await_waiters(&event, 4);
    tine_event_set(&event);
}

TEST(timers_wakeups_and_new_coroutines_get_turns_beside_every_kind_of_hog) {
    int (*const kinds[])(void *) = {fork_endlessly,      loop_endlessly,  succeed_endlessly,
                                    ping_pong_endlessly, spawn_endlessly, oversleep_endlessly};
    unsigned count = tine_workers() < 8 ? tine_workers() + 1 : 4;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        /* Each of 64 threads would wait long for one of the machine's few CPUs. */
        if (tine_workers() > 8 && i < 2) continue;
        enough = false;
        busy = 0;
        TINE_SCOPE(scope, .migrate = i % 2);
        hogs = scope;
        for (unsigned j = 0; j < count; j++) SPAWN(scope, kinds[i], as_pointer(1));
        SLEEP_UNTIL(busy == count);
        need_turns();
        enough = true;
    }
}

static atomic_uint slices;

static int compute_in_slices(void *unused) {
    /* With a turn pending, a call that succeeds at once gives way. */
    for (int i = 0; i < 4 && !enough; i++, slices++) {
        WAIT_UNTIL(current_fiber()->home->agenda.turn == TURN_WANTED || enough);
        tine_sleep(0);
    }
    return unused != NULL;
}

/* Counted in slices rather than in time, which the machine may stretch. */
static void sleep_among_computing_coroutines(void) {
    TINE_SCOPE(scope);
    for (int i = 0; i < 2000; i++) SPAWN(scope, compute_in_slices, NULL);
    for (int i = 0; i < 100; i++) {
        unsigned before = slices;
        tine_sleep(100 * TINE_US);
        CHECK(slices - before < 10);
    }
    enough = true;
}

TEST_ONCE(timer_does_not_wait_behind_a_crowd_of_computing_coroutines) {
    setenv("TINE_WORKERS", "1", 1);
    in_coroutine(sleep_among_computing_coroutines);
}

static int stop_after_turns(void *unused) {
    need_turns();
    enough = true;
    return unused != NULL;
}

TEST_ONCE(coroutines_get_turns_while_the_workers_run_a_threads_forks) {
    setenv("TINE_WORKERS", "3", 1);
    TINE_SCOPE(scope);
    SPAWN(scope, stop_after_turns, NULL);
    CHECK(endless_tree(0) > 0);
}

static void compute_a_while(void *unused) {
    (void)unused;
    if (!enough) busy_for_ns(5000000);
}

static void fork_flat_leaves(void *unused) {
    tine_group group = {0};
    for (int i = 0; i < 100000; i++) tine_group_fork(&group, compute_a_while, unused);
    busy++;
    tine_group_join(&group);
}

static int join_flat_leaves(void *unused) {
    run_stolen(fork_flat_leaves, unused);
    return 0;
}

static int sleep_beside_joiner(void *unused) {
    TINE_SCOPE(scope);
    SPAWN(scope, sleep_for_ever, unused); /* so that the other worker has a resident too */
    tine_yield();
    SPAWN(scope, join_flat_leaves, unused);
    SLEEP_UNTIL(busy);
    for (int i = 0; i < 5; i++) tine_sleep(TINE_MS);
    enough = true;
    tine_scope_cancel(scope);
    return 0;
}

TEST_ONCE(joiner_gives_turns_between_the_leaves_that_it_helps_with) {
    setenv("TINE_WORKERS", "2", 1);
    TINE_SCOPE(scope);
    SPAWN(scope, sleep_beside_joiner, NULL);
}

TEST_ONCE(turns_go_on_when_the_monitor_is_refused_its_thread) {
    setenv("TINE_WORKERS", "1", 1);
    fake.refuse_threads = tine_workers() == 1;
    TINE_SCOPE(scope);
    SPAWN(scope, fork_endlessly, NULL);
    SPAWN(scope, stop_after_turns, NULL);
    FINISH(scope);
    CHECK_EQUAL(threads_named("tine:").count, 0);
}

static int note_start(void *unused) {
    enough = true;
    return unused != NULL;
}

static void bury_a_coroutine(void) {
    TINE_SCOPE(scope);
    hogs = scope;
    SPAWN(scope, spawn_endlessly, NULL);
    SPAWN(scope, note_start, NULL);
}

TEST(coroutine_under_an_endless_chain_of_spawns_starts) { in_coroutine(bury_a_coroutine); }

static int compute_after_timer(void *unused) {
    tine_sleep(TINE_MS);
    for (busy++; !enough;) continue;
    return unused != NULL;
}

static int sleep_until_busy_then_stop(void *unused) {
    SLEEP_UNTIL(busy);
    tine_sleep(TINE_MS);
    return note_start(unused);
}

TEST_ONCE(timer_on_another_worker_is_served_while_a_woken_coroutine_computes) {
    setenv("TINE_WORKERS", "2", 1);
    for (int round = 0; round < 20; round++) {
        enough = false;
        busy = 0;
        wait_until_idle();
        TINE_SCOPE(scope, .migrate = round % 2);
        SPAWN(scope, compute_after_timer, NULL);
        SPAWN(scope, sleep_until_busy_then_stop, NULL);
    }
}

static atomic_uint arrivals;

/* Three hogs share two workers. Then one ends and one stops calling tine, and waits for the third.
 */
static int hog_then_part(void *role) {
    for (busy++; !enough;) tine_sleep(0);
    arrivals += role != NULL;
    while ((intptr_t)role == 1 && arrivals < 2) continue;
    return 0;
}

TEST_ONCE(migrating_hog_is_stolen_from_behind_one_that_stops_calling_tine) {
    setenv("TINE_WORKERS", "2", 1);
    for (int round = 0; round < 60; round++) {
        enough = false;
        busy = 0;
        arrivals = 0;
        TINE_SCOPE(scope, .migrate = true);
        for (int i = 0; i < 3; i++) SPAWN(scope, hog_then_part, as_pointer((i + round) % 3));
        SLEEP_UNTIL(busy == 3);
        tine_sleep(3 * TINE_MS);
        enough = true;
    }
}

static int spawn_then_compute(void *unused) {
    TINE_SCOPE(scope);
    SLEEP_UNTIL(busy);
    SPAWN(scope, note_start, unused);
    while (!enough) continue;
    return 0;
}

TEST_ONCE(coroutine_behind_one_that_never_calls_tine_starts_on_a_busy_worker) {
    setenv("TINE_WORKERS", "2", 1);
    TINE_SCOPE(scope);
    SPAWN(scope, spawn_then_compute, NULL);
    SPAWN(scope, succeed_endlessly, NULL);
}
