/* What the tests of executors, streams and buses share. */
#ifndef TESTS_FLOW_H
#define TESTS_FLOW_H

#include "support/coroutines.h"

#define OK(call) CHECK_EQUAL(call, 0)
#define ALWAYS TINE_FOREVER

static inline tine_executor *new_executor(tine_executor_options options) {
    tine_executor *executor = NULL;
    OK(tine_executor_new(&options, &executor));
    return executor;
}

/* How many calls are in progress, and the most that ever were. */
struct gauge {
    atomic_int now, most;
};

static inline void gauge_enter(struct gauge *gauge) {
    int now = ++gauge->now, most = gauge->most;
    while (now > most && !atomic_compare_exchange_weak(&gauge->most, &most, now)) continue;
}

/* Runs fn on a new pool with the first allocation failing, then the second, and so on until none
 * does; and again with all later ones failing too. */
void with_each_allocation_failing(void (*fn)(void));

#endif
