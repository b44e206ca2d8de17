/* Which CPUs workers get. */
#include "support/system.h"
#include "support/work.h"

static bool same(const struct cpu_mask *a, const struct cpu_mask *b) {
    return CPU_EQUAL_S(sizeof a->sets, a->sets, b->sets);
}

/* Checks that each of the threads may use `each` CPUs, and that together they may use `all`. */
static void check_masks(const char *prefix, unsigned each, const struct cpu_mask *all) {
    struct threads threads = threads_named(prefix);
    struct cpu_mask together = {0}, mask;
    for (size_t i = 0; i < MIN(threads.count, COUNT_OF(threads.ids)); i++) {
        CHECK_EQUAL(sched_getaffinity(threads.ids[i], sizeof mask.sets, mask.sets), 0);
        CHECK_EQUAL(cpu_mask_count(&mask), each);
        CPU_OR_S(sizeof mask.sets, together.sets, together.sets, mask.sets);
    }
    CHECK(same(&together, all));
}

/* Keeps the caller to its last `count` CPUs, or as many as it has. */
static struct cpu_mask narrow_to(unsigned count) {
    struct cpu_mask all = own_mask(), last = {0};
    for (unsigned cpu = MAX_CPUS; cpu-- > 0 && cpu_mask_count(&last) < count;)
        if (cpu_mask_has(&all, cpu)) cpu_mask_add(&last, cpu);
    CHECK_EQUAL(sched_setaffinity(0, sizeof last.sets, last.sets), 0);
    return last;
}

TEST_ONCE(pool_that_fills_its_mask_has_one_worker_on_each_cpu) {
    struct cpu_mask mask = narrow_to(64);
    tine_pool *pool = new_pool((tine_pool_options){.workers = cpu_mask_count(&mask)});
    CHECK_EQUAL(describe(pool).pinned, cpu_mask_count(&mask));
    check_masks("tine-", 1, &mask);
    tine_pool_free(pool);
}

TEST_ONCE(under_taskset_the_default_pool_keeps_to_that_cpu) {
    struct cpu_mask mask = narrow_to(1);
    exercise(NULL);
    CHECK_EQUAL(tine_workers(), 1);
    check_masks("tine-", 1, &mask);
}

TEST_ONCE(pool_in_a_cpuset_with_holes_pins_inside_it) {
    pretend_machine("package:2 l3:4 core:8 pu:2", "3,8-11,64-65,100,127");
    exercise(NULL);
    CHECK_EQUAL(tine_workers(), 9);
    CHECK(same(&fake.bound_to, fake.mask));
}

TEST_ONCE(half_size_and_oversize_pools_are_left_to_the_kernel) {
    pretend_machine("core:8 pu:1", "0-7");
    for (unsigned workers = 4; workers <= 16; workers *= 4) {
        tine_pool *pool = new_pool((tine_pool_options){.workers = workers});
        CHECK_EQUAL(describe(pool).pinned, 0);
        tine_pool_free(pool);
    }
    CHECK_EQUAL(cpu_mask_count(&fake.bound_to), 0);
}

TEST_ONCE(failed_pins_are_counted_and_not_fatal) {
    fake.refuse_pins = true;
    tine_pool *pool = new_pool((tine_pool_options){.workers = 3, .pin = TINE_PIN_ON});
    CHECK_EQUAL(describe(pool).pinned, 0);
    CHECK_EQUAL(describe(pool).pin_failures, 3);
    CHECK_EQUAL(tine_pool_run(pool, exercise, NULL), 0);
    tine_pool_free(pool);
}

TEST(callers_affinity_is_never_changed) {
    struct cpu_mask before = own_mask();
    setenv("TINE_PIN", "on", 1);
    exercise(NULL);
    struct cpu_mask after = own_mask();
    CHECK(same(&before, &after));
}

static void create_inner_pool(void *mask) {
    tine_pool *pool = new_pool((tine_pool_options){.pin = TINE_PIN_OFF, .name = "inner"});
    check_masks("inner-", cpu_mask_count(mask), mask);
    tine_pool_free(pool);
}

TEST(pool_created_on_a_pinned_worker_gets_the_original_mask) {
    struct cpu_mask mask = own_mask();
    setenv("TINE_PIN", "on", 1);
    run_stolen(create_inner_pool, &mask);
}

static void *first_use_from_one_cpu(void *unused) {
    narrow_to(1);
    exercise(NULL);
    return unused;
}

TEST(default_pool_has_the_processs_mask_whichever_thread_starts_it) {
    struct cpu_mask mask = own_mask();
    setenv("TINE_PIN", "off", 1);
    pthread_join(start_thread(first_use_from_one_cpu, NULL, 0), NULL);
    check_masks("tine-", cpu_mask_count(&mask), &mask);
}
