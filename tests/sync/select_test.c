#include "support/coroutines.h"

static tine_chan *chans[4];

static void make_chans(size_t capacity) {
    for (size_t i = 0; i < COUNT_OF(chans); i++) {
        tine_chan_free(chans[i]);
        chans[i] = tine_chan_new(sizeof(int), capacity);
    }
}

static tine_future *promise;

static int select_nothing_ready(tine_time deadline) {
    int item = 0;
    tine_case cases[] = {tine_case_recv(chans[0], &item), tine_case_send(chans[0], &item),
                         tine_case_recv(chans[0], &item), tine_case_await(promise, &item),
                         tine_case_recv(NULL, &item),     {{0}, 0}};
    return tine_select(cases, COUNT_OF(cases), deadline);
}

static int select_no_cases(tine_time deadline) { return tine_select(NULL, 0, deadline); }

TEST(select_honours_deadlines_and_cancellation_and_does_not_meet_itself) {
    make_chans(0);
    promise = tine_promise(sizeof(int), NULL);
    check_waits(select_nothing_ready);
    check_waits(select_no_cases);
    make_chans(0);
}

TEST_ONCE(select_chooses_evenly_among_the_cases_that_are_ready) {
    enum { TRIALS = 30000 };
    make_chans(1);
    tine_chan_close(chans[0]);
    tine_chan_fail(chans[3], -EIO);
    promise = tine_promise(sizeof(int), NULL);
    CHECK_EQUAL(tine_future_complete(promise, &(int){42}), 0);
    int item = 0, chosen[5] = {0};
    tine_case cases[] = {tine_case_recv(chans[0], NULL), tine_case_recv(chans[1], NULL),
                         tine_case_recv(chans[2], NULL), tine_case_send(chans[3], &item),
                         tine_case_await(promise, &item)};
    for (int i = 0; i < TRIALS; i++) chosen[tine_select(cases, COUNT_OF(cases), TINE_NO_WAIT)]++;
    CHECK(cases[0].result == -EPIPE && cases[3].result == -EIO && cases[4].result == 0);
    CHECK(item == 42 && !chosen[1] && !chosen[2]);
    /* Twelve standard deviations. */
    CHECK(abs(chosen[0] - TRIALS / 3) < 1000 && abs(chosen[3] - TRIALS / 3) < 1000);
}

static int trade_on_one_channel(void *own) {
    for (int i = 0; i < ROUNDS(5000); i++) {
        int got = -1;
        tine_case cases[] = {tine_case_send(chans[0], own), tine_case_recv(chans[0], &got),
                             tine_case_recv(chans[0], &got)};
        int index = tine_select(cases, COUNT_OF(cases), TINE_FOREVER);
        CHECK(index >= 0 && cases[index].result == 0);
        CHECK_EQUAL(got, index == 0 ? -1 : !*(int *)own);
    }
    return 0;
}

TEST(two_selects_that_name_one_channel_several_times_pair_up) {
    make_chans(0);
    int own[] = {0, 1};
    TINE_SCOPE(scope);
    SPAWN(scope, trade_on_one_channel, &own[0]);
    SPAWN(scope, trade_on_one_channel, &own[1]);
}

static int poll_both(void *unused) {
    tine_case cases[] = {tine_case_recv(chans[0], NULL), tine_case_recv(chans[1], NULL)};
    CHECK(tine_select(cases, 2, TINE_NO_WAIT) >= 0);
    return unused != NULL;
}

TEST(select_without_waiting_finds_a_case_if_one_was_ready_at_every_moment) {
    for (int round = 0; round < ROUNDS(5000); round++) {
        make_chans(1);
        CHECK_EQUAL(tine_chan_send(chans[0], &round, TINE_NO_WAIT), 0);
        TINE_SCOPE(scope);
        SPAWN(scope, poll_both, NULL);
        busy_for_ns((uint64_t)round % 50 * 40);
        CHECK_EQUAL(tine_chan_send(chans[1], &round, TINE_NO_WAIT), 0);
        tine_chan_recv(chans[0], NULL, TINE_NO_WAIT);
    }
}

enum { EACH = ROUNDS(3000) };
static atomic_long balance;

/* Moves EACH items on every channel, and names them in an order of its own. */
static int move_on_all(void *number) {
    bool sends = (intptr_t)number % 2;
    int item, left[4] = {EACH, EACH, EACH, EACH};
    tine_case cases[4];
    for (intptr_t i = 0; i < 4; i++) {
        tine_chan *chan = chans[(i + (intptr_t)number) % 4];
        cases[i] = sends ? tine_case_send(chan, &item) : tine_case_recv(chan, &item);
    }
    for (int step = 0; step < 4 * EACH; step++) {
        item = step;
        int index = tine_select(cases, 4, TINE_FOREVER);
        CHECK(index >= 0 && cases[index].result == 0);
        balance += sends ? item : -item;
        if (--left[index] == 0) cases[index] = (tine_case){0};
    }
    return 0;
}

TEST(selects_over_the_same_channels_in_different_orders_conserve_items) {
    for (size_t capacity = 0; capacity < 3; capacity++) {
        make_chans(capacity);
        TINE_SCOPE(scope, .migrate = capacity == 1);
        for (int i = 1; i < 6; i++) SPAWN(scope, move_on_all, as_pointer(i));
        move_on_all(NULL);
        FINISH(scope);
        CHECK_EQUAL(balance, 0);
    }
}

static int fail_when_awaited(void *unused) {
    await_waiters(promise, 1);
    return tine_future_fail(promise, -EIO) + (unused != NULL);
}

TEST(select_of_the_most_cases_is_woken_by_a_future) {
    static tine_case cases[TINE_MAX_CASES + 1];
    make_chans(0);
    promise = tine_promise(0, NULL);
    for (int i = 0; i < TINE_MAX_CASES; i++) cases[i] = tine_case_recv(chans[i % 4], NULL);
    cases[TINE_MAX_CASES - 1] = tine_case_await(promise, NULL);
    TINE_SCOPE(scope);
    SPAWN(scope, fail_when_awaited, NULL);
    CHECK_EQUAL(tine_select(cases, TINE_MAX_CASES + 1, TINE_FOREVER), -EINVAL);
    CHECK_EQUAL(tine_select(cases, TINE_MAX_CASES, TINE_FOREVER), TINE_MAX_CASES - 1);
    CHECK_EQUAL(cases[TINE_MAX_CASES - 1].result, -EIO);
    make_chans(0);
}
