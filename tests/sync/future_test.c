#include <malloc.h>

#include "support/coroutines.h"

static atomic_int drops;

static void count_drop(void *value) { drops += value != NULL; }

static tine_future *new_promise(void) { return tine_promise(sizeof(int), count_drop); }
static void complete(tine_future *f, int value) { CHECK_EQUAL(tine_future_complete(f, &value), 0); }

/* Frees the future, and returns its value or its error. */
static int outcome(tine_future *future) {
    int value[2] = {0}, error = tine_future_await(future, value, TINE_FOREVER);
    tine_future_free(future);
    return error ? error : value[0];
}

static tine_future *shared;

static int await_shared(tine_time deadline) { return tine_future_await(shared, NULL, deadline); }

TEST(await_honours_deadlines_and_cancellation) {
    shared = new_promise();
    check_waits(await_shared);
    tine_future_free(shared);
    CHECK_EQUAL(drops, 0);
}

struct large {
    char bytes[10001];
};

static int expect_large(void *unused) {
    struct large value;
    CHECK_EQUAL(tine_future_await(shared, &value, TINE_FOREVER), 0);
    CHECK(value.bytes[0] == value.bytes[10000] && value.bytes[0] > 0);
    return unused != NULL;
}

static atomic_int wins;

static void *race_to_complete(void *number) {
    struct large value;
    memset(&value, (int)(intptr_t)number, sizeof value);
    int result = tine_future_complete(shared, &value);
    CHECK(result == 0 || result == -EALREADY);
    wins += result == 0;
    return NULL;
}

TEST(first_completion_wins_and_reaches_every_waiter) {
    for (int round = 1; round <= 50; round++) {
        shared = tine_promise(sizeof(struct large), count_drop);
        {
            TINE_SCOPE(scope);
            for (int i = 0; i < 10; i++) SPAWN(scope, expect_large, NULL);
            pthread_t thread = start_thread(race_to_complete, as_pointer(1), 0);
            busy_for_ns((uint64_t)round * 2000);
            race_to_complete(as_pointer(2));
            pthread_join(thread, NULL);
        }
        CHECK_EQUAL(tine_future_cancel(shared), -EALREADY);
        tine_future_free(shared);
        CHECK(wins == round && drops == round);
    }
}

static void add_value(const void *value, void *sum) { *(int *)sum += *(const int *)value; }
static void add_error(int error, void *sum) { *(int *)sum += error; }

TEST_ONCE(listener_runs_once_whether_it_comes_before_or_after) {
    int sum = 0;
    tine_future *good = new_promise(), *abandoned = new_promise();
    CHECK_EQUAL(tine_future_listen(good, add_value, add_error, &sum), 0);
    CHECK_EQUAL(tine_future_listen(good, NULL, add_error, &sum), 0);
    CHECK(!tine_future_is_done(good));
    complete(good, 100);
    CHECK_EQUAL(tine_future_listen(good, add_value, NULL, &sum), 0);
    CHECK(sum == 200 && tine_future_is_done(good));
    CHECK_EQUAL(tine_future_listen(abandoned, add_value, add_error, &sum), 0);
    tine_future_free(tine_future_retain(abandoned));
    CHECK_EQUAL(sum, 200);
    tine_future_free(abandoned);
    CHECK_EQUAL(sum, 200 - EPIPE);
    tine_future_free(good);
}

static int increment(void *out, const void *value, void *error) {
    *(int *)out = *(const int *)value + 1;
    return (int)(intptr_t)error;
}

static int subtract(void *out, const void *first, const void *second, void *unused) {
    *(int *)out = *(const int *)first - *(const int *)second;
    return unused != NULL;
}

static int negate(void *out, int error, void *unused) {
    *(int *)out = -error;
    return unused != NULL;
}

static tine_future *then(tine_future *future, int error) {
    return tine_future_then(future, sizeof(int), count_drop, increment, as_pointer(error));
}

