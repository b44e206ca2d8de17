/* The limits: a stream's functions in a plain loop, and a ring between two threads that spin. */
#include <pthread.h>
#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/param.h>

#include "contender.h"

static unsigned worker_count;

void contender_run(unsigned workers, void (*fn)(void)) {
    worker_count = workers;
    fn();
}

long run_stream(const long *numbers, long count) {
    long sum = 0;
    for (long i = 0, tripled, result; i < count; i++)
        if (!triple(&tripled, &numbers[i], NULL) && is_positive(&tripled, NULL) &&
            !add_one(&result, &tripled, NULL) && is_positive(&result, NULL))
            add_to(&sum, &result, NULL);
    return sum;
}

static alignas(128) long ring[CAPACITY];
static alignas(128) atomic_long published;
static alignas(128) atomic_long released;

/* To the first or second CPU that the process has. */
static void pin(int rank) {
    static cpu_set_t all;
    if (!CPU_COUNT(&all)) sched_getaffinity(0, sizeof all, &all);
    cpu_set_t one = {0};
    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &all) && rank-- == 0) CPU_SET(cpu, &one);
    sched_setaffinity(0, sizeof one, &one);
}

static void *consume(void *raw) {
    pin(1);
    long *count = raw, sum = 0;
    for (long at = 0, end = *count; at < end;) {
        long limit = atomic_load_explicit(&published, memory_order_acquire);
        if (at == limit) continue;
        for (; at < limit; at++) sum += ring[at % CAPACITY];
        atomic_store_explicit(&released, at, memory_order_release);
    }
    *count = sum;
    return NULL;
}

long run_slots(long count, int batch, int producers) {
    need(producers == 1 && worker_count == 2);
    pin(0);
    published = 0;
    released = 0;
    long sum = count;
    pthread_t thread;
    if (pthread_create(&thread, NULL, consume, &sum) != 0) abort();
    for (long at = 0, limit = 0; at < count;) {
        while (at == limit)
            limit = atomic_load_explicit(&released, memory_order_acquire) + CAPACITY;
        for (long end = MIN(MIN(at + batch, limit), count); at < end; at++) ring[at % CAPACITY] = 1;
        atomic_store_explicit(&published, at, memory_order_release);
    }
    pthread_join(thread, NULL);
    return sum;
}
