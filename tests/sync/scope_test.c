#include "support/coroutines.h"

static atomic_int calls;

static int count_call(void *unused) {
    (void)unused;
    tine_yield();
    calls++;
    return 0;
}

static void spawn_and_leave(void) {
    calls = 0;
    {
        TINE_SCOPE(scope);
        for (int i = 0; i < 300; i++) SPAWN(scope, count_call, NULL);
    }
    CHECK_EQUAL(calls, 300);
}

TEST(leaving_a_scope_waits_for_its_coroutines) { in_every_context(spawn_and_leave); }

static void fail_among_sleepers(void) {
    TINE_SCOPE(scope);
    for (int i = 0; i < 20; i++) SPAWN(scope, sleep_for_ever, NULL);
    SPAWN(scope, return_argument, as_pointer(7));
    SPAWN(scope, return_argument, as_pointer(-EIO));
    CHECK_EQUAL(tine_scope_wait(scope, TINE_FOREVER), -EIO);
    CHECK(tine_scope_is_cancelled(scope) && !tine_cancelled());
    CHECK_EQUAL(tine_sleep(1), 0);
}

TEST(first_failure_cancels_the_siblings_but_not_the_opener) {
    in_every_context(fail_among_sleepers);
}

TEST(scope_that_keeps_going_reports_each_failure_after_the_last_was_collected) {
    tine_event go = {0};
    TINE_SCOPE(scope, .keep_going = true);
    SPAWN(scope, wait_for_event, &go);
    SPAWN(scope, return_argument, as_pointer(-EIO));
    CHECK_EQUAL(tine_scope_wait(scope, tine_in(5 * TINE_MS)), -EINPROGRESS);
    CHECK_EQUAL(tine_scope_wait(scope, TINE_NO_WAIT), -EINPROGRESS);
    tine_event_set(&go);
    CHECK_EQUAL(tine_scope_wait(scope, TINE_FOREVER), -EIO);
    CHECK(!tine_scope_is_cancelled(scope));
    SPAWN(scope, return_argument, as_pointer(-ENOENT));
    CHECK_EQUAL(tine_scope_wait(scope, TINE_FOREVER), -ENOENT);
    SPAWN(scope, count_call, NULL);
    FINISH(scope);
}

TEST(ecanceled_is_a_failure_only_from_a_coroutine_that_was_not_cancelled) {
    TINE_SCOPE(scope);
    SPAWN(scope, return_argument, as_pointer(-ECANCELED));
    CHECK_EQUAL(tine_scope_wait(scope, TINE_FOREVER), -ECANCELED);
}

TEST(coroutine_runs_even_if_its_scope_is_cancelled) {
    TINE_SCOPE(scope);
    tine_scope_cancel(scope);
    SPAWN(scope, count_call, NULL);
    SPAWN(scope, sleep_for_ever, NULL);
    FINISH(scope);
    CHECK_EQUAL(calls, 1);
}

static int fail_uncollected(void *unused) {
    TINE_SCOPE(inner, .name = "in\nner");
    SPAWN(inner, return_argument, as_pointer(-EIO));
    return unused != NULL;
}

static void fail_in_bodies(size_t lo, size_t hi, void *unused) {
    if (lo <= 50 && hi > 50) fail_uncollected(unused);
    usleep(100);
}

TEST(failure_that_nobody_collected_passes_to_the_enclosing_scope) {
    for (int way = 0; way < 3; way++) {
        TINE_SCOPE(outer);
        if (way == 0) fail_uncollected(NULL);
        if (way == 1) SPAWN(outer, fail_uncollected, NULL);
        if (way == 2) tine_for(0, 64, fail_in_bodies, NULL);
        CHECK_EQUAL(tine_scope_wait(outer, TINE_FOREVER), -EIO);
    }
}

static void fail_at_the_top(void) { fail_uncollected(NULL); }

TEST(failure_with_no_enclosing_scope_is_one_line_on_stderr) {
    struct child child = run_in_child(fail_at_the_top);
    CHECK_EQUAL(child.status, 0);
    CHECK(strstr(child.errors, "in?ner") && strstr(child.errors, "Input/output error"));
    CHECK(strchr(child.errors, '\n')[1] == '\0');
}

static tine_event deepest_is_reached;

