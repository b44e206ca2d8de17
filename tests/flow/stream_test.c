/* The rules that the tests name are those of the Reactive Streams specification, 1.0.3. A call of
 * tine_stream_next is a request for one item, and tine_stream_free is a cancellation. */
#include "support/flow.h"

/* Every item is a number that owns one count of `alive`, so a lost or twice dropped one shows. */
static atomic_long alive;

static void drop_number(void *item) { alive -= item != NULL; }

static int make_number(void *out, long number) {
    alive++;
    *(long *)out = number;
    return 0;
}

struct counter {
    long end;
    int outcome; /* at the end; 0 to wait instead */
    atomic_long made;
    atomic_int closes;
    struct gauge calls;
};

static int count_up(void *out, void *raw, tine_time deadline) {
    struct counter *counter = raw;
    CHECK(!counter->closes);
    gauge_enter(&counter->calls);
    int result = counter->made < counter->end ? make_number(out, counter->made++)
                 : counter->outcome           ? counter->outcome
                                              : tine_event_wait(&(tine_event){0}, deadline);
    counter->calls.now--;
    return result;
}

static void close_counter(void *raw) {
    struct counter *counter = raw;
    CHECK(!counter->calls.now && !counter->closes++);
}

static tine_stream *counting(struct counter *counter) {
    return tine_stream_from(sizeof(long), drop_number, count_up, close_counter, counter);
}

static tine_stream *numbers(const long *list, size_t count) {
    alive += (long)count;
    return tine_stream_from_array(list, count, sizeof(long), drop_number);
}

/* Returns the number, or else what came in its place; TINE_DONE is -1. */
static long next_of(tine_stream *stream, tine_time deadline) {
    long number = 0;
    int result = tine_stream_next(stream, &number, deadline);
    alive -= !result;
    return result == TINE_DONE ? -1 : result ? result : number;
}

/* The last of `wanted` is its end. Frees the stream. */
static void expect(tine_stream *stream, const long *wanted) {
    do CHECK_EQUAL(next_of(stream, ALWAYS), *wanted);
    while (*wanted++ >= 0);
    CHECK(tine_stream_is_over(stream));
    tine_stream_free(stream);
    CHECK_EQUAL(alive, 0);
}

#define EXPECT(stream, ...) expect(stream, (const long[]){__VA_ARGS__})

static int add(void *out, const void *item, void *amount) {
    *(long *)out = *(const long *)item + (intptr_t)amount;
    return 0;
}

static int stop_at_3(void *out, const void *item, void *result) {
    if (*(const long *)item != 3) return add(out, item, NULL);
    alive--;
    return (int)(intptr_t)result;
}

static bool is_odd(const void *item, void *unused) { return *(const long *)item % 2 && !unused; }
static bool is_any(const void *item, void *unused) { return item && !unused; }

static tine_stream *map(tine_stream *stream, tine_mapper *fn, intptr_t ctx) {
    return tine_stream_map(stream, sizeof(long), drop_number, fn, as_pointer(ctx));
}

static tine_stream *map_parallel(tine_stream *stream, tine_mapper *fn, intptr_t ctx) {
    return tine_stream_map_parallel(stream, 4, sizeof(long), drop_number, fn, as_pointer(ctx));
}

static tine_stream *flat_map(tine_stream *stream, size_t concurrency,
                             tine_stream *(*fn)(const void *, void *)) {
    return tine_stream_flat_map(stream, concurrency, sizeof(long), drop_number, fn, NULL);
}

static tine_stream *alone(const void *item, void *unused) {
    return unused ? NULL : tine_stream_from_array(item, 1, sizeof(long), drop_number);
}

static tine_stream *unbatch(const void *batch, void *unused) {
    return unused ? NULL : tine_stream_from_batch(*(const tine_batch *)batch);
}

static int keep_first(void *out, const void *first, const void *second, void *unused) {
    alive -= second != NULL;
    return add(out, first, unused);
}

static int endless(void *out, void *unused, tine_time deadline) {
    (void)unused, (void)deadline;
    return make_number(out, 0);
}

static tine_executor *executors[2];

/* Operators that pass each item on as it is, and how far ahead of the demand each may run. */
#define OPERATORS 13
static const long run_ahead[OPERATORS] = {0, 0, 0, 0, 4, 1, 4, 4, 33, 33, 132, 36, 40};

