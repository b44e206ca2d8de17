/* tine's pool and loops. With FROM_TASK, everything is timed inside a task that a worker stole. */
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <tine.h>

#include "contender.h"

static void (*measure)(void);
static atomic_bool started;

static void start_measuring(void *unused) {
    (void)unused;
    started = true;
    measure();
}

static int enter(void *unused) {
    tine_task task;
    if (!FROM_TASK) {
        start_measuring(unused);
        return 0;
    }
    tine_fork(&task, start_measuring, unused);
    while (!started && tine_workers() > 1) sched_yield();
    tine_join(&task);
    return 0;
}

void contender_run(unsigned workers, void (*fn)(void)) {
    tine_pool *pool;
    measure = fn;
    if (tine_pool_new(&(tine_pool_options){.workers = workers}, &pool) != 0) abort();
    tine_pool_run(pool, enter, NULL);
    tine_pool_free(pool);
}

void run_even_loop(size_t count, range_fn *body, void *data) { tine_for(0, count, body, data); }
void run_uneven_loop(size_t count, range_fn *body, void *data) { tine_for(0, count, body, data); }

static void fold(void *sum, size_t lo, size_t hi, void *values) {
    *(double *)sum += sum_range(values, lo, hi);
}

static void combine(void *sum, const void *right, void *values) {
    (void)values;
    *(double *)sum += *(const double *)right;
}

double run_sum(const double *values, size_t count) {
    double sum = 0;
    tine_reduce(0, count, &sum, sizeof sum, fold, combine, (void *)values);
    return sum;
}
