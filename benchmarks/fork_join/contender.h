/* What each contender provides, and the leaf code that all of them call. */
#ifndef CONTENDER_H
#define CONTENDER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "uts_tree.h"

#ifdef __cplusplus
extern "C" {
#endif

#define QUEENS 12
#define MATRIX_ORDER 512
#define SHAPE_LEAVES 64

struct node {
    struct node *left, *right; /* both or neither */
    long value;
};

struct board {
    signed char column[QUEENS];
    int rows;
};

struct matrices {
    double a[MATRIX_ORDER][MATRIX_ORDER], b[MATRIX_ORDER][MATRIX_ORDER];
    double product[MATRIX_ORDER][MATRIX_ORDER];
};

enum shape {
    SHAPE_TRIVIAL, /* returns at once */
    SHAPE_LEAF,    /* n units of work */
    SHAPE_UNEVEN,  /* forks 1 unit and 10, then does 10 */
    SHAPE_GROUP,   /* forks n leaves */
    SHAPE_CHAIN,   /* forks the rest, then does a leaf */
    SHAPE_COMB,    /* forks a leaf, then does the rest */
    SHAPE_COMB_AFTER_TRIVIAL,
    SHAPE_GROUP_AFTER_TRIVIAL,
};

typedef void range_fn(size_t lo, size_t hi, void *data);

bool queen_is_safe(const struct board *board, int column);
size_t partition(int *items, size_t count); /* returns where the pivot went */
void multiply_row(struct matrices *matrices, size_t row);
long work(long units); /* returns `units` */
long churn(long seed); /* about 100 ns; returns 1 */
range_fn cheap_iterations, triangle_rows, work_iterations;
double sum_range(const double *values, size_t lo, size_t hi);

static inline uint64_t mix(uint64_t x) {
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
}

/* Starts `workers` threads, calls fn, and stops them. */
void contender_run(unsigned workers, void (*fn)(void));

long run_fib(int n);
long run_tree_sum(const struct node *root);
long run_skynet(long leaves);
long run_queens(void);
long run_quicksort(int *items, size_t count);
long run_multiply(struct matrices *matrices);
long run_uts(const struct uts_tree *tree);
long run_binomial(uint64_t seed);
long run_independent(long *results, long count);
long run_shape(enum shape kind, long n);
/* A balanced tree of `leaves` with one heavy leaf in each `stride`, a power of two; none if 0. */
long run_sparse(uint64_t leaves, uint64_t stride);
void run_even_loop(size_t count, range_fn *body, void *data);
void run_uneven_loop(size_t count, range_fn *body, void *data);
double run_sum(const double *values, size_t count);

#ifdef __cplusplus
}
#endif
#endif
