#include "support/coroutines.h"

static int open_frames;

static int walk(tine_generator *self, int lo, int hi) {
    if (lo == hi) return 0;
    int middle = lo + (hi - lo) / 2;
    open_frames++;
    int error = walk(self, lo, middle);
    if (!error && middle % 100 == 0) error = tine_sleep(10 * TINE_US);
    if (!error) error = tine_generator_yield(self, &middle);
    if (!error) error = walk(self, middle + 1, hi);
    open_frames--;
    return error;
}

static int count_to(tine_generator *self, void *end) { return walk(self, 0, (int)(intptr_t)end); }

static tine_generator *generate(int (*fn)(tine_generator *, void *), void *arg) {
    tine_generator *generator = NULL;
    CHECK_EQUAL(tine_generator_new(sizeof(int), fn, arg, NULL, &generator), 0);
    return generator;
}

static int next(tine_generator *generator) {
    int item = 0, error = tine_generator_next(generator, &item);
    return error ? error : item;
}

static int double_each(tine_generator *self, void *end) {
    tine_generator *inner = generate(count_to, end);
    int item = 0;
    while ((item = next(inner)) >= 0 && tine_generator_yield(self, &(int){2 * item}) == 0) continue;
    tine_generator_free(inner);
    return 0;
}

static void consume_and_abandon(void) {
    for (int taken = 0; taken <= 1000; taken += 500) {
        tine_generator *generator = generate(double_each, as_pointer(1000));
        for (int i = 0; i < taken; i++) CHECK_EQUAL(next(generator), 2 * i);
        for (int i = 0; taken == 1000 && i < 2; i++) CHECK_EQUAL(next(generator), -EPIPE);
        CHECK_EQUAL(open_frames > 0, taken == 500);
        tine_generator_free(generator);
        CHECK_EQUAL(open_frames, 0);
    }
}

TEST(nested_generators_yield_from_any_depth_wait_and_clean_up_when_abandoned) {
    in_every_context(consume_and_abandon);
}

static tine_generator *shared;
static int expected;

static void take_some(void) {
    TINE_FORK(open_meanwhile, fib, 10);
    for (int i = 0; i < 150; i++) CHECK_EQUAL(next(shared), expected++);
}

TEST(generator_can_pass_from_one_consumer_to_another) {
    shared = generate(count_to, as_pointer(1000));
    in_every_context(take_some);
    tine_generator_free(shared);
}

static int yield_with_a_scope_open(tine_generator *self, void *unused) {
    TINE_SCOPE(scope);
    SPAWN(scope, sleep_for_ever, unused);
    TINE_SHIELD;
    CHECK_EQUAL(tine_generator_yield(self, &(int){(int)fib(15)}), 0);
    return tine_scope_wait(scope, TINE_FOREVER) ? 0 : -EIO;
}

TEST(scopes_of_a_generator_are_nested_in_whoever_is_calling_it) {
    tine_generator *generator = generate(yield_with_a_scope_open, NULL);
    {
        TINE_SCOPE(first);
        CHECK_EQUAL(next(generator), 610);
    }
    TINE_SCOPE(second);
    tine_scope_cancel(second);
    CHECK_EQUAL(next(generator), -EIO);
    CHECK_EQUAL(next(generator), -EIO);
    tine_generator_free(generator);
}

static int yield_beside_a_sleeper(tine_generator *self, void *unused) {
    TINE_SCOPE(scope);
    SPAWN(scope, sleep_for_ever, unused);
    return tine_generator_yield(self, &(int){1});
}

TEST(freeing_a_generator_cancels_its_scopes) {
    tine_generator *generator = generate(yield_beside_a_sleeper, NULL);
    CHECK_EQUAL(next(generator), 1);
    tine_generator_free(generator);
}

static int take_first(void *generator) { return next(generator); }

TEST_ONCE(suspended_generators_scope_holds_its_pool) {
    tine_pool *pool = new_pool((tine_pool_options){.workers = 1});
    tine_generator *generator = generate(yield_with_a_scope_open, NULL);
    {
        TINE_SCOPE(first, .deadline = tine_in(5 * TINE_MS));
        CHECK_EQUAL(tine_pool_run(pool, take_first, generator), 610);
    }
    CHECK_EQUAL(tine_pool_free(pool), -EBUSY);
    CHECK(next(generator) < 0);
    tine_generator_free(generator);
    CHECK_EQUAL(tine_pool_free(pool), 0);
}

static void yield_in_listener(int error, void *self) {
    CHECK_EQUAL(tine_generator_yield(self, &error), -EINVAL);
}

static int misbehave(tine_generator *self, void *unused) {
    CHECK_EQUAL(next(self), -EBUSY);
    CHECK_EQUAL(tine_generator_yield(self, unused), -EINVAL);
    tine_future *promise = tine_promise(0, NULL);
    CHECK_EQUAL(tine_future_listen(promise, NULL, yield_in_listener, self), 0);
    tine_future_free(promise);
    TINE_FORK(open, fib, 1);
    return tine_generator_yield(self, &(int){1});
}

TEST_ONCE(misuse_of_a_generator_is_refused) {
    tine_generator *generator = generate(misbehave, NULL);
    CHECK_EQUAL(tine_generator_yield(generator, &(int){1}), -EINVAL);
    CHECK_EQUAL(next(generator), -EINVAL);
    tine_generator_free(generator);
    tine_generator_free(NULL);
    tine_generator_options options = {.stack_size = 1};
    CHECK_EQUAL(tine_generator_new(4, misbehave, NULL, &options, &generator), -EINVAL);
}
