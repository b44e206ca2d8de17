#include <omp.h>

#define PRAGMA(text) _Pragma(#text)
#define TASK(name, ...) static long name(__VA_ARGS__)
/* clang-format off */
#define BOTH(a, b, call, name, ...)                                                                \
    long a;                                                                                        \
    PRAGMA(omp task shared(a))                                                                     \
    a = name(__VA_ARGS__);                                                                         \
    long b = call;                                                                                 \
    PRAGMA(omp taskwait) (void)0
#define GROUP(g) (void)0
#define FORK_INTO(g, into, name, ...)                                                              \
    do {                                                                                           \
        long *result = into;                                                                       \
        PRAGMA(omp task)                                                                           \
        *result = name(__VA_ARGS__);                                                               \
    } while (0)
#define JOIN_ALL(g) PRAGMA(omp taskwait) (void)0
#define ROOT(call) __extension__({                                                                 \
        long result = 0;                                                                           \
        PRAGMA(omp parallel)                                                                       \
        PRAGMA(omp single)                                                                         \
        result = call;                                                                             \
        result;                                                                                    \
    })
/* clang-format on */
#include "kernels.h"

void contender_run(unsigned workers, void (*fn)(void)) {
    omp_set_num_threads((int)workers);
    fn();
    omp_pause_resource_all(omp_pause_hard);
}

/* The static schedule, with one call of the body for each thread. */
static size_t share_begins(size_t count, int offset) {
    return count * (size_t)(omp_get_thread_num() + offset) / (size_t)omp_get_num_threads();
}

void run_even_loop(size_t count, range_fn *body, void *data) {
#pragma omp parallel
    body(share_begins(count, 0), share_begins(count, 1), data);
}

void run_uneven_loop(size_t count, range_fn *body, void *data) {
#pragma omp parallel for schedule(dynamic)
    for (size_t i = 0; i < count; i++) body(i, i + 1, data);
}

double run_sum(const double *values, size_t count) {
    double sum = 0;
#pragma omp parallel reduction(+ : sum)
    sum += sum_range(values, share_begins(count, 0), share_begins(count, 1));
    return sum;
}