/* Each input succeeds or fails, in either order, before or after the derived ones are made. */
TEST_ONCE(derived_futures_agree_with_their_definitions_in_every_order) {
    for (int variant = 0; variant < 24; variant++) {
        int results[] = {variant & 1 ? -EIO : 10, variant & 2 ? -ENOENT : 3};
        int first = variant >> 2 & 1, made_at = variant >> 3;
        tine_future *in[] = {new_promise(), new_promise()}, *out[6] = {0};
        drops = 0;
        for (int step = 0; step < 3; step++) {
            if (step == made_at) {
                out[0] = then(in[0], 0);
                out[1] = then(in[0], -EDOM);
                out[2] = tine_future_recover(in[0], negate, NULL);
                out[3] = tine_future_combine(in[0], in[1], sizeof(int), NULL, subtract, NULL);
                out[4] = tine_future_all(in, 2);
                out[5] = tine_future_any(in, 2);
            }
            int next = first ^ step;
            if (step < 2 && results[next] < 0) CHECK(!tine_future_fail(in[next], results[next]));
            if (step < 2 && results[next] > 0) complete(in[next], results[next]);
        }
        tine_future_free(in[0]);
        tine_future_free(in[1]);
        if (made_at == 2) first = 0;
        int early = results[first], late = results[!first];
        int error = early < 0 ? early : late < 0 ? late : 0;
        CHECK_EQUAL(outcome(out[0]), results[0] < 0 ? -EIO : 11);
        CHECK_EQUAL(outcome(out[1]), results[0] < 0 ? -EIO : -EDOM);
        CHECK_EQUAL(outcome(out[2]), abs(results[0]));
        CHECK_EQUAL(outcome(out[3]), error ? error : 7);
        CHECK_EQUAL(outcome(out[4]), error);
        CHECK_EQUAL(outcome(out[5]), early > 0 ? first : late > 0 ? !first : late);
        CHECK_EQUAL(drops, (results[0] > 0 ? 2 : 1) + (results[1] > 0));
    }
}

static void pass_on(const void *value, void *next) {
    complete(next, *(const int *)value + 1);
    tine_future_free(next);
}

static tine_future *link_by_hand(tine_future *future) {
    tine_future *next = new_promise();
    CHECK_EQUAL(tine_future_listen(future, pass_on, NULL, tine_future_retain(next)), 0);
    return next;
}

static void run_long_chains(void) {
    enum { LENGTH = 100000 };
    for (int kind = 0; kind < 4; kind++) {
        tine_future *head = new_promise(), *tail = tine_future_retain(head);
        for (int i = 0; i < LENGTH; i++) {
            tine_future *next = kind == 0   ? link_by_hand(tail)
                                : kind == 1 ? tine_future_recover(tail, negate, NULL)
                                            : then(tail, 0);
            tine_future_free(tail);
            tail = next;
        }
        if (kind < 3) complete(head, 0);
        tine_future_free(head);
        CHECK_EQUAL(outcome(tail), kind == 1 ? 0 : kind == 3 ? -EPIPE : LENGTH);
    }
}

TEST_ONCE(chains_100000_long_fit_a_coroutines_stack) { in_coroutine(run_long_chains); }

static void free_next(void *value) {
    drops++;
    tine_future_free(*(tine_future **)value);
}

static void free_linked_values(void) {
    tine_future *head = NULL;
    for (int i = 0; i < 100000; i++) {
        tine_future *next = head;
        head = tine_promise(sizeof(void *), free_next);
        CHECK_EQUAL(tine_future_complete(head, &next), 0);
    }
    tine_future_free(head);
    CHECK_EQUAL(drops, 100000);
}

TEST_ONCE(chain_of_values_that_each_hold_the_next_future_is_freed) {
    in_coroutine(free_linked_values);
}

static void await_shared_in_listener(const void *value, void *result) {
    *(int *)result = outcome(shared) - *(const int *)value;
}

