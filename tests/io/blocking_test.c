#include <fenv.h>
#include <signal.h>

#include "support/coroutines.h"
#include "support/system.h"

static int note_thread(void *id) { return *(pid_t *)id = thread_id(), 42; }

static void call_aside(void) {
    pid_t id = 0;
    CHECK_EQUAL(tine_blocking(note_thread, &id), 42);
    CHECK(id && id != thread_id());
    CHECK_EQUAL(tine_blocking(return_argument, as_pointer(-EIO)), -EIO);
    CHECK_EQUAL(tine_blocking(NULL, NULL), -EINVAL);
}

TEST(blocking_call_runs_on_another_thread_and_gives_its_result) { in_every_context(call_aside); }

static int block_in_meeting(void *meeting) { return meet(meeting), 0; }
static int meet_aside(void *meeting) { return tine_blocking(block_in_meeting, meeting); }

TEST(many_calls_block_at_once_and_hold_no_worker) {
    struct meeting meeting = {.expected = 100};
    TINE_SCOPE(scope);
    for (int i = 0; i < 100; i++) SPAWN(scope, meet_aside, &meeting);
    FINISH(scope);
}

TEST_ONCE(calls_in_turn_share_one_thread_which_then_retires) {
    for (int i = 0; i < 1000; i++) CHECK_EQUAL(tine_blocking(return_argument, NULL), 0);
    CHECK(threads_named("tine:wait").count <= 1);
    while (threads_named("tine:wait").count) usleep(20000);
    call_aside();
}

static atomic_int started, ended;
static tine_event may_end;

static int block_until_told(void *unused) {
    started++;
    wait_for_event(&may_end);
    ended++;
    return tine_blocking(return_argument, unused); /* which must not need another thread */
}

static int block_aside(void *result) {
    *(atomic_int *)result = tine_blocking(block_until_told, as_pointer(7));
    return 0;
}

static int count_results(atomic_int *results, int count, int wanted) {
    int matches = 0;
    for (int i = 0; i < count; i++) matches += results[i] == wanted;
    return matches;
}

static int overfill(void *cancels) {
    atomic_int results[10] = {0};
    TINE_SCOPE(scope);
    for (int i = 0; i < 10; i++) SPAWN(scope, block_aside, &results[i]);
    SLEEP_UNTIL(started == 3);
    if (cancels) tine_scope_cancel(scope);
    SLEEP_UNTIL(count_results(results, 10, -ECANCELED) == (cancels ? 7 : 0));
    CHECK_EQUAL(threads_named("few:wait").count, 3);
    tine_event_set(&may_end);
    FINISH(scope);
    CHECK_EQUAL(ended, cancels ? 3 : 10);
    CHECK_EQUAL(count_results(results, 10, 7), ended);
    return 0;
}

static void overfill_few(bool cancels) {
    tine_pool *pool =
        new_pool((tine_pool_options){.workers = 2, .name = "few", .spare_threads = 3});
    tine_pool_run(pool, overfill, as_pointer(cancels));
    CHECK_EQUAL(tine_pool_free(pool), 0);
}

TEST_ONCE(calls_beyond_the_limit_queue) { overfill_few(false); }
TEST_ONCE(cancellation_drops_queued_calls_and_lets_started_ones_end) { overfill_few(true); }

static struct cpu_mask programs_mask;

static int check_surroundings(void *unused) {
    struct cpu_mask mask = own_mask();
    sigset_t blocked;
    pthread_sigmask(SIG_SETMASK, NULL, &blocked);
    CHECK(memcmp(&mask, &programs_mask, sizeof mask) == 0);
    CHECK(sigismember(&blocked, SIGUSR2) && !sigismember(&blocked, SIGTERM));
    CHECK_EQUAL(fegetround(), FE_UPWARD);
    CHECK_EQUAL(tine_workers(), 3);
    return unused != NULL;
}

static void check_aside(void) { CHECK_EQUAL(tine_blocking(check_surroundings, NULL), 0); }
static int check_from_coroutine(void *unused) { return in_coroutine(check_aside), unused != NULL; }

TEST_ONCE(call_has_the_programs_masks_and_the_callers_pool_and_rounding) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR2);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    programs_mask = own_mask();
    tine_pool *pool = new_pool((tine_pool_options){.workers = 3, .pin = TINE_PIN_ON});
    fesetround(FE_UPWARD);
    tine_pool_run(pool, check_from_coroutine, NULL);

    /* The idle thread must not take it, and so end the process. */
    sigaddset(&set, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    kill(getpid(), SIGTERM);
    CHECK_EQUAL(sigwaitinfo(&set, NULL), SIGTERM);
    tine_pool_free(pool);
}

TEST_ONCE(call_that_is_refused_a_thread_is_eagain) {
    tine_workers();
    fake.refuse_threads = true;
    CHECK_EQUAL(tine_blocking(return_argument, NULL), -EAGAIN);
    fake.refuse_threads = false;
    call_aside();
}
