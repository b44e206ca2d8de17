#include "support/flow.h"

#include "support/system.h"

static void (*trial)(void);

static int run_trial(void *k) {
    fake.failures = 0;
    fake.keep_failing = (intptr_t)k % 2;
    fake.fail_at = (intptr_t)k / 2;
    trial();
    fake.keep_failing = false;
    fake.fail_at = 0;
    return fake.failures > 0;
}

void with_each_allocation_failing(void (*fn)(void)) {
    trial = fn;
    intptr_t k = 2;
    for (int has_failed = true; has_failed; k++) {
        tine_pool *pool = new_pool((tine_pool_options){.workers = 2});
        has_failed = tine_pool_run(pool, run_trial, as_pointer(k));
        OK(tine_pool_free(pool));
    }
    CHECK(k > 8);
}
