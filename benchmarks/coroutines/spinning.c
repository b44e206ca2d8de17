/* The physical limit of a round trip between two cores: two threads that spin on a word each. */
#include <pthread.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "contender.h"

static alignas(128) atomic_long ping;
static alignas(128) atomic_long pong;

static void *reply(void *count) {
    for (long i = 1, last = *(long *)count; i <= last; i++) {
        while (atomic_load_explicit(&ping, memory_order_acquire) != i) continue;
        atomic_store_explicit(&pong, i, memory_order_release);
    }
    return NULL;
}

long run_ping_pong(long count) {
    pthread_t thread;
    ping = 0;
    pong = 0;
    if (pthread_create(&thread, NULL, reply, &count) != 0) abort();
    for (long i = 1; i <= count; i++) {
        atomic_store_explicit(&ping, i, memory_order_release);
        while (atomic_load_explicit(&pong, memory_order_acquire) != i) continue;
    }
    pthread_join(thread, NULL);
    return pong;
}

void contender_run(unsigned workers, void (*fn)(void)) {
    (void)workers;
    fn();
}
