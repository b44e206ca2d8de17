#include "parts/timers.h"

#include "support/test.h"

TEST_ONCE(earliest_timer_agrees_with_a_search_after_any_additions_and_removals) {
    static struct timer pool[200];
    struct timers timers = {0};
    uint64_t seed = 11;
    for (int step = 0; step < ROUNDS(100000); step++) {
        struct timer *timer = &pool[random_below(&seed, COUNT_OF(pool))];
        if (timers.earliest && random_below(&seed, 4) == 0) timer = timers.earliest;
        if (timer->referrer) {
            tine__timers_remove(timer);
        } else {
            timer->deadline = (tine_time)random_below(&seed, 300);
            tine__timers_add(&timers, timer);
        }
        tine_time earliest = TINE_FOREVER;
        for (size_t i = 0; i < COUNT_OF(pool); i++)
            if (pool[i].referrer) earliest = MIN(earliest, pool[i].deadline);
        CHECK_EQUAL(timers.earliest ? timers.earliest->deadline : TINE_FOREVER, earliest);
    }
}

TEST_ONCE(million_timers_mostly_removed_leave_the_rest_in_order) {
    static struct timer pool[ROUNDS(1000000)];
    struct timers timers = {0};
    uint64_t seed = 12;
    for (size_t i = 0; i < COUNT_OF(pool); i++) {
        pool[i].deadline = (tine_time)random_below(&seed, 1000000000);
        tine__timers_add(&timers, &pool[i]);
    }
    for (size_t i = 0; i < COUNT_OF(pool); i++)
        if (i % 100) tine__timers_remove(&pool[i]);
    size_t left = 0;
    for (tine_time last = 0; timers.earliest; left++) {
        CHECK(timers.earliest->deadline >= last);
        last = timers.earliest->deadline;
        tine__timers_remove(timers.earliest);
    }
    CHECK_EQUAL(left, COUNT_OF(pool) / 100);
}