static int nest(void *depth) {
    if (!depth) {
        tine_event_set(&deepest_is_reached);
        CHECK_EQUAL(tine_sleep(TINE_FOREVER), -ECANCELED);
        return 0;
    }
    TINE_SCOPE(scope, .stack_size = 64 << 10);
    SPAWN(scope, nest, as_pointer((intptr_t)depth - 1));
    if ((intptr_t)depth % 100 == 0) SPAWN(scope, sleep_for_ever, NULL);
    return tine_scope_wait(scope, TINE_FOREVER);
}

static void cancel_deep_nest(void) {
    TINE_SCOPE(scope);
    SPAWN(scope, nest, as_pointer(CROWD(20000)));
    CHECK_EQUAL(tine_event_wait(&deepest_is_reached, TINE_FOREVER), 0);
    tine_scope_cancel(scope);
    FINISH(scope);
}

TEST(cancellation_passes_down_20000_nested_scopes) { in_coroutine(cancel_deep_nest); }

TEST(scope_opened_inside_a_cancelled_one_is_cancelled) {
    TINE_SCOPE(outer);
    TINE_SCOPE(before);
    tine_scope_cancel(outer);
    TINE_SCOPE(after);
    CHECK(tine_scope_is_cancelled(before) && tine_scope_is_cancelled(after));
}

static int sleep_in_nested_scope(void *unused) {
    TINE_SCOPE(inner, .deadline = tine_in(3600 * TINE_SEC));
    SPAWN(inner, sleep_for_ever, unused);
    return tine_scope_wait(inner, TINE_FOREVER);
}

static int compute_until_cancelled(void *unused) {
    while (!tine_cancelled()) continue;
    return unused != NULL;
}

TEST(deadline_cancels_a_scope_and_fails_it_with_etimedout) {
    int (*const members[])(void *) = {sleep_for_ever, sleep_in_nested_scope,
                                      compute_until_cancelled};
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        tine_time deadline = tine_in(2 * TINE_MS);
        TINE_SCOPE(scope, .deadline = deadline);
        SPAWN(scope, members[i], NULL);
        CHECK_EQUAL(tine_scope_wait(scope, TINE_FOREVER), -ETIMEDOUT);
        CHECK(tine_now() >= deadline);
    }
    {
        TINE_SCOPE(expired, .deadline = TINE_NO_WAIT);
        SPAWN(expired, sleep_for_ever, NULL);
        CHECK_EQUAL(tine_scope_wait(expired, TINE_FOREVER), -ETIMEDOUT);
    }
    TINE_SCOPE(in_time, .deadline = tine_in(3600 * TINE_SEC));
    SPAWN(in_time, count_call, NULL);
    FINISH(in_time);
}

TEST(deadline_is_reported_by_each_scope_that_set_it_and_after_a_collected_failure) {
    tine_time deadline = tine_in(20 * TINE_MS);
    TINE_SCOPE(outer, .keep_going = true, .deadline = deadline);
    SPAWN(outer, return_argument, as_pointer(-EIO));
    CHECK_EQUAL(tine_scope_wait(outer, TINE_FOREVER), -EIO);
    {
        TINE_SCOPE(inner, .deadline = deadline);
        SPAWN(inner, sleep_for_ever, NULL);
        CHECK_EQUAL(tine_scope_wait(inner, TINE_FOREVER), -ETIMEDOUT);
    }
    CHECK_EQUAL(tine_scope_wait(outer, TINE_FOREVER), -ETIMEDOUT);
}

static int sleep_briefly(void *unused) {
    CHECK_EQUAL(tine_sleep(TINE_MS), 0);
    return unused != NULL;
}

static void sleep_in_bodies(size_t lo, size_t hi, void *unused) {
    CHECK(lo < hi);
    sleep_briefly(unused);
}

static int clean_up_behind_a_shield(void *unused) {
    {
        TINE_SHIELD;
        sleep_briefly(unused); /* the cancellation comes about now */
    }
    CHECK_EQUAL(tine_sleep(TINE_FOREVER), -ECANCELED);
    {
        TINE_SHIELD;
        CHECK(!tine_cancelled());
        tine_for(0, 4, sleep_in_bodies, unused);
        TINE_SCOPE(inner);
        SPAWN(inner, sleep_briefly, unused);
    }
    CHECK_EQUAL(tine_yield(), -ECANCELED);
    return 0;
}

