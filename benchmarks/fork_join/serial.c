/* The plain program: a fork is a call. */
#define TASK(name, ...) static long name(__VA_ARGS__)
#define BOTH(a, b, call, name, ...) long a = name(__VA_ARGS__), b = call
#define GROUP(g) (void)0
#define FORK_INTO(g, into, name, ...) *(into) = name(__VA_ARGS__)
#define JOIN_ALL(g) (void)0
#include "kernels.h"

void contender_run(unsigned workers, void (*fn)(void)) {
    (void)workers;
    fn();
}

void run_even_loop(size_t count, range_fn *body, void *data) { body(0, count, data); }
void run_uneven_loop(size_t count, range_fn *body, void *data) { body(0, count, data); }
double run_sum(const double *values, size_t count) { return sum_range(values, 0, count); }