static tine_stream *apply(uint64_t kind, tine_stream *stream) {
    switch (kind) {
    case 0:
        return map(stream, add, 0);
    case 1:
        return tine_stream_filter(stream, is_any, NULL);
    case 2:
        return tine_stream_take(stream, SIZE_MAX);
    case 3:
        return tine_stream_zip(stream,
                               tine_stream_from(sizeof(long), drop_number, endless, NULL, NULL),
                               sizeof(long), drop_number, keep_first, NULL);
    case 4:
        return tine_stream_buffer(stream, 4, TINE_WAIT_FOR_ROOM, NULL);
    case 5:
        return tine_stream_buffer(stream, 1, TINE_WAIT_FOR_ROOM, NULL);
    case 6:
    case 7:
        return tine_stream_hop(stream, executors[kind - 6], 4);
    case 8:
        return tine_stream_merge((tine_stream *[]){numbers(NULL, 0), stream}, 2);
    case 9:
        return flat_map(stream, 1, alone);
    case 10:
        return map_parallel(stream, add, 0);
    case 11:
        return flat_map(tine_stream_batch(stream, 4, 0), 1, unbatch);
    default:
        return flat_map(tine_stream_batch(stream, 4, 100 * TINE_US), 1, unbatch);
    }
}

static void with_executors(void (*fn)(uint64_t)) {
    for (int i = 0; i < 2; i++)
        executors[i] = new_executor((tine_executor_options){.limit = 1, .on_threads = i});
    for (uint64_t kind = 0; kind < OPERATORS; kind++) fn(kind);
    for (int i = 0; i < 2; i++) tine_executor_free(executors[i]);
    CHECK_EQUAL(alive, 0);
}

static void check_demand(uint64_t kind) {
    struct counter counter = {.end = 1000000};
    tine_stream *stream = apply(kind, counting(&counter));
    tine_sleep(300 * TINE_US);
    CHECK_EQUAL(counter.made, 0);
    for (long asked = 1; asked <= 100; asked++) {
        CHECK_EQUAL(next_of(stream, ALWAYS), asked - 1);
        if (asked % 25 == 1) tine_sleep(500 * TINE_US);
        CHECK(counter.made <= asked + run_ahead[kind]);
    }
    tine_stream_free(stream);
    CHECK(counter.closes == 1 && counter.calls.most == 1);
}

TEST(rules_1_1_and_1_3_a_source_is_called_serially_and_only_on_demand) {
    with_executors(check_demand);
}

static void check_ends(uint64_t kind) {
    const int outcomes[] = {TINE_DONE, -EIO, -EPIPE, -ETIMEDOUT, -ECANCELED, EIO};
    for (size_t i = 0; i < 2 * COUNT_OF(outcomes); i++) {
        struct counter counter = {.end = i % 2 ? 0 : 7, .outcome = outcomes[i / 2]};
        tine_stream *stream = apply(kind, counting(&counter));
        for (long number = 0; number < counter.end; number++)
            CHECK_EQUAL(next_of(stream, ALWAYS), number);
        long end = counter.outcome == TINE_DONE ? -1
                   : counter.outcome < 0        ? counter.outcome
                                                : -EINVAL;
        CHECK(next_of(stream, ALWAYS) == end && counter.closes == 1);
        EXPECT(stream, end);
    }
}

TEST(rules_1_4_to_1_7_items_come_and_then_one_end_which_closes_the_source) {
    with_executors(check_ends);
}

static tine_stream *shared;

static int ask(tine_time deadline) { return (int)next_of(shared, deadline); }

static void check_cancellation(uint64_t kind) {
    struct counter counter = {.end = 4}, untouched = {0};
    shared = apply(kind, counting(&counter));
    for (long number = 0; number < 4; number++) CHECK_EQUAL(next_of(shared, ALWAYS), number);
    check_waits(ask);
    CHECK(!tine_stream_is_over(shared) && !counter.closes);
    tine_stream_free(shared);
    tine_stream_free(apply(kind, counting(&untouched)));
    CHECK(counter.closes == 1 && untouched.closes == 1 && !untouched.calls.most);
}

TEST(rules_1_8_and_3_12_cancelling_reaches_a_source_that_waits) {
    with_executors(check_cancellation);
}

