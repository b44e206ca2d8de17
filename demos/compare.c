/* Three jobs, each written three ways: serially, with pthreads (a thread a chunk), and with tine.
 */
#include <err.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <tine.h>

#include "demo.h"
#include "escape_time.h"
#include "uts_tree.h"

static const char usage[] = "usage: compare\n"
                            "Times three jobs serially, with pthreads and with tine.\n";

/* pthreads: split `count` pieces of work into equal chunks, and add up their results. */

struct chunk {
    pthread_t thread;
    long (*piece)(size_t);
    size_t lo, hi;
    long sum;
};

static long sum_of(long (*piece)(size_t), size_t lo, size_t hi) {
    long sum = 0;
    for (size_t i = lo; i < hi; i++) sum += piece(i);
    return sum;
}

static void *run_chunk(void *raw) {
    struct chunk *chunk = raw;
    chunk->sum = sum_of(chunk->piece, chunk->lo, chunk->hi);
    return NULL;
}

static long sum_on_threads(long (*piece)(size_t), size_t count) {
    size_t threads = tine_workers();
    struct chunk chunks[threads];
    for (size_t i = 0; i < threads; i++) {
        chunks[i] = (struct chunk){
            .piece = piece, .lo = count * i / threads, .hi = count * (i + 1) / threads};
        if (pthread_create(&chunks[i].thread, NULL, run_chunk, &chunks[i]) != 0)
            errx(1, "cannot start a thread");
    }
    long sum = 0;
    for (size_t i = 0; i < threads; i++) {
        pthread_join(chunks[i].thread, NULL);
        sum += chunks[i].sum;
    }
    return sum;
}

/* Fibonacci: all overhead, and no work to hide it behind. */

enum { FIB_N = 40, FIB_SPLITS = 8 };

static long plain_fib(int n) { return n < 2 ? n : plain_fib(n - 1) + plain_fib(n - 2); }

/* The call that is reached by the left and right turns in the bits of `path`. */
static long fib_piece(size_t path) {
    return plain_fib(FIB_N - FIB_SPLITS - __builtin_popcountl(path));
}

TINE_TASK(long, fib, int);
static long fib(int n) {
    if (n < 2) return n;
    TINE_FORK(a, fib, n - 1);
    long b = fib(n - 2);
    return TINE_JOIN(a) + b;
}

static long fib_serial(void) { return plain_fib(FIB_N); }
static long fib_pthreads(void) { return sum_on_threads(fib_piece, 1 << FIB_SPLITS); }
static long fib_tine(void) { return fib(FIB_N); }

/* Mandelbrot: a loop whose middle columns cost the most. */

enum { WIDTH = 800, HEIGHT = 600 };

static long column_steps(size_t column) {
    long steps = 0;
    for (size_t row = 0; row < HEIGHT; row++) steps += escape_time(column, row, WIDTH, HEIGHT);
    return steps;
}

static void add_columns(size_t lo, size_t hi, void *steps) {
    *(atomic_long *)steps += sum_of(column_steps, lo, hi);
}

static long mandelbrot_serial(void) { return sum_of(column_steps, 0, WIDTH); }
static long mandelbrot_pthreads(void) { return sum_on_threads(column_steps, WIDTH); }
static long mandelbrot_tine(void) {
    atomic_long steps = 0;
    tine_for(0, WIDTH, add_columns, &steps);
    return steps;
}

/* Unbalanced Tree Search: a few of the root's children hold nearly all the nodes. */

static const struct uts_tree *tree;
static struct uts_node root;

static long plain_count(struct uts_node node) {
    long nodes = 1;
    for (int i = 0, children = uts_child_count(tree, &node); i < children; i++)
        nodes += plain_count(uts_child(&node, i));
    return nodes;
}

static long count_under_root(size_t i) { return plain_count(uts_child(&root, (int)i)); }

TINE_TASK(long, count, const struct uts_node *, int);
static long count(const struct uts_node *parent, int index) {
    struct uts_node node = parent ? uts_child(parent, index) : root;
    int children = uts_child_count(tree, &node);
    if (children == 0) return 1;
    long nodes = 1, counts[children];
    TINE_GROUP(group);
    for (int i = 0; i < children; i++) TINE_FORK_INTO(group, &counts[i], count, &node, i);
    TINE_JOIN_ALL(group);
    for (int i = 0; i < children; i++) nodes += counts[i];
    return nodes;
}

static long uts_serial(void) { return plain_count(root); }
static long uts_pthreads(void) {
    return 1 + sum_on_threads(count_under_root, (size_t)uts_child_count(tree, &root));
}
static long uts_tine(void) { return count(NULL, 0); }

static void compare(const char *job, long (*const ways[3])(void)) {
    double best[3] = {1e9, 1e9, 1e9};
    long expected = 0;
    progress_start(job, 9);
    for (int run = 0; run < 9; run++) {
        double began = seconds_now();
        long result = ways[run % 3]();
        double took = seconds_now() - began;
        if (took < best[run % 3]) best[run % 3] = took;
        if (run == 0) expected = result;
        if (result != expected)
            errx(1, "%s: got %ld, but the serial run %ld", job, result, expected);
        progress_add(1);
    }
    progress_stop();
    printf("%-12s %6.0f ms", job, best[0] * 1e3);
    for (int way = 1; way < 3; way++)
        printf(" %7.0f ms %5.2fx", best[way] * 1e3, best[0] / best[way]);
    printf("   %ld\n", expected);
}

int main(int argc, char **argv) {
    static const struct option options[] = {{"help", no_argument, NULL, 'h'}, {0}};
    next_option(argc, argv, options, usage);
    if (optind < argc) exit_with_usage(usage);
    tree = uts_tree_named("T3");
    root = uts_root(tree);

    printf("Workers: %u. Best of three runs, with the speed-up over serial.\n\n", tine_workers());
    printf("%-12s %9s %17s %17s   %s\n", "", "serial", "pthreads", "tine", "result");
    compare("fib(40)", (long (*[])(void)){fib_serial, fib_pthreads, fib_tine});
    compare("mandelbrot",
            (long (*[])(void)){mandelbrot_serial, mandelbrot_pthreads, mandelbrot_tine});
    compare("UTS T3", (long (*[])(void)){uts_serial, uts_pthreads, uts_tine});
    puts("\nAll three ways gave the same results.");
}
