#include <fenv.h>

#include "support/flow.h"
#include "support/system.h"

static tine_executor *executor;
static tine_event gate;
static atomic_int runs, discards, last_why;
static char trail[64];

static int wait_at_gate(void *out, void *unused) {
    (void)out, (void)unused;
    runs++;
    return tine_event_wait(&gate, ALWAYS);
}

static int give_number(void *out, void *number) {
    runs++;
    if (out) *(int *)out = (int)(intptr_t)number;
    return (intptr_t)number < 0 ? (int)(intptr_t)number : 0;
}

static int add_to_trail(void *out, void *letter) {
    (void)out;
    trail[strlen(trail)] = (char)(intptr_t)letter;
    return 0;
}

static void note_discard(void *arg, int why) {
    (void)arg;
    last_why = why;
    discards++;
}

static int offer(int (*run)(void *, void *), intptr_t arg, tine_future **future,
                 tine_time deadline) {
    tine_job job = {run, as_pointer(arg), future ? sizeof(int) : 0, .discard = note_discard};
    return tine_executor_submit(executor, &job, future, deadline);
}

static tine_future *submit(int (*run)(void *, void *), intptr_t arg) {
    tine_future *future = NULL;
    OK(offer(run, arg, &future, ALWAYS));
    return future;
}

static int error_of(tine_future *future) {
    int error = tine_future_await(future, NULL, ALWAYS);
    tine_future_free(future);
    return error;
}

static int value_of(tine_future *future) {
    int value = 0;
    OK(tine_future_await(future, &value, ALWAYS));
    tine_future_free(future);
    return value;
}

static bool on_threads;

static void both_ways(void (*fn)(void)) {
    for (int way = 0; way < 2; way++) {
        on_threads = way;
        gate = (tine_event){0};
        runs = discards = 0;
        memset(trail, 0, sizeof trail);
        fn();
    }
}

/* One job runs and waits at the gate, and `a` and `b` are queued. */
static void fill(tine_executor_options options) {
    options.limit = 1;
    options.capacity = 2;
    options.on_threads = on_threads;
    executor = new_executor(options);
    OK(offer(wait_at_gate, 0, NULL, TINE_NO_WAIT));
    OK(offer(add_to_trail, 'a', NULL, TINE_NO_WAIT));
    OK(offer(add_to_trail, 'b', NULL, TINE_NO_WAIT));
}

static void open_and_expect(const char *wanted) {
    tine_event_set(&gate);
    tine_executor_free(executor);
    CHECK(strcmp(trail, wanted) == 0);
}

static void give_values_and_errors(void) {
    executor = new_executor((tine_executor_options){.on_threads = on_threads});
    CHECK_EQUAL(value_of(submit(give_number, 7)), 7);
    CHECK_EQUAL(error_of(submit(give_number, -EIO)), -EIO);
    CHECK_EQUAL(tine_executor_count(executor).completed, 2);
    tine_executor_free(executor);
}

static void give_values_both_ways(void) { both_ways(give_values_and_errors); }

TEST(job_gives_its_value_or_its_error) { in_every_context(give_values_both_ways); }

static struct gauge gauge;

static int crowd(void *out, void *limit) {
    (void)out;
    gauge_enter(&gauge);
    SLEEP_UNTIL(gauge.most >= (intptr_t)limit);
    tine_yield();
    gauge.now--;
    return 0;
}

static void reach_limit(void) {
    gauge.most = 0;
    executor =
        new_executor((tine_executor_options){.limit = 5, .capacity = 3, .on_threads = on_threads});
    for (int i = 0; i < 200; i++) OK(offer(crowd, 5, NULL, ALWAYS));
    OK(tine_executor_drain(executor, ALWAYS));
    tine_executor_counts counts = tine_executor_count(executor);
    CHECK(gauge.most == 5 && counts.completed == 200 && !counts.running && !counts.queued);
    tine_executor_free(executor);
}

TEST(running_jobs_reach_the_limit_and_never_pass_it) { both_ways(reach_limit); }

static int join_meeting(void *out, void *meeting) {
    meet(meeting);
    return out != NULL;
}