static int sum_up(void *sum, const void *item, void *unused) {
    alive--;
    *(long *)sum += *(const long *)item;
    return unused != NULL;
}

static uint64_t seed = 1;

static void run_random_chain(uint64_t first) {
    for (int round = 0; round < ROUNDS(40); round++) {
        struct counter counter = {.end = (long)random_below(&seed, 300),
                                  .outcome = random_below(&seed, 2) ? TINE_DONE : -EIO};
        tine_stream *stream = apply(first, counting(&counter));
        for (uint64_t more = random_below(&seed, 4); more--;)
            stream = apply(random_below(&seed, OPERATORS), stream);
        long taken = (long)random_below(&seed, 400), sum = 0;
        long count = taken < counter.end ? taken : counter.end;
        stream = tine_stream_take(stream, (size_t)taken);
        int result;
        do
            result = tine_stream_reduce(stream, &sum, sum_up, NULL,
                                        tine_in((tine_time)random_below(&seed, 99999)));
        while (!tine_stream_is_over(stream));
        CHECK_EQUAL(result, taken > counter.end && counter.outcome < 0 ? -EIO : 0);
        CHECK(sum == count * (count - 1) / 2 && counter.closes == 1 && alive == 0);
        tine_stream_free(stream);
    }
}

TEST(rule_3_13_random_chains_lose_nothing_to_deadlines_and_drop_what_is_left) {
    with_executors(run_random_chain);
}

static int ask_again(const void *item, void *stream) {
    alive -= item != NULL;
    return tine_stream_next(stream, NULL, ALWAYS);
}

TEST_ONCE(rules_3_3_and_3_17_demand_is_unbounded_and_never_recursive) {
    struct counter counter = {.end = ROUNDS(3000000), .outcome = TINE_DONE};
    tine_stream *stream = counting(&counter);
    CHECK_EQUAL(tine_stream_for_each(stream, ask_again, stream, ALWAYS), -EBUSY);
    for (int i = 0; i < 9; i++) stream = map(stream, add, 0);
    long sum = 0;
    OK(tine_stream_reduce(stream, &sum, sum_up, NULL, ALWAYS));
    CHECK_EQUAL(sum, counter.end * (counter.end - 1) / 2);
    EXPECT(stream, -1);
}

TEST_ONCE(rules_1_9_and_3_9_bad_arguments_fail_the_stream_and_release_it) {
    static const long one[] = {1};
    EXPECT(map(numbers(one, 1), NULL, 0), -EINVAL);
    EXPECT(tine_stream_filter(numbers(one, 1), NULL, NULL), -EINVAL);
    EXPECT(tine_stream_batch(numbers(one, 1), 0, 0), -EINVAL);
    EXPECT(tine_stream_buffer(numbers(one, 1), 1, TINE_RUN_IN_CALLER, NULL), -EINVAL);
    EXPECT(tine_stream_hop(numbers(one, 1), NULL, 0), -EINVAL);
    EXPECT(flat_map(numbers(one, 1), 0, NULL), -EINVAL);
    EXPECT(tine_stream_zip(numbers(one, 1), numbers(one, 1), 8, NULL, NULL, NULL), -EINVAL);
    EXPECT(tine_stream_flat_map(numbers(one, 1), 1, 2, NULL, alone, NULL), -EINVAL);
    EXPECT(tine_stream_from_array(NULL, 1, 8, NULL), -EINVAL);
    EXPECT(tine_stream_take(tine_stream_failed(-EIO), 0), -EIO);
    EXPECT(tine_stream_buffer(numbers(one, 1), SIZE_MAX, TINE_REJECT, NULL), -ENOMEM);
}

static const long digits[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9};

