/* FFTW on tine's workers. The whole adapter is the two functions at the top. */
#include <err.h>
#include <fftw3.h>
#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <tine.h>

#include "demo.h"

typedef void *fftw_job(char *);

TINE_LOOP(run_job, fftw_job *, char *, size_t);

static void run_job(size_t i, fftw_job *work, char *jobs, size_t size) { work(jobs + i * size); }

static void parallel_loop(fftw_job *work, char *jobs, size_t size, int count, void *unused) {
    (void)unused;
    TINE_FOR(0, (size_t)count, run_job, work, jobs, size); /* a job may call this again */
}

static atomic_int depth, deepest;

static void counted_loop(fftw_job *work, char *jobs, size_t size, int count, void *unused) {
    int own = ++depth;
    for (int seen = deepest; own > seen && !atomic_compare_exchange_weak(&deepest, &seen, own);)
        continue;
    parallel_loop(work, jobs, size, count, unused);
    depth--;
}

static const char usage[] =
    "usage: fft [THREADS]\n"
    "Runs the same FFTW plans on FFTW's own threads and on tine, checks that the results have the\n"
    "same bits, and times both. The plans are made for that many threads (default: the workers).\n";

static void execute(void *plan) { fftw_execute(plan); }

static void compare(const char *name, int rank, const int *sides) {
    size_t count = 1;
    for (int i = 0; i < rank; i++) count *= (size_t)sides[i];
    fftw_complex *in = fftw_alloc_complex(count), *out = fftw_alloc_complex(count),
                 *own = fftw_alloc_complex(count);
    if (!in || !out || !own) errx(1, "out of memory");
    for (size_t i = 0; i < count; i++) in[i][0] = sin((double)i), in[i][1] = cos(3.0 * (double)i);
    fftw_plan plan = fftw_plan_dft(rank, sides, in, out, FFTW_FORWARD, FFTW_ESTIMATE);

    fftw_threads_set_callback(NULL, NULL);
    fftw_execute_dft(plan, in, own);
    fftw_threads_set_callback(counted_loop, NULL);
    deepest = 0;
    fftw_execute(plan);
    if (memcmp((void *)own, (void *)out, count * sizeof *out) != 0)
        errx(1, "%s: the results differ", name);

    double seconds[2] = {INFINITY, INFINITY};
    for (int round = 0; round < 6; round++) {
        fftw_threads_set_callback(round % 2 ? parallel_loop : NULL, NULL);
        seconds[round % 2] = fmin(seconds[round % 2], least_seconds(execute, plan));
    }
    print_comparison(name, seconds[0], seconds[1]);
    if (deepest > 1) printf("%-28s had %d loops open at once\n", "", (int)deepest);
    fftw_destroy_plan(plan);
    fftw_free(in);
    fftw_free(out);
    fftw_free(own);
}

int main(int argc, char **argv) {
    int threads = (int)only_number(argc, argv, usage, "THREADS", 0, 256);
    if (!fftw_init_threads()) errx(1, "FFTW cannot start its threads");
    fftw_plan_with_nthreads(threads ? threads : (int)tine_workers());
    compare("4,096", 1, (int[]){4096});
    compare("1,048,576", 1, (int[]){1 << 20});
    compare("128 x 128", 2, (int[]){128, 128});
    compare("2 x 300 x 500", 3, (int[]){2, 300, 500});
    fftw_cleanup_threads();
}
