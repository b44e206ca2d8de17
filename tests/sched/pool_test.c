/* Creating, using and freeing pools. */
#include "support/system.h"
#include "support/work.h"

TEST(default_pool_starts_on_first_use_with_the_workers_asked_for) {
    CHECK_EQUAL(threads_named("tine-").count, 0);
    CHECK_EQUAL(fib(10), 55);
    const char *asked = getenv("TINE_WORKERS");
    CHECK(asked);
    CHECK_EQUAL(tine_workers(), strtol(asked, NULL, 10));
    CHECK_EQUAL(threads_named("tine-").count, tine_workers());
}

static void check_three_workers(void) { CHECK_EQUAL(tine_workers(), 3); }

static int use_three_workers(void *result) {
    on_every_seat(check_three_workers);
    return *(int *)result;
}

TEST_ONCE(explicit_pool_runs_work_on_its_own_named_threads) {
    tine_pool *pool = new_pool((tine_pool_options){.workers = 3, .name = "ten-letter"});
    CHECK_EQUAL(threads_named("ten-letter-").count, 3);
    CHECK_EQUAL(tine_pool_run(pool, use_three_workers, &(int){-42}), -42);
    CHECK_EQUAL(threads_named("tine-").count, 0);
    CHECK_EQUAL(tine_pool_free(pool), 0);
}

TEST_ONCE(bad_options_are_einval) {
    const tine_pool_options bad[] = {
        {.workers = TINE_MAX_WORKERS + 1},
        {.pin = (tine_pin)7},
        {.stack_size = 100},
        {.stack_size = SIZE_MAX},
        {.name = "eleven-long"},
        {.reserved[6] = 1},
        {.spare_threads = TINE_MAX_SPARE_THREADS + 1},
    };
    tine_pool *pool = NULL;
    for (size_t i = 0; i < COUNT_OF(bad); i++) CHECK_EQUAL(tine_pool_new(&bad[i], &pool), -EINVAL);
    CHECK(!pool);
    CHECK_EQUAL(tine_pool_new(NULL, NULL), -EINVAL);
    CHECK_EQUAL(tine_pool_run(NULL, exercise, NULL), -EINVAL);
    CHECK_EQUAL(tine_pool_describe(NULL, NULL), -EINVAL);
    CHECK_EQUAL(tine_pool_new(NULL, &pool), 0);
    CHECK_EQUAL(tine_pool_run(pool, NULL, NULL), -EINVAL);
    CHECK_EQUAL(tine_pool_free(pool), 0);
    CHECK_EQUAL(tine_pool_free(NULL), 0);
}

static int free_own_pool(void *pool) { return tine_pool_free(pool); }

TEST_ONCE(freeing_a_pool_in_use_is_ebusy) {
    tine_pool *pool = new_pool((tine_pool_options){.workers = 2});
    CHECK_EQUAL(tine_pool_run(pool, free_own_pool, pool), -EBUSY);
    CHECK_EQUAL(tine_pool_run(pool, exercise, NULL), 0);
    CHECK_EQUAL(tine_pool_free(pool), 0);
}

static void use_40_mib_of_stack(void) {
    volatile char frame[40 * MIB];
    for (size_t i = sizeof frame; i > 0; i -= 64 * KIB) frame[i - 1] = 1;
    CHECK_EQUAL(frame[sizeof frame - 1], 1);
}

static int use_stack_everywhere(void *unused) {
    (void)unused;
    on_every_seat(use_40_mib_of_stack);
    return 0;
}

TEST_ONCE(stack_size_holds_for_workers_and_for_the_caller) {
    tine_pool *pool = new_pool((tine_pool_options){.workers = 2, .stack_size = 48 * MIB});
    CHECK_EQUAL(tine_pool_run(pool, use_stack_everywhere, NULL), 0);
    tine_pool_free(pool);
}

static tine_pool *pools[2];

static int bounce(void *raw_depth);

static void bounce_from_a_task(size_t lo, size_t hi, void *depth) {
    unsigned workers = tine_workers();
    int deeper = *(int *)depth + 1;
    for (size_t i = lo; i < hi; i++)
        CHECK_EQUAL(tine_pool_run(pools[deeper / 2 % 2], bounce, &deeper), 0);
    CHECK_EQUAL(tine_workers(), workers);
}

static int bounce(void *raw_depth) {
    int depth = *(int *)raw_depth;
    CHECK_EQUAL(tine_workers(), 2 + depth / 2 % 2);
    if (depth < 5) tine_for(0, 3, bounce_from_a_task, &depth);
    CHECK_EQUAL(fib(12), 144);
    return 0;
}

static void *bounce_from_the_default_pool(void *unused) {
    tine_for(0, 3, bounce_from_a_task, &(int){0});
    return unused;
}

TEST(two_pools_serve_several_threads_and_each_others_tasks) {
    for (unsigned i = 0; i < 2; i++) pools[i] = new_pool((tine_pool_options){.workers = 2 + i});
    pthread_t other = start_thread(bounce_from_the_default_pool, NULL, 0);
    bounce_from_the_default_pool(NULL);
    pthread_join(other, NULL);
    for (unsigned i = 0; i < 2; i++) CHECK_EQUAL(tine_pool_free(pools[i]), 0);
}

static void create_use_and_free(int rounds) {
    for (int round = 0; round < rounds; round++) {
        tine_pool *pool = new_pool((tine_pool_options){.workers = 3, .stack_size = 16 * MIB});
        if (round % 2) CHECK_EQUAL(tine_pool_run(pool, exercise, NULL), 0);
        CHECK_EQUAL(tine_pool_free(pool), 0);
    }
}

/* The heap is checked by LeakSanitizer, whose own mappings would hide a leaked stack. */
TEST_ONCE(thousand_pools_leave_no_thread_descriptor_or_mapping) {
    create_use_and_free(20);
    unsigned descriptors = count_entries("/proc/self/fd"), mappings = count_mappings();
    create_use_and_free(ROUNDS(1000));
    WAIT_UNTIL(threads_named("tine-").count == 0);
    CHECK_EQUAL(count_entries("/proc/self/fd"), descriptors);
    CHECK(count_mappings() < mappings + 50);
}

static void *fork_and_exit(void *unused) {
    CHECK_EQUAL(fib(15), 610);
    return unused;
}

TEST(threads_that_fork_and_exit_at_once_leave_nothing_behind) {
    exercise(NULL);
    for (int round = 0; round < ROUNDS(500); round++) {
        pthread_t threads[4];
        for (size_t i = 0; i < 4; i++) threads[i] = start_thread(fork_and_exit, NULL, 0);
        for (size_t i = 0; i < 4; i++) pthread_join(threads[i], NULL);
    }
    /* At most a deque and a slab of records for each worker, and for four guests. */
    CHECK(fake.allocated < MIB + (size_t)tine_workers() * 64 * KIB);
}