TEST(plain_operators_transform_and_stop_early) {
    EXPECT(tine_stream_take(map(tine_stream_filter(numbers(digits, 10), is_odd, NULL), add, 10), 3),
           11, 13, 15, -1);
    EXPECT(tine_stream_filter(tine_stream_take(numbers(digits, 10), 3), is_odd, NULL), 1, -1);
    EXPECT(map(numbers(digits, 10), stop_at_3, TINE_DONE), 0, 1, 2, -1);
    EXPECT(map(numbers(digits, 10), stop_at_3, -EIO), 0, 1, 2, -EIO);
    EXPECT(map_parallel(numbers(digits, 10), stop_at_3, TINE_DONE), 0, 1, 2, -1);
    EXPECT(map_parallel(numbers(digits, 10), stop_at_3, -EIO), 0, 1, 2, -EIO);
    EXPECT(tine_stream_zip(numbers(digits + 5, 5), numbers(digits, 2), sizeof(long), drop_number,
                           keep_first, NULL),
           5, 6, -1);
    struct counter counter = {.end = 100};
    EXPECT(tine_stream_take(counting(&counter), 2), 0, 1, -1);
    CHECK_EQUAL(counter.made, 2);
}

TEST(collect_keeps_what_came_before_an_error) {
    for (long end = 0; end < 300; end += 64) {
        struct counter counter = {.end = end, .outcome = end % 128 ? -EIO : TINE_DONE};
        tine_stream *stream = counting(&counter);
        tine_batch all;
        CHECK_EQUAL(tine_stream_collect(stream, &all, ALWAYS), end % 128 ? -EIO : 0);
        CHECK(all.count == (size_t)end && (!end || ((long *)all.items)[end - 1] == end - 1));
        tine_batch_drop(&all);
        EXPECT(stream, end % 128 ? -EIO : -1);
    }
}

static int cancel_own_scope(const void *item, void *scope) {
    alive--;
    if (item && ++seed == 1000) tine_scope_cancel(scope);
    return 0;
}

static int run_endless(void *scope) {
    tine_stream *stream = tine_stream_from(sizeof(long), drop_number, endless, NULL, NULL);
    CHECK_EQUAL(tine_stream_for_each(stream, cancel_own_scope, scope, ALWAYS), -ECANCELED);
    stream = tine_stream_filter(stream, is_odd, NULL);
    TINE_SHIELD;
    CHECK(next_of(stream, TINE_NO_WAIT) == -ETIMEDOUT &&
          next_of(stream, tine_in(TINE_MS)) == -ETIMEDOUT);
    tine_stream_free(stream);
    return 0;
}

TEST(stream_that_never_waits_still_meets_cancellation_and_deadlines) {
    TINE_SCOPE(scope);
    SPAWN(scope, run_endless, scope);
    FINISH(scope);
    CHECK(seed <= 1064 && alive == 0);
}

static int yield_numbers(tine_generator *self, void *result) {
    for (long number = 0; number < 3; number++) {
        alive++;
        if (tine_generator_yield(self, &number)) return *(int *)result = -ECANCELED;
    }
    return *(int *)result;
}

static tine_stream *generated(int *result) {
    tine_generator *generator = NULL;
    OK(tine_generator_new(sizeof(long), yield_numbers, result, NULL, &generator));
    return tine_stream_from_generator(generator, drop_number);
}

static int send_for_ever(void *chan) {
    int error = 0;
    for (long number = 0; !error; number++) {
        alive++;
        error = tine_chan_send(chan, &number, ALWAYS);
    }
    alive--;
    return error == -ECANCELED ? 0 : -1;
}

static int slow_number(void *out, void *number) {
    int error = tine_sleep((intptr_t)number == 2 ? ALWAYS : (2 - (intptr_t)number) * TINE_MS);
    return error ? error : make_number(out, (intptr_t)number);
}

TEST(generators_channels_and_futures_are_sources_and_hear_of_a_cancellation) {
    int result = 0;
    EXPECT(generated(&result), 0, 1, 2, -1);
    EXPECT(generated(&(int){-EIO}), 0, 1, 2, -EIO);
    EXPECT(tine_stream_take(generated(&result), 1), 0, -1);
    CHECK_EQUAL(result, -ECANCELED);

    TINE_SCOPE(scope);
    tine_chan *chan = tine_chan_new(sizeof(long), 4);
    SPAWN(scope, send_for_ever, chan);
    tine_stream *stream = tine_stream_from_chan(chan, drop_number);
    for (long number = 0; number < 2; number++) CHECK_EQUAL(next_of(stream, ALWAYS), number);
    tine_stream_free(stream);
    FINISH(scope);
    EXPECT(tine_stream_from_chan(chan, drop_number), -ECANCELED);
    tine_chan_free(chan);

    tine_future *futures[3];
    for (int i = 0; i < 3; i++)
        futures[i] = tine_async(scope, sizeof(long), drop_number, slow_number, as_pointer(i));
    stream = tine_stream_from_futures(futures, 3);
    tine_stream *again = tine_stream_from_futures(futures, 1);
    for (int i = 0; i < 3; i++) tine_future_free(futures[i]);
    EXPECT(tine_stream_take(stream, 2), 0, 1, -1);
    EXPECT(again, -EINVAL);
    FINISH(scope);
}

