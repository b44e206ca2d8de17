/* The host process is left as it was found while coroutines are alive, too. */
#include <signal.h>
#include <sys/wait.h>

#include "support/coroutines.h"
#include "support/system.h"

static int yield_until_cancelled(void *unused) {
    while (tine_yield() == 0 && tine_sleep(50 * TINE_US) == 0) continue;
    return unused != NULL;
}

static int sleep_for_an_hour(void *unused) {
    return tine_sleep(3600 * TINE_SEC) + (unused != NULL);
}

static int use_coroutines(void *unused) {
    TINE_SCOPE(scope, .migrate = true);
    for (int i = 0; i < 6; i++)
        SPAWN(scope, i % 2 ? yield_until_cancelled : sleep_for_an_hour, NULL);
    exercise(unused);
    tine_sleep(100 * TINE_US);
    tine_scope_cancel(scope);
    return tine_scope_wait(scope, TINE_FOREVER);
}

static long wakeups(void) {
    return threads_named("tine-").context_switches + threads_named("tine:").context_switches;
}

TEST_ONCE(nothing_ticks_while_coroutines_sleep) {
    setenv("TINE_WORKERS", "4", 1);
    TINE_SCOPE(scope);
    for (int i = 0; i < 100; i++) SPAWN(scope, sleep_for_an_hour, NULL);
    CHECK_EQUAL(use_coroutines(NULL), 0);
    wait_until_idle();
    long before = wakeups();
    sleep(5);
    /* Each of the five threads may still have to fall asleep, and to trim its memory once. */
    CHECK(wakeups() <= before + 15);
    tine_scope_cancel(scope);
}

TEST(program_without_coroutines_has_no_monitor) {
    for (int i = 0; i < 50; i++) exercise(NULL);
    CHECK_EQUAL(threads_named("tine:").count, 0);
}

static int note_mask(void *mask) {
    *(struct cpu_mask *)mask = own_mask();
    return use_coroutines(NULL);
}

TEST(all_threads_stay_inside_the_mask_and_take_no_asynchronous_signal) {
    struct cpu_mask one = {0}, seen;
    cpu_mask_add(&one, (unsigned)sched_getcpu());
    CHECK_EQUAL(sched_setaffinity(0, sizeof one.sets, one.sets), 0);
    TINE_SCOPE(scope);
    SPAWN(scope, note_mask, &seen);
    FINISH(scope);
    CHECK(CPU_EQUAL_S(sizeof one.sets, one.sets, seen.sets));
    WAIT_UNTIL(threads_named("tine:").count == 1);
    CHECK_EQUAL(sched_getaffinity(threads_named("tine:").ids[0], sizeof seen.sets, seen.sets), 0);
    CHECK(CPU_EQUAL_S(sizeof one.sets, one.sets, seen.sets));

    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    kill(getpid(), SIGTERM);
    CHECK_EQUAL(use_coroutines(NULL), 0);
    CHECK_EQUAL(sigwaitinfo(&signals, NULL), SIGTERM);
}

static tine_scope *parents;

static void use_coroutines_in_child(void) {
    CHECK_EQUAL(tine_spawn(parents, return_argument, NULL), -EINVAL);
    CHECK_EQUAL(use_coroutines(NULL), 0);
}

static void close_parents_scope(void) { tine_scope_close(parents); }

TEST(child_of_fork_gets_coroutines_of_its_own_and_the_parents_go_on) {
    TINE_SCOPE(scope);
    parents = scope;
    for (int i = 0; i < 4; i++) SPAWN(scope, sleep_for_an_hour, NULL);
    wait_until_idle();
#ifndef TESTS_SANITIZED /* whose allocators can be copied with a lock held */
    for (int i = 0; i < 4; i++) SPAWN(scope, yield_until_cancelled, NULL);
#endif
    for (int i = 0; i < 5; i++) CHECK_EQUAL(run_in_child(use_coroutines_in_child).status, 0);
    check_aborts(close_parents_scope, "parent process");
    tine_scope_cancel(scope);
    FINISH(scope);
}

static int exit_with_7(void *from_coroutine) {
    if (from_coroutine) exit(7);
    return 0;
}

static void *exits_from_coroutine;

