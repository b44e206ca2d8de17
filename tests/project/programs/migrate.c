/* Coroutines that change threads between calls of tine, which link-time optimisation may inline
 * into one function. Through a stale thread-local, one would take itself for another. */
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "require.h"

enum { TRAVELLERS = 16, MOVES = 200 };

static const tine_local identity;
static tine_mutex mutex;
static tine_chan *chan;
static long balance; /* under `mutex` */
static atomic_int moves;

TINE_TASK(long, fib, int);
static long fib(int n) {
    if (n < 2) return n;
    TINE_FORK(first, fib, n - 1);
    long second = fib(n - 2);
    return TINE_JOIN(first) + second;
}

static void wait_somehow(long round) {
    if (round % 3 == 0) {
        MUST(tine_yield());
    } else if (round % 3 == 1) {
        MUST(tine_sleep(20 * TINE_US));
    } else {
        long received;
        MUST(tine_chan_send(chan, &round, TINE_FOREVER));
        MUST(tine_mutex_lock(&mutex, TINE_FOREVER));
        MUST(tine_chan_recv(chan, &received, TINE_FOREVER));
        long before = balance;
        MUST(tine_yield());
        balance = before + round - received;
        tine_mutex_unlock(&mutex);
    }
}

/* Ends only when enough moves have been seen. */
static int travel(void *name) {
    MUST(tine_set_name(name));
    MUST(tine_local_set(&identity, name));
    for (long round = 0; moves < MOVES; round++) {
        long thread = syscall(SYS_gettid); /* the compiler may assume that pthread_self is fixed */
        TINE_FORK(before, fib, 12);
        REQUIRE(TINE_JOIN(before) == 144);
        wait_somehow(round);
        if (syscall(SYS_gettid) != thread) moves++;
        if (round % 8 == 7) usleep(200); /* holds the worker, so that those behind it are stolen */
        REQUIRE(tine_local_get(&identity) == name && strcmp(tine_name(), name) == 0);
        TINE_FORK(across, fib, 10);
        if (round % 4 == 0) MUST(tine_yield());
        REQUIRE(TINE_JOIN(across) == 55);
    }
    return 0;
}

int main(void) {
    static char names[TRAVELLERS][16];
    REQUIRE(tine_workers() > 1);
    chan = tine_chan_new(sizeof(long), 2);
    TINE_SCOPE(scope, .migrate = true);
    for (int i = 0; i < TRAVELLERS; i++) {
        snprintf(names[i], sizeof names[i], "%d", i);
        MUST(tine_spawn(scope, travel, names[i]));
    }
    MUST(tine_scope_wait(scope, TINE_FOREVER));
    REQUIRE(balance == 0);
    tine_chan_free(chan);
    puts("moved");
}