static size_t size_of_next(tine_stream *stream, tine_time deadline) {
    tine_batch batch = {0};
    tine_stream_next(stream, &batch, deadline);
    size_t count = batch.count;
    tine_batch_drop(&batch);
    return count;
}

static int yield_and_hang(tine_generator *self, void *result) {
    yield_numbers(self, result);
    return tine_sleep(ALWAYS);
}

TEST(batch_goes_when_it_is_full_or_its_time_is_up) {
    struct counter counter = {.end = 250};
    tine_stream *stream = tine_stream_batch(counting(&counter), 100, 1000 * TINE_SEC);
    CHECK(size_of_next(stream, ALWAYS) == 100 && size_of_next(stream, ALWAYS) == 100);
    CHECK_EQUAL(size_of_next(stream, tine_in(TINE_MS)), 0);
    tine_stream_free(stream);

    tine_generator *generator = NULL;
    OK(tine_generator_new(sizeof(long), yield_and_hang, &(int){0}, NULL, &generator));
    stream = tine_stream_batch(tine_stream_from_generator(generator, drop_number), SIZE_MAX,
                               2 * TINE_MS);
    tine_time began = tine_now();
    for (size_t seen = 0; seen < 3;) seen += size_of_next(stream, ALWAYS);
    CHECK(tine_now() - began >= 2 * TINE_MS);
    tine_stream_free(stream);
    CHECK_EQUAL(alive, 0);
}

/* Returns with the source at its end, and the consumer past at most one item. */
static tine_stream *flooded(struct counter *counter, tine_overflow policy, size_t *dropped) {
    tine_stream *stream = tine_stream_buffer(counting(counter), 3, policy, dropped);
    next_of(stream, TINE_NO_WAIT);
    SLEEP_UNTIL(counter->closes || (policy == TINE_REJECT && counter->made >= 4));
    return stream;
}

TEST(buffer_drops_keeps_the_latest_or_fails_and_counts_every_item) {
    for (tine_overflow policy = TINE_REJECT; policy <= TINE_DROP_OLDEST; policy++) {
        struct counter counter = {.end = 100, .outcome = TINE_DONE};
        size_t dropped = 0;
        tine_stream *stream = flooded(&counter, policy, &dropped);
        tine_batch rest;
        int error = tine_stream_collect(stream, &rest, ALWAYS);
        const long *items = rest.items;
        if (policy == TINE_REJECT) {
            CHECK(!dropped && items[0] <= 1 && (error == -EAGAIN || rest.count >= 99));
        } else {
            CHECK(!error && rest.count + dropped >= 99 && rest.count + dropped <= 100 &&
                  rest.count <= 3);
            CHECK(policy == TINE_DROP_OLDEST ? items[rest.count - 1] == 99 : items[0] <= 1);
        }
        tine_batch_drop(&rest);
        tine_stream_free(stream);
        CHECK_EQUAL(alive, 0);
    }
}

static struct gauge gauge;

static int overlap(void *out, const void *item, void *wanted) {
    gauge_enter(&gauge);
    SLEEP_UNTIL(gauge.most >= (intptr_t)wanted);
    tine_sleep(*(const long *)item % 3 * 50 * TINE_US);
    gauge.now--;
    return add(out, item, NULL);
}

static tine_stream *slow_inner(const void *item, void *unused) {
    return map(alone(item, unused), overlap, 5);
}

TEST(flat_map_and_parallel_map_reach_their_concurrency_and_keep_within_it) {
    struct counter counter = {.end = 100, .outcome = TINE_DONE};
    tine_stream *stream = flat_map(counting(&counter), 5, slow_inner);
    long sum = 0;
    OK(tine_stream_reduce(stream, &sum, sum_up, NULL, ALWAYS));
    CHECK(sum == 4950 && gauge.most == 5);
    EXPECT(stream, -1);
    gauge.most = 0;
    EXPECT(map_parallel(numbers(digits, 10), overlap, 4), 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, -1);
    CHECK_EQUAL(gauge.most, 4);
}