TEST(jobs_that_compute_use_every_worker) {
    executor = new_executor((tine_executor_options){0});
    for (int round = 0; round < 20; round++) {
        struct meeting meeting = {.expected = tine_workers()};
        for (int i = 0; i < 100; i++) OK(offer(give_number, 1, NULL, ALWAYS));
        for (unsigned i = 0; i < meeting.expected; i++)
            OK(offer(join_meeting, (intptr_t)&meeting, NULL, ALWAYS));
        OK(tine_executor_drain(executor, ALWAYS));
    }
    tine_executor_free(executor);
}

static int submit_late(tine_time deadline) { return offer(add_to_trail, 'x', NULL, deadline); }
static int drain(tine_time deadline) { return tine_executor_drain(executor, deadline); }
static int submit_c(void *wanted) {
    return offer(add_to_trail, 'c', NULL, ALWAYS) != (intptr_t)wanted ? -1 : 0;
}

static void wait_for_room(void) {
    fill((tine_executor_options){0});
    check_waits(submit_late);
    check_waits(drain);
    TINE_SCOPE(scope);
    SPAWN(scope, submit_c, NULL);
    await_waiters(executor, 1);
    tine_event_set(&gate);
    FINISH(scope);
    open_and_expect("abc");
    CHECK_EQUAL(discards, 0);
}

TEST(full_executor_waits_until_the_deadline) { both_ways(wait_for_room); }

static int forward(const tine_job *job, tine_future **future, tine_time deadline, void *other) {
    return other ? tine_executor_submit(other, job, future, deadline) : 0;
}

static void follow_policies(void) {
    tine_future *future = NULL;
    fill((tine_executor_options){.when_full = TINE_REJECT});
    CHECK_EQUAL(offer(add_to_trail, 'c', &future, ALWAYS), -EAGAIN);
    tine_executor_counts counts = tine_executor_count(executor);
    CHECK(!future && !discards && counts.rejected == 1 && counts.running == 1 &&
          counts.queued == 2);
    open_and_expect("ab");

    gate = (tine_event){0};
    fill((tine_executor_options){.when_full = TINE_DROP_NEWEST});
    CHECK_EQUAL(error_of(submit(add_to_trail, 'c')), -ENOBUFS);
    CHECK(discards == 1 && last_why == -ENOBUFS && tine_executor_count(executor).dropped == 1);
    open_and_expect("abab");

    gate = (tine_event){0};
    fill((tine_executor_options){.when_full = TINE_DROP_OLDEST});
    future = submit(add_to_trail, 'c');
    for (const char *letter = "de"; *letter; letter++)
        OK(offer(add_to_trail, *letter, NULL, ALWAYS));
    CHECK(error_of(future) == -ENOBUFS && discards == 4 &&
          tine_executor_count(executor).dropped == 3);
    open_and_expect("ababde");

    gate = (tine_event){0};
    fill((tine_executor_options){.when_full = TINE_RUN_IN_CALLER});
    future = submit(give_number, 9);
    CHECK(tine_future_is_done(future) && value_of(future) == 9);
    OK(offer(add_to_trail, 'c', NULL, ALWAYS));
    CHECK_EQUAL(tine_executor_count(executor).ran_in_caller, 2);
    open_and_expect("ababdecab");
}

static void follow_policies_both_ways(void) { both_ways(follow_policies); }

TEST(full_executor_rejects_drops_or_runs_in_the_caller_and_counts_it) {
    in_every_context(follow_policies_both_ways);
}

TEST(handler_of_a_full_executor_can_pass_the_job_on_or_keep_it) {
    tine_executor *other = new_executor((tine_executor_options){0});
    fill((tine_executor_options){.on_full = forward, .ctx = other});
    CHECK_EQUAL(value_of(submit(give_number, 4)), 4);
    OK(tine_executor_shutdown(other, ALWAYS));
    CHECK_EQUAL(offer(give_number, 4, NULL, ALWAYS), -EPIPE);
    open_and_expect("ab");
    tine_executor_free(other);

    gate = (tine_event){0};
    fill((tine_executor_options){.on_full = forward});
    CHECK_EQUAL(error_of(submit(give_number, 4)), -ENOBUFS);
    open_and_expect("abab");
    CHECK_EQUAL(discards, 0);
}

static void reuse_place(void) {
    executor = new_executor((tine_executor_options){
        .limit = 1, .no_queue = true, .when_full = TINE_REJECT, .on_threads = on_threads});
    for (int i = 0; i < ROUNDS(2000); i++) CHECK_EQUAL(value_of(submit(give_number, i)), i);
    OK(offer(wait_at_gate, 0, NULL, ALWAYS));
    CHECK_EQUAL(offer(give_number, 1, NULL, ALWAYS), -EAGAIN);
    open_and_expect("");
}

