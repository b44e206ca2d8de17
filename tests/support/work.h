/* Work that several tests give the pool. */
#ifndef TESTS_WORK_H
#define TESTS_WORK_H

#include "support/test.h"

TINE_EXTERN_TASK(long, fib, int);

/* Returns when `expected` threads are in it at once, so it proves that they all run in parallel. */
struct meeting {
    unsigned expected;
    atomic_uint arrived;
};
TINE_EXTERN_TASK(void, meet, struct meeting *);

/* Calls fn on tine_workers() threads at once, the caller among them. */
void on_every_seat(void (*fn)(void));

/* Calls fn(arg) in a task that was stolen; with one worker, just calls it. */
void run_stolen(void (*fn)(void *), void *arg);

/* Forks, loops and reduces, and checks the results. Returns 0. */
int exercise(void *unused);

/* Returns when all the current pool's workers sleep. */
void wait_until_idle(void);

tine_pool *new_pool(tine_pool_options options);
tine_pool_info describe(tine_pool *pool);

#endif