TEST(merge_passes_a_stream_that_waits_and_an_error_cancels_it) {
    struct counter silent = {0}, failing = {.end = 2, .outcome = -EIO};
    EXPECT(tine_stream_merge((tine_stream *[]){counting(&silent), counting(&failing)}, 2), 0, 1,
           -EIO);
    CHECK(silent.closes == 1 && failing.closes == 1);
    EXPECT(tine_stream_merge(NULL, 0), -1);
}

static int check_on_executor(void *out, const void *item, void *unused) {
    CHECK(strcmp(tine_name(), "disk") == 0 && gettid() != getpid());
    return add(out, item, unused);
}

TEST(hops_share_an_executor_of_one_and_hear_of_its_shutdown) {
    tine_executor *disk = new_executor((tine_executor_options){"disk", 1, .on_threads = true});
    tine_stream *hops[2];
    for (int i = 0; i < 2; i++)
        hops[i] = tine_stream_hop(map(numbers(digits, 6), check_on_executor, 0), disk, 2);
    EXPECT(tine_stream_zip(hops[0], hops[1], sizeof(long), drop_number, keep_first, NULL), 0, 1, 2,
           3, 4, 5, -1);
    tine_stream *late = tine_stream_hop(numbers(digits, 6), disk, 0);
    tine_executor_free(disk);
    EXPECT(late, -ESHUTDOWN);
}

TEST(operators_keep_an_empty_streams_lack_of_type_and_an_earlier_error) {
    tine_executor *executor = new_executor((tine_executor_options){0});
    tine_stream *empty =
        tine_stream_buffer(tine_stream_from_futures(NULL, 0), 0, TINE_REJECT, NULL);
    EXPECT(tine_stream_merge((tine_stream *[]){empty, numbers(digits, 1)}, 2), 0, -1);
    tine_stream *failed = tine_stream_failed(-EIO);
    CHECK_EQUAL(next_of(failed, ALWAYS), -EIO);
    EXPECT(tine_stream_hop(failed, executor, 0), -EIO);
    tine_executor_free(executor);
}

TEST(caller_that_polls_gets_a_late_batch_and_a_sources_own_timeout) {
    struct counter counter = {.end = 1};
    tine_stream *batches = tine_stream_batch(counting(&counter), 9, TINE_MS);
    SLEEP_UNTIL(size_of_next(batches, TINE_NO_WAIT) == 1);
    tine_stream_free(batches);

    tine_future *future = tine_promise(sizeof(long), NULL);
    tine_chan *chan = tine_chan_new(sizeof(long), 1);
    tine_stream *streams[] = {tine_stream_from_futures(&future, 1),
                              tine_stream_from_chan(chan, NULL)};
    OK(tine_future_fail(future, -ETIMEDOUT));
    tine_chan_fail(chan, -ETIMEDOUT);
    for (int i = 0; i < 2; i++) {
        CHECK(next_of(streams[i], TINE_NO_WAIT) == -ETIMEDOUT && tine_stream_is_over(streams[i]));
        tine_stream_free(streams[i]);
    }
    tine_future_free(future);
    tine_chan_free(chan);
}

static void use_every_operator(void) {
    for (int i = 0; i < 2; i++) {
        executors[i] = NULL;
        tine_executor_new(&(tine_executor_options){.on_threads = i}, &executors[i]);
    }
    struct counter counter = {.end = 5, .outcome = TINE_DONE};
    tine_stream *stream = counting(&counter);
    for (uint64_t kind = 0; kind < OPERATORS; kind++) stream = apply(kind, stream);
    tine_batch all;
    int error = tine_stream_collect(stream, &all, ALWAYS);
    CHECK(error ? error == -ENOMEM || error == -EAGAIN || !executors[0] || !executors[1]
                : all.count == 5);
    tine_batch_drop(&all);
    tine_stream_free(stream);
    for (int i = 0; i < 2; i++) tine_executor_free(executors[i]);
    CHECK(alive == 0 && counter.closes == 1);
}

TEST_ONCE(kth_allocation_of_a_stream_fails_cleanly) {
    with_each_allocation_failing(use_every_operator);
}