TEST_ONCE(listener_can_await_what_was_derived_from_its_future_before_it) {
    int result = 0;
    tine_future *head = new_promise(), *middle = then(head, 0);
    shared = then(middle, 0);
    CHECK_EQUAL(tine_future_listen(head, await_shared_in_listener, NULL, &result), 0);
    complete(head, 5);
    CHECK_EQUAL(result, 2);
    tine_future_free(head);
    tine_future_free(middle);
}

static void cancel_shared(int error, void *unused) {
    CHECK(error == -ECANCELED && !unused && tine_future_cancel(shared) == 0);
}

TEST_ONCE(function_of_a_cancelled_future_is_not_called) {
    shared = new_promise();
    tine_future *derived = tine_future_recover(shared, negate, NULL);
    CHECK_EQUAL(tine_future_listen(derived, NULL, cancel_shared, NULL), 0);
    CHECK_EQUAL(tine_future_cancel(derived), 0);
    CHECK_EQUAL(drops, 0);
    tine_future_free(derived);
    tine_future_free(shared);
}

static size_t heap_in_use(void) { return mallinfo2().uordblks; }

TEST_ONCE(pending_future_does_not_keep_the_derived_ones_that_were_decided) {
    tine_future *shutdown = new_promise();
    size_t before = heap_in_use();
    for (int i = 0; i < 20000; i++) {
        tine_future *both[] = {shutdown, new_promise()}, *either = tine_future_any(both, 2);
        if (i % 2) complete(both[1], 1);
        tine_future_cancel(either);
        tine_future_free(both[1]);
        CHECK_EQUAL(outcome(either), i % 2 ? 1 : -ECANCELED);
    }
    CHECK(heap_in_use() < before + 100000);
    tine_future_free(shutdown);
}

static int slowly(void *out, void *number) {
    *(int *)out = (int)(intptr_t)number;
    int error = tine_sleep((intptr_t)number % 7 * 20 * TINE_US);
    return error ? error : *(int *)out;
}

static tine_future *async(tine_scope *scope, int (*fn)(void *, void *), intptr_t number) {
    return tine_async(scope, sizeof(int), count_drop, fn, as_pointer(number));
}

static void gather(void) {
    tine_future *calls[200];
    TINE_SCOPE(scope);
    for (size_t i = 0; i < COUNT_OF(calls); i++) calls[i] = async(scope, slowly, (intptr_t)i);
    int first = outcome(tine_future_any(calls, COUNT_OF(calls)));
    CHECK(first >= 0 && tine_future_is_done(calls[first]));
    CHECK_EQUAL(outcome(tine_future_all(calls, COUNT_OF(calls))), 0);
    for (size_t i = 0; i < COUNT_OF(calls); i++) CHECK_EQUAL(outcome(calls[i]), i);
    CHECK_EQUAL(outcome(async(scope, slowly, -EIO)), -EIO);
    FINISH(scope);
}

TEST(async_calls_give_their_values_and_errors_and_leave_the_scope_alone) {
    in_every_context(gather);
    CHECK_EQUAL(drops, 5 * 200);
}

static int succeed_once_cancelled(void *out, void *number) {
    TINE_SCOPE(nested);
    SPAWN(nested, sleep_for_ever, NULL);
    CHECK_EQUAL(tine_sleep(TINE_FOREVER), -ECANCELED);
    *(int *)out = (int)(intptr_t)number;
    return 0;
}

TEST(cancelling_a_future_cancels_only_its_call_and_the_late_value_is_dropped) {
    for (int round = 1; round <= 100; round++) {
        TINE_SCOPE(scope);
        tine_future *call = async(scope, succeed_once_cancelled, 1);
        busy_for_ns((uint64_t)round * 1000);
        CHECK_EQUAL(tine_future_cancel(call), 0);
        CHECK_EQUAL(outcome(call), -ECANCELED);
        FINISH(scope);
        CHECK(drops == round && !tine_scope_is_cancelled(scope));
    }
}

