/* The smallest fork/join program. It forks at every level: tine finds the cutoff by itself. */
#include <stdio.h>
#include <tine.h>

#include "demo.h"

static const char usage[] = "usage: fib [N]\n"
                            "Computes Fibonacci number N (default 42) by naive recursion.\n";

TINE_TASK(long, fib, int);

static long fib(int n) {
    if (n < 2) return n;
    TINE_FORK(a, fib, n - 1); /* another worker may take this call... */
    long b = fib(n - 2);      /* ...while we make this one */
    return TINE_JOIN(a) + b;
}

int main(int argc, char **argv) {
    int n = (int)only_number(argc, argv, usage, "N", 42, 92);

    progress_start("fib", 0);
    double began = seconds_now();
    long result = fib(n);
    double took = seconds_now() - began;
    progress_stop();
    printf("fib(%d) = %ld\n%.3f s, workers: %u\n", n, result, took, tine_workers());
}