TEST(whoever_has_awaited_a_job_finds_its_place_free) { both_ways(reuse_place); }

static void cancel_jobs(void) {
    executor = new_executor((tine_executor_options){.limit = 1, .on_threads = on_threads});
    tine_future *running = submit(wait_at_gate, 0), *queued = submit(add_to_trail, 'a');
    tine_future *after = submit(wait_at_gate, 0);
    SLEEP_UNTIL(runs == 1);
    OK(tine_future_cancel(queued));
    CHECK(discards == 1 && last_why == -ECANCELED && tine_executor_count(executor).queued == 1);
    OK(tine_future_cancel(running));
    SLEEP_UNTIL(runs == 2);
    tine_event_set(&gate);
    CHECK(error_of(after) == 0 && error_of(running) == -ECANCELED &&
          error_of(queued) == -ECANCELED);
    open_and_expect("");
}

TEST(cancelling_a_future_stops_its_job_and_no_other) { both_ways(cancel_jobs); }

static void shut_down(void) {
    fill((tine_executor_options){0});
    TINE_SCOPE(scope);
    SPAWN(scope, submit_c, as_pointer(-EPIPE));
    await_waiters(executor, 1);
    SLEEP_UNTIL(runs == 1);
    tine_time deadline = tine_in(2 * TINE_MS);
    CHECK_EQUAL(tine_executor_shutdown(executor, deadline), 2);
    CHECK(tine_now() >= deadline && discards == 2 && last_why == -ESHUTDOWN);
    FINISH(scope);
    CHECK_EQUAL(offer(give_number, 1, NULL, ALWAYS), -EPIPE);
    OK(tine_executor_shutdown(executor, ALWAYS));
    open_and_expect("");

    fill((tine_executor_options){0});
    OK(tine_executor_shutdown(executor, ALWAYS));
    open_and_expect("ab");
}

TEST(shutdown_drains_and_then_cancels_and_says_what_did_not_run) { both_ways(shut_down); }

static atomic_int errors, destroyed;

static void count_destruction(void *value) { destroyed += value != NULL; }

static const tine_local key = {count_destruction};

static int wrap(const tine_job *job, void *out, void *ctx) {
    CHECK(!tine_local_get(&key) && strcmp(tine_name(), "mail") == 0 && !tine_cancelled());
    OK(tine_local_set(&key, ctx));
    OK(tine_set_name("renamed"));
    return job->run(out, job->arg);
}

static void add_error(int error, void *ctx) { errors += ctx == &errors ? error : 0; }

static int leave_a_failure(void *out, void *unused) {
    (void)out, (void)unused;
    TINE_SCOPE(scope);
    return tine_spawn(scope, return_argument, as_pointer(-EDOM));
}

static int give_rounding(void *out, void *unused) {
    *(int *)out = fegetround();
    return unused != NULL;
}

static void keep_jobs_apart(void) {
    errors = destroyed = 0;
    executor = new_executor((tine_executor_options){.name = "mail",
                                                    .limit = 1,
                                                    .on_threads = on_threads,
                                                    .around = wrap,
                                                    .on_error = add_error,
                                                    .ctx = &errors});
    OK(offer(wait_at_gate, 0, NULL, ALWAYS));
    OK(offer(leave_a_failure, 0, NULL, ALWAYS));
    OK(offer(give_number, -EIO, NULL, ALWAYS));
    fesetround(FE_UPWARD);
    tine_future *upward = submit(give_rounding, 0);
    fesetround(FE_TONEAREST);
    tine_future *nearest = submit(give_rounding, 0);
    open_and_expect("");
    CHECK(value_of(upward) == FE_UPWARD && value_of(nearest) == FE_TONEAREST);
    CHECK(errors == -EDOM - EIO && destroyed == 5);
}

TEST(hook_wraps_each_job_and_none_inherits_anything_from_the_last) { both_ways(keep_jobs_apart); }

static void fail_unseen(void) {
    executor = new_executor((tine_executor_options){.name = "mail"});
    OK(offer(give_number, -EIO, NULL, ALWAYS));
    tine_executor_free(executor);
}

TEST_ONCE(failure_without_a_future_or_a_handler_is_named_on_stderr) {
    CHECK(strstr(run_in_child(fail_unseen).errors, "a job of mail failed"));
}