static void exit_among_coroutines(void) {
    TINE_SCOPE(scope);
    for (int i = 0; i < 4; i++) SPAWN(scope, yield_until_cancelled, NULL);
    SPAWN(scope, exit_with_7, exits_from_coroutine);
    tine_sleep(TINE_MS);
    if (!exits_from_coroutine) exit(7);
}

TEST(exit_status_survives_from_a_coroutine_and_beside_live_ones) {
    for (int i = 0; i < 2; i++) {
        exits_from_coroutine = as_pointer(i);
        CHECK_EQUAL(run_in_child(exit_among_coroutines).status, W_EXITCODE(7, 0));
    }
}

static void make_and_free_two_pools(void) {
    tine_pool *pools[] = {new_pool((tine_pool_options){.workers = 1, .name = "a"}),
                          new_pool((tine_pool_options){.workers = 3, .name = "a"})};
    for (int i = 0; i < 2; i++) CHECK_EQUAL(tine_pool_run(pools[i], use_coroutines, NULL), 0);
    for (int i = 0; i < 2; i++) CHECK_EQUAL(tine_pool_free(pools[i]), 0);
}

TEST_ONCE(pools_that_ran_coroutines_leave_no_thread_or_stack) {
    for (int i = 0; i < 20; i++) make_and_free_two_pools();
    long size = status_kib("VmSize:");
    for (int i = 0; i < ROUNDS(500); i++) make_and_free_two_pools();
    WAIT_UNTIL(threads_named("a").count == 0);
#ifndef TESTS_SANITIZED
    /* The C library may have added an arena for each thread; a slab a round would be far more. */
    CHECK(status_kib("VmSize:") < size + 1000000);
#endif
    CHECK(size > 0);
}

static int produce(void *out, void *unused) {
    *(long *)out = fib(10);
    return tine_sleep(TINE_US) + (unused != NULL);
}

static int add_one(void *out, const void *value, void *unused) {
    *(long *)out = *(const long *)value + 1;
    return unused != NULL;
}

static int yield_nothing(tine_generator *self, void *unused) {
    return tine_generator_yield(self, unused);
}

static void check_result(int result) { CHECK(result == 0 || (result == -ENOMEM && fake.failures)); }

static int use_each_allocation(void *ran) {
    static const tine_local key;
    *(atomic_int *)ran += 1;
    check_result(tine_local_set(&key, ran));
    tine_generator *generator = NULL;
    check_result(tine_generator_new(0, yield_nothing, NULL, NULL, &generator));
    tine_generator_free(generator);
    TINE_SCOPE(scope, .migrate = true, .stack_size = 64 * MIB);
    tine_future *call = tine_async(scope, sizeof(long), NULL, produce, NULL);
    tine_future *next = tine_future_then(call, sizeof(long), NULL, add_one, NULL);
    long value = 56;
    check_result(tine_future_await(next, &value, TINE_FOREVER));
    CHECK_EQUAL(value, 56);
    tine_future_free(call);
    tine_future_free(next);
    return 0;
}

static int spawn_in_shortage(void *unused) {
    atomic_int ran = 0;
    int spawned = 0;
    TINE_SCOPE(scope);
    for (int i = 0; i < 3; i++) spawned += tine_spawn(scope, use_each_allocation, &ran) == 0;
    int result = tine_scope_wait(scope, TINE_FOREVER);
    check_result(result);
    CHECK(!tine_scope_is_cancelled(scope) && (result ? ran < spawned : ran == spawned));
    CHECK(spawned == 3 || fake.failures);
    return unused != NULL;
}

TEST_ONCE(coroutines_go_on_or_report_enomem_whatever_is_refused) {
    for (int keep_failing = 0; keep_failing < 2; keep_failing++) {
        long k = 0;
        do {
            fake.failures = fake.fail_at = 0;
            tine_pool *pool = new_pool((tine_pool_options){.workers = 2});
            fake.keep_failing = keep_failing;
            fake.fail_at = ++k;
            CHECK_EQUAL(tine_pool_run(pool, spawn_in_shortage, NULL), 0);
            CHECK_EQUAL(tine_pool_free(pool), 0);
        } while (fake.failures);
        CHECK(k > 10);
    }
}
