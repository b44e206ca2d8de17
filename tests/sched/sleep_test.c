/* Sleeping, waking and seats. */
#include "support/system.h"
#include "support/work.h"

static void do_nothing(void) {}

TEST_ONCE(idle_pool_is_not_woken_for_five_seconds) {
    setenv("TINE_WORKERS", "4", 1);
    exercise(NULL);
    wait_until_idle();
    long before = threads_named("tine-").context_switches;
    sleep(5);
    struct threads after = threads_named("tine-");
    CHECK_EQUAL(after.sleeping, 4);
    /* A thread that had marked itself asleep may not have been switched out yet. */
    CHECK(after.context_switches <= before + 4);
}

TEST(rare_tiny_tasks_wake_few_workers_and_they_sleep_again) {
    enum { TASKS = 40 };
    on_every_seat(do_nothing);
    wait_until_idle();
    long before = threads_named("tine-").context_switches;
    for (int i = 0; i < TASKS; i++) {
        CHECK_EQUAL(fib(2), 1);
        usleep(i % 2 ? 1000 : 10000);
        wait_until_idle();
    }
    CHECK(threads_named("tine-").context_switches - before <= 4L * TASKS);
}

static _Thread_local bool took_part;
static atomic_uint threads_used;

static void count_thread(void) {
    threads_used += !took_part;
    took_part = true;
}

TEST(n_long_leaves_on_a_sleeping_pool_run_on_n_threads) {
    wait_until_idle();
    on_every_seat(count_thread);
    CHECK_EQUAL(threads_used, tine_workers());
}

static void count_call(void *calls) { ++*(int *)calls; }

/* The delays sweep across the moment at which a searcher gives up. */
TEST(fork_made_as_the_last_worker_parks_is_stolen) {
    uint64_t seed = 5;
    int calls = 0;
    for (int round = 1; round <= ROUNDS(3000); round++) {
        busy_for_ns(40000 + random_below(&seed, 30000));
        run_stolen(count_call, &calls);
        CHECK_EQUAL(calls, round);
    }
}

static void dawdle_then_need_everyone(void *delay) {
    busy_for_ns(*(uint64_t *)delay);
    on_every_seat(do_nothing);
}

/* With two workers, the second thread that the child needs can only be its parked joiner. */
TEST(joiner_that_is_parking_comes_back_to_help) {
    uint64_t seed = 6;
    for (unsigned round = 0; round < ROUNDS(2000) / tine_workers(); round++) {
        uint64_t delay = round % 8 ? 40000 + random_below(&seed, 30000) : 1000000;
        run_stolen(dawdle_then_need_everyone, &delay);
    }
    wait_until_idle();
    CHECK_EQUAL(fib(5), 5);
}

TINE_TASK(void, nap_on_main);
static void nap_on_main(void) {
    usleep(1000);
    CHECK_EQUAL(gettid(), getpid());
}

TEST_ONCE(pool_of_one_runs_mains_forks_on_main_alone) {
    setenv("TINE_WORKERS", "1", 1);
    TINE_GROUP(group);
    for (int i = 0; i < 20; i++) TINE_FORK_IN(group, nap_on_main);
    usleep(20000);
}

static void *fork_many(void *result) {
    *(long *)result = fib(25);
    return NULL;
}

TEST(thread_makes_progress_while_another_holds_a_seat_and_waits_for_it) {
    long result = 0;
    TINE_FORK(own, fib, 10);
    pthread_join(start_thread(fork_many, &result, 0), NULL);
    CHECK_EQUAL(result, 75025);
    CHECK_EQUAL(TINE_JOIN(own), 55);
}

static void attend(void *meeting) { meet(meeting); }

TEST(joiner_gives_its_seat_to_a_later_sibling_that_it_may_not_run) {
    struct meeting everyone = {.expected = tine_workers()};
    tine_task tasks[64];
    if (everyone.expected == 1) {
        meet(&everyone);
    } else {
        for (unsigned i = 0; i < everyone.expected; i++) tine_fork(&tasks[i], attend, &everyone);
        WAIT_UNTIL(everyone.arrived == everyone.expected - 1);
        for (unsigned i = 0; i < everyone.expected; i++) tine_join(&tasks[i]);
    }
    CHECK_EQUAL(everyone.arrived, tine_workers());
}

static void fork_tiny_tasks_until_met(void *raw) {
    struct meeting *meeting = raw;
    meeting->arrived++;
    while (meeting->arrived < meeting->expected) fib(2);
}

TEST_ONCE(later_sibling_runs_while_the_joiner_watches_tiny_forks) {
    setenv("TINE_WORKERS", "2", 1);
    for (int round = 0; round < 20; round++) {
        struct meeting meeting = {.expected = 2};
        tine_task first, later;
        tine_fork(&first, fork_tiny_tasks_until_met, &meeting);
        WAIT_UNTIL(meeting.arrived);
        tine_fork(&later, attend, &meeting);
        tine_join(&first);
        tine_join(&later);
        CHECK_EQUAL(meeting.arrived, 2);
    }
}