TEST(shield_hides_cancellation_from_waits_tasks_and_scopes_until_it_ends) {
    TINE_SCOPE(scope);
    SPAWN(scope, clean_up_behind_a_shield, NULL);
    tine_sleep(TINE_MS / 2);
    tine_scope_cancel(scope);
    FINISH(scope);
}

TINE_TASK(long, search_for_ever, int);
static long search_for_ever(int depth) {
    if (tine_cancelled() || depth == 60) return 1;
    TINE_FORK(left, search_for_ever, depth + 1);
    return search_for_ever(depth + 1) + TINE_JOIN(left);
}

static int start_search(void *unused) {
    calls++;
    return search_for_ever(0) > 0 && unused;
}

TEST(fork_tree_sees_that_its_coroutine_is_cancelled) {
    TINE_SCOPE(scope);
    SPAWN(scope, start_search, NULL);
    SLEEP_UNTIL(calls);
    tine_sleep(2 * TINE_MS);
    tine_scope_cancel(scope);
    FINISH(scope);
}

TINE_TASK(int, use_own_scope, int);
static int use_own_scope(int number) {
    TINE_SCOPE(scope);
    SPAWN(scope, count_call, NULL);
    return number;
}

static void fork_out_of_scopes(void) {
    int results[20];
    calls = 0;
    TINE_GROUP(group);
    for (int i = 0; i < 20; i++) {
        TINE_SCOPE(outer);
        TINE_SCOPE(inner);
        TINE_FORK_INTO(group, &results[i], use_own_scope, i);
    }
    TINE_JOIN_ALL(group);
    for (int i = 0; i < 20; i++) CHECK_EQUAL(results[i], i);
    CHECK_EQUAL(calls, 20);
}

TEST(fork_may_be_joined_after_the_scope_that_it_was_made_in) {
    in_every_context(fork_out_of_scopes);
}

static tine_scope *service;

static int wait_for_service(tine_time deadline) {
    int result = tine_scope_wait(service, deadline);
    return result == -EINPROGRESS ? -ETIMEDOUT : result;
}

static int start_service(void *unused) {
    CHECK_EQUAL(tine_scope_new(NULL, &service), 0);
    return tine_spawn(service, sleep_for_ever, unused);
}

TEST(scope_on_the_heap_outlives_its_maker_and_holds_its_pool) {
    tine_pool *pool = new_pool((tine_pool_options){.workers = 2});
    CHECK_EQUAL(tine_pool_run(pool, start_service, NULL), 0);
    check_waits(wait_for_service);
    CHECK_EQUAL(tine_pool_free(pool), -EBUSY);
    tine_scope_cancel(service);
    tine_scope_free(service);
    tine_scope_free(NULL);
    CHECK_EQUAL(tine_pool_free(pool), 0);
}

static int wait_for_scope(void *scope) { return tine_scope_wait(scope, TINE_FOREVER); }

TEST(coroutine_may_wait_for_a_scope_that_its_own_is_nested_in) {
    TINE_SCOPE(workers);
    SPAWN(workers, sleep_briefly, NULL);
    TINE_SCOPE(watchers);
    SPAWN(watchers, wait_for_scope, workers);
    FINISH(watchers);
}

static void open_with_a_tiny_stack(void) { TINE_SCOPE(scope, .stack_size = 100); }

static void close_out_of_order(void) {
    tine_scope_storage first, second;
    tine_scope *outer = tine_scope_open(&first, NULL);
    tine_scope_open(&second, NULL);
    tine_scope_close(outer);
}

TEST_ONCE(misuse_of_a_scope_is_refused) {
    check_aborts(open_with_a_tiny_stack, "stack_size");
    check_aborts(close_out_of_order, "innermost");
    tine_scope *on_heap;
    CHECK_EQUAL(tine_scope_new(&(tine_scope_options){.stack_size = SIZE_MAX}, &on_heap), -EINVAL);
    CHECK_EQUAL(tine_scope_new(&(tine_scope_options){.reserved[3] = 1}, &on_heap), -EINVAL);
    TINE_SCOPE(scope);
    CHECK_EQUAL(tine_spawn(scope, NULL, NULL), -EINVAL);
    CHECK_EQUAL(tine_spawn(NULL, count_call, NULL), -EINVAL);
    SPAWN(scope, wait_for_scope, scope);
    CHECK_EQUAL(tine_scope_wait(scope, TINE_FOREVER), -EINVAL);
}