TEST(timeout_gives_the_outcome_or_etimedout_and_the_late_value_is_dropped_once) {
    tine_future *late = new_promise();
    {
        TINE_SCOPE(scope);
        CHECK_EQUAL(outcome(tine_future_timeout(scope, late, tine_in(TINE_MS))), -ETIMEDOUT);
        tine_future *in_time = tine_future_timeout(scope, late, TINE_FOREVER);
        complete(late, 5);
        tine_future_free(late);
        CHECK_EQUAL(outcome(in_time), 5);
    }
    CHECK_EQUAL(drops, 1);
}

static int fail_in_nested_scope(void *out, void *error) {
    TINE_SCOPE(nested);
    *(int *)out = 1;
    return tine_spawn(nested, return_argument, error);
}

TEST(failure_of_a_scope_inside_a_call_fails_its_future) {
    TINE_SCOPE(scope);
    CHECK_EQUAL(outcome(async(scope, fail_in_nested_scope, -EIO)), -EIO);
    FINISH(scope);
    CHECK_EQUAL(drops, 1);
}

static tine_event may_fail;
static bool cancels_the_heir;

static int fail_when_told(void *out, void *error) {
    return wait_for_event(&may_fail) + return_argument(error) + !out;
}

static void ignore_a_failure(void) {
    TINE_SCOPE(scope);
    tine_future *call = async(scope, fail_when_told, -EIO), *heir = then(call, 0);
    if (cancels_the_heir) tine_future_cancel(heir);
    tine_event_set(&may_fail);
    tine_future_free(heir);
    tine_future_free(call);
    CHECK_EQUAL(outcome(async(scope, slowly, -ENOENT)), -ENOENT);
}

TEST(failed_call_that_nobody_looked_at_is_one_line_on_stderr) {
    for (int i = 0; i < 2; i++, cancels_the_heir = true) {
        struct child child = run_in_child(ignore_a_failure);
        CHECK(child.status == 0 && strstr(child.errors, "Input/output error"));
        CHECK(strchr(child.errors, '\n')[1] == '\0');
    }
}

static tine_future *links[CROWD(300) + 1];

static int wait_then_set_next(void *link) {
    tine_future **own = link;
    int value;
    CHECK_EQUAL(tine_future_await(own[0], &value, TINE_FOREVER), 0);
    complete(own[1], value + 1);
    return 0;
}

TEST(relay_of_futures_finishes_in_any_start_order) {
    enum { LENGTH = COUNT_OF(links) - 1 };
    static const size_t strides[] = {1, LENGTH - 1, 7, 133};
    for (size_t round = 0; round < COUNT_OF(strides); round++) {
        for (size_t i = 0; i <= LENGTH; i++) links[i] = new_promise();
        TINE_SCOPE(scope);
        for (size_t i = 0; i < LENGTH; i++)
            SPAWN(scope, wait_then_set_next, &links[i * strides[round] % LENGTH]);
        complete(links[0], 0);
        FINISH(scope);
        for (size_t i = 0; i <= LENGTH; i++) CHECK_EQUAL(outcome(links[i]), i);
    }
}

TEST_ONCE(null_is_a_future_that_failed_with_enomem_and_misuse_is_einval) {
    tine_future *pending = new_promise(), *pair[] = {pending, NULL}, *derived = then(pending, 0);
    CHECK_EQUAL(outcome(tine_promise(SIZE_MAX, NULL)), -ENOMEM);
    CHECK_EQUAL(outcome(then(NULL, 0)), -ENOMEM);
    CHECK_EQUAL(outcome(tine_future_all(pair, 2)), -ENOMEM);
    CHECK_EQUAL(outcome(tine_future_all(NULL, 0)), 0);
    CHECK_EQUAL(outcome(tine_future_any(NULL, 0)), -EINVAL);
    CHECK_EQUAL(outcome(async(NULL, slowly, 1)), -EINVAL);
    CHECK_EQUAL(tine_future_complete(derived, &(int){1}), -EINVAL);
    CHECK_EQUAL(tine_future_complete(pending, NULL), -EINVAL);
    CHECK_EQUAL(tine_future_fail(pending, 0), -EINVAL);
    tine_future_free(derived);
    tine_future_free(pending);
}