static int block(void *out, void *unused) {
    (void)out, (void)unused;
    runs++;
    WAIT_UNTIL(discards);
    return 0;
}

TEST(threads_grow_to_the_limit_and_shrink_to_the_core) {
    executor = new_executor((tine_executor_options){
        .name = "db", .limit = 6, .on_threads = true, .core_threads = 2, .keep_alive = TINE_MS});
    CHECK_EQUAL(threads_named("db:").count, 0);
    for (int i = 0; i < 20; i++) OK(offer(block, 0, NULL, ALWAYS));
    WAIT_UNTIL(runs == 6);
    WAIT_UNTIL(threads_named("db:").count == 6);
    discards = 1;
    OK(tine_executor_drain(executor, ALWAYS));
    WAIT_UNTIL(threads_named("db:").count == 2);
    usleep(10000);
    CHECK_EQUAL(threads_named("db:").count, 2);
    tine_executor_free(executor);
    WAIT_UNTIL(threads_named("db:").count == 0);
}

static int resubmit(void *out, void *unused) {
    (void)out, (void)unused;
    if (!discards) OK(offer(resubmit, 0, NULL, ALWAYS));
    return 0;
}

static void saturate(void) {
    executor = new_executor((tine_executor_options){.on_threads = on_threads});
    for (unsigned i = 0; i < 4 * tine_workers(); i++)
        OK(offer(on_threads ? block : resubmit, 0, NULL, ALWAYS));
    tine_executor *other = new_executor((tine_executor_options){.on_threads = on_threads});
    for (int i = 0; i < 3; i++) {
        tine_future *future = NULL;
        OK(tine_executor_submit(other, &(tine_job){.run = give_number}, &future, ALWAYS));
        OK(error_of(future));
    }
    discards = 1;
    tine_executor_free(other);
    OK(tine_executor_drain(executor, ALWAYS));
    tine_executor_free(executor);
}

TEST(saturated_executor_does_not_hold_up_another) { both_ways(saturate); }

static int branch(void *out, void *depth);

static int submit_branch(void *depth) { return offer(branch, (intptr_t)depth - 1, NULL, ALWAYS); }

static int branch(void *out, void *depth) {
    runs++;
    CHECK(drain(ALWAYS) == -EINVAL && tine_executor_shutdown(executor, ALWAYS) == -EINVAL && !out);
    TINE_SCOPE(scope);
    for (int i = 0; depth && i < 2; i++) SPAWN(scope, submit_branch, depth);
    return depth ? submit_branch(depth) : 0;
}

static void submit_from_jobs(void) {
    for (unsigned limit = 1; limit <= 3; limit++) {
        runs = 0;
        executor = new_executor(
            (tine_executor_options){.limit = limit, .capacity = 1, .on_threads = on_threads});
        OK(offer(branch, 5, NULL, ALWAYS));
        OK(drain(ALWAYS));
        CHECK_EQUAL(runs, 364);
        tine_executor_free(executor);
    }
}

TEST(jobs_that_submit_to_their_own_full_executor_do_not_deadlock) { both_ways(submit_from_jobs); }

static int await_next_job(void *out, const void *value, void *next) {
    (void)value;
    return tine_future_await(next, out, ALWAYS);
}

TEST(listener_of_one_job_can_wait_for_the_next) {
    executor = new_executor((tine_executor_options){.limit = 1});
    tine_future *first = submit(wait_at_gate, 0), *second = submit(give_number, 2);
    tine_future *then = tine_future_then(first, sizeof(int), NULL, await_next_job, second);
    tine_event_set(&gate);
    CHECK(value_of(then) == 2 && error_of(first) == 0 && value_of(second) == 2);
    tine_executor_free(executor);
}

static int free_executor_and_fail(void *out, void *unused) {
    open_and_expect("ab");
    return out || unused ? 0 : -EIO;
}

TEST(job_that_runs_in_its_caller_can_outlast_the_executor) {
    fill((tine_executor_options){
        .when_full = TINE_RUN_IN_CALLER, .on_error = add_error, .ctx = &errors});
    OK(offer(free_executor_and_fail, 0, NULL, ALWAYS));
    CHECK_EQUAL(errors, -EIO);
}

static void drop_slowly(void *unused) {
    tine_sleep(2 * TINE_MS);
    destroyed += unused != NULL;
}

