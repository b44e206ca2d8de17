/* A ticker stays punctual on workers that a parallel computation keeps busy, and a deadline stops
 * that computation. */
#include <err.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <tine.h>

#include "demo.h"

static const char usage[] =
    "usage: heartbeat [MILLISECONDS]\n"
    "Computes ever larger Fibonacci numbers on all workers for that long (default 2000), while a\n"
    "coroutine wakes ten times to report on it.\n";

#define BEATS 10

static atomic_int finished;

TINE_TASK(long, fib, int);

static long fib(int n) {
    if (n < 2) return n;
    if (n > 20 && tine_cancelled()) return 0;
    TINE_FORK(a, fib, n - 1);
    long b = fib(n - 2);
    return TINE_JOIN(a) + b;
}

static int compute(void *largest) {
    for (int n = 1;; n++) {
        long result = fib(n);
        if (tine_cancelled()) return -ECANCELED;
        *(long *)largest = result;
        finished = n;
    }
}

static int beat(void *period) {
    tine_ticker ticker = tine_ticker_every(*(tine_time *)period);
    while (tine_ticker_wait(&ticker, TINE_FOREVER) > 0) {
        tine_time late = tine_now() - (ticker.next - ticker.period);
        printf("done with fib(%d); this beat is %.2f ms late\n", finished, (double)late / TINE_MS);
        fflush(stdout);
    }
    return 0;
}

int main(int argc, char **argv) {
    tine_time duration = only_number(argc, argv, usage, "MILLISECONDS", 2000, 3600000) * TINE_MS;
    tine_time period = 2 * duration / (2 * BEATS + 1);
    long largest = 0;

    TINE_SCOPE(scope, .deadline = tine_in(duration));
    int error = tine_spawn(scope, beat, &period);
    if (!error) error = tine_spawn(scope, compute, &largest);
    if (!error) error = tine_scope_wait(scope, TINE_FOREVER);
    if (error != -ETIMEDOUT) errx(1, "%s", strerror(-error));
    printf("fib(%d) = %ld\n", finished, largest);
}
