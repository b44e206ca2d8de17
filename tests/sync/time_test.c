#include "support/coroutines.h"

TEST_ONCE(deadlines_saturate) {
    CHECK_EQUAL(tine_in(TINE_FOREVER), TINE_FOREVER);
    CHECK_EQUAL(tine_in(TINE_FOREVER - 1), TINE_FOREVER);
    CHECK(tine_in(INT64_MIN) < tine_now());
    CHECK_EQUAL(tine_sleep(INT64_MIN), 0);
    CHECK_EQUAL(tine_sleep(0), 0);
}

/* Only the quickest is judged, since the machine may delay any of them. */
static void sleep_briefly(void) {
    tine_time quickest = TINE_FOREVER;
    for (int i = 0; i < 1000; i++) {
        tine_time began = tine_now();
        CHECK_EQUAL(tine_sleep(50 * TINE_US), 0);
        tine_time took = tine_now() - began;
        CHECK(took >= 50 * TINE_US);
        if (took < quickest) quickest = took;
    }
    CHECK(quickest < TINE_MS);
}

TEST(short_sleeps_are_never_early_nor_rounded_to_a_millisecond) { in_every_context(sleep_briefly); }

static int sleep_and_check(void *duration) {
    tine_time deadline = tine_in((intptr_t)duration);
    CHECK_EQUAL(tine_sleep((intptr_t)duration), 0);
    CHECK(tine_now() >= deadline);
    return 0;
}

TEST(crowd_of_timers_fires_or_is_cancelled) {
    uint64_t seed = 21;
    TINE_SCOPE(firing);
    TINE_SCOPE(cancelled);
    for (int i = 0; i < CROWD(5000); i++) {
        SPAWN(firing, sleep_and_check, as_pointer((intptr_t)random_below(&seed, 20 * TINE_MS)));
        SPAWN(cancelled, sleep_for_ever, NULL);
    }
    FINISH(firing);
    tine_scope_cancel(cancelled);
}

static void tick(void) {
    tine_ticker ticker = tine_ticker_every(TINE_MS);
    tine_time first = ticker.next;
    int64_t ticks = 0;
    for (int i = 0; i < 12; i++) {
        if (i == 5) busy_for_ns(3 * TINE_MS);
        int64_t fell = tine_ticker_wait(&ticker, TINE_FOREVER);
        CHECK(fell >= (i == 5 ? 3 : 1));
        ticks += fell;
        CHECK_EQUAL(ticker.next, first + ticks * TINE_MS);
        CHECK(tine_now() >= ticker.next - TINE_MS);
    }
}

TEST(ticker_does_not_drift_and_counts_the_ticks_that_were_missed) { in_every_context(tick); }

static int wait_for_distant_tick(tine_time deadline) {
    tine_ticker ticker = tine_ticker_every(TINE_FOREVER);
    return (int)tine_ticker_wait(&ticker, deadline);
}

TEST(ticker_honours_deadlines_and_cancellation) {
    check_waits(wait_for_distant_tick);
    CHECK_EQUAL(tine_ticker_wait(&(tine_ticker){0}, TINE_FOREVER), -EINVAL);
}

static int count_down(void *left) { return *(int *)left > 0 ? --*(int *)left == 0 : *(int *)left; }
static int poll_in_vain(tine_time deadline) {
    return tine_wait_until(count_down, &(int){0}, deadline);
}
static int is_set(void *event) { return tine_event_wait(event, TINE_NO_WAIT) == 0; }
static int poll_event(void *event) { return tine_wait_until(is_set, event, TINE_FOREVER); }
static int set_later(void *event) { return tine_sleep(TINE_MS), tine_event_set(event), 0; }

TEST(wait_until_returns_its_tests_result_and_holds_no_worker) {
    check_waits(poll_in_vain);
    CHECK_EQUAL(tine_wait_until(count_down, &(int){50}, TINE_FOREVER), 1);
    CHECK_EQUAL(tine_wait_until(count_down, &(int){-EIO}, TINE_NO_WAIT), -EIO);
    CHECK_EQUAL(tine_wait_until(NULL, NULL, TINE_FOREVER), -EINVAL);
    tine_event event = {0};
    TINE_SCOPE(scope);
    for (unsigned i = 0; i < 2 * tine_workers(); i++) SPAWN(scope, poll_event, &event);
    SPAWN(scope, set_later, &event);
    FINISH(scope);
}