TEST(drain_waits_for_the_drop_of_a_value_that_nobody_wants) {
    executor = new_executor((tine_executor_options){0});
    tine_future *future = NULL;
    OK(tine_executor_submit(executor, &(tine_job){wait_at_gate, .drop = drop_slowly}, &future,
                            ALWAYS));
    tine_future_free(future);
    tine_event_set(&gate);
    OK(drain(ALWAYS));
    CHECK_EQUAL(destroyed, 1);
    tine_executor_free(executor);
}

static atomic_int accepted;

static int run_owned(void *out, void *block) {
    (void)out;
    if (*(char *)block) tine_yield();
    free(block);
    runs++;
    return 0;
}

static void discard_owned(void *block, int why) { free(block), note_discard(NULL, why); }
static void ignore_error(int error, void *ctx) { (void)error, (void)ctx; }

static int submit_at_random(void *seed) {
    uint64_t state = (uint64_t)seed;
    for (int i = 0; i < 100; i++) {
        char *block = calloc(1, 1);
        CHECK(block);
        *block = (char)random_below(&state, 2);
        tine_future *future = NULL;
        int error = tine_executor_submit(
            executor, &(tine_job){run_owned, block, .discard = discard_owned},
            random_below(&state, 2) ? &future : NULL,
            random_below(&state, 2) ? ALWAYS : tine_in((tine_time)random_below(&state, 20000)));
        accepted += !error;
        if (error) free(block);
        if (future && random_below(&state, 2)) tine_future_cancel(future);
        if (future && fake.failures) error_of(tine_future_retain(future));
        tine_future_free(future);
    }
    return 0;
}

TEST(every_accepted_job_is_run_or_discarded_exactly_once) {
    uint64_t state = 6;
    for (int round = 0; round < ROUNDS(200); round++) {
        executor = new_executor(
            (tine_executor_options){.limit = 1 + (unsigned)random_below(&state, 4),
                                    .capacity = 1 + random_below(&state, 8),
                                    .when_full = (tine_overflow)random_below(&state, 5),
                                    .on_threads = random_below(&state, 4) == 0});
        TINE_SCOPE(scope);
        for (int i = 0; i < 3; i++) SPAWN(scope, submit_at_random, as_pointer(round * 3 + i + 1));
        busy_for_ns(random_below(&state, 300000));
        CHECK(tine_executor_shutdown(executor, tine_in((tine_time)random_below(&state, 9000))) >=
              0);
        FINISH(scope);
        tine_executor_free(executor);
        CHECK_EQUAL(runs + discards, accepted);
    }
}

static void use_executors(void) {
    for (int way = 0; way < 2; way++) {
        tine_executor_options options = {.limit = 2, .on_threads = way, .on_error = ignore_error};
        if (tine_executor_new(&options, &executor) != 0) continue;
        for (int i = 0; i < 6; i++) {
            tine_future *future = NULL;
            accepted += offer(give_number, 1, i % 2 ? &future : NULL, ALWAYS) == 0;
            if (future) error_of(future);
        }
        tine_executor_free(executor);
        CHECK_EQUAL(runs + discards, accepted);
    }
}

TEST_ONCE(kth_allocation_of_an_executor_fails_cleanly) {
    with_each_allocation_failing(use_executors);
}

TEST_ONCE(bad_arguments_to_an_executor_are_einval) {
    const tine_executor_options bad[] = {
        {.name = "a name that is longer than the limit"},
        {.when_full = (tine_overflow)9},
        {.when_full = TINE_REJECT, .on_full = forward},
        {.no_queue = true, .capacity = 1},
        {.core_threads = 1},
        {.on_threads = true, .limit = 1, .core_threads = 2},
        {.on_threads = true, .keep_alive = -1},
        {.stack_size = 1},
        {.reserved = {0, 1}},
    };
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        CHECK_EQUAL(tine_executor_new(&bad[i], &executor), -EINVAL);
    CHECK_EQUAL(offer(give_number, 0, NULL, ALWAYS), -EINVAL);
    OK(tine_executor_new(NULL, &executor));
    CHECK_EQUAL(offer(NULL, 0, NULL, ALWAYS), -EINVAL);
    CHECK_EQUAL(tine_executor_submit(executor, &(tine_job){give_number, .size = 4}, NULL, ALWAYS),
                -EINVAL);
    tine_executor_free(executor);
}
