/* The recursive kernels, written once for C and C++. None has a cutoff. A contender defines:
 *
 *   TASK(name, types...)               declares a static function that returns long
 *   BOTH(a, b, call, name, args...)    declares a = name(args...), forked, and b = call
 *   GROUP(g), FORK_INTO(g, into, name, args...), JOIN_ALL(g)
 *   ROOT(call)                         the value of an outermost call, if that needs wrapping */
#include "contender.h"

#ifndef ROOT
#define ROOT(call) call
#endif

TASK(fib, int);
static long fib(int n) {
    if (n < 2) return n;
    BOTH(a, b, fib(n - 2), fib, n - 1);
    return a + b;
}
long run_fib(int n) { return ROOT(fib(n)); }

TASK(tree_sum, const struct node *);
static long tree_sum(const struct node *node) {
    if (!node->left) return node->value;
    BOTH(left, right, tree_sum(node->right), tree_sum, node->left);
    return left + right + node->value;
}
long run_tree_sum(const struct node *root) { return ROOT(tree_sum(root)); }

static inline long total(const long *parts, long count) {
    long sum = 0;
    for (long i = 0; i < count; i++) sum += parts[i];
    return sum;
}

TASK(skynet, long, long);
static long skynet(long first, long leaves) {
    if (leaves == 1) return first;
    long sums[10], each = leaves / 10;
    GROUP(g);
    for (int i = 0; i < 10; i++) FORK_INTO(g, &sums[i], skynet, first + i * each, each);
    JOIN_ALL(g);
    return total(sums, 10);
}
long run_skynet(long leaves) { return ROOT(skynet(0, leaves)); }

TASK(queens, struct board);
static long queens(struct board board) {
    if (board.rows == QUEENS) return 1;
    long solutions[QUEENS];
    int forks = 0;
    GROUP(g);
    for (int column = 0; column < QUEENS; column++) {
        if (!queen_is_safe(&board, column)) continue;
        struct board next = board;
        next.column[next.rows++] = (signed char)column;
        FORK_INTO(g, &solutions[forks], queens, next);
        forks++;
    }
    JOIN_ALL(g);
    return total(solutions, forks);
}
long run_queens(void) {
    struct board empty = {{0}, 0};
    return ROOT(queens(empty));
}

TASK(quicksort, int *, size_t);
static long quicksort(int *items, size_t count) {
    if (count < 2) return (long)count;
    size_t pivot = partition(items, count);
    BOTH(low, high, quicksort(items + pivot + 1, count - pivot - 1), quicksort, items, pivot);
    return low + high + 1;
}
long run_quicksort(int *items, size_t count) { return ROOT(quicksort(items, count)); }

TASK(multiply, struct matrices *, size_t, size_t);
static long multiply(struct matrices *matrices, size_t lo, size_t hi) {
    if (hi - lo == 1) {
        multiply_row(matrices, lo);
        return 1;
    }
    size_t middle = lo + (hi - lo) / 2;
    BOTH(top, bottom, multiply(matrices, middle, hi), multiply, matrices, lo, middle);
    return top + bottom;
}
long run_multiply(struct matrices *matrices) { return ROOT(multiply(matrices, 0, MATRIX_ORDER)); }

TASK(uts, const struct uts_tree *, const struct uts_node *, int);
static long uts(const struct uts_tree *tree, const struct uts_node *parent, int index) {
    struct uts_node node = parent ? uts_child(parent, index) : uts_root(tree);
    const struct uts_node *self = &node;
    int children = uts_child_count(tree, self);
    if (children == 0) return 1;
    long *sizes = (long *)__builtin_alloca((size_t)children * sizeof *sizes);
    GROUP(g);
    for (int i = 0; i < children; i++) FORK_INTO(g, &sizes[i], uts, tree, self, i);
    JOIN_ALL(g);
    return 1 + total(sizes, children);
}
long run_uts(const struct uts_tree *tree) { return ROOT(uts(tree, NULL, 0)); }

/* As lopsided as UTS T3, at a few nanoseconds a node. */
TASK(binomial, uint64_t, int);
static long binomial(uint64_t id, int depth) {
    if (depth > 13 && id % 4096 >= 2047) return 1;
    BOTH(a, b, binomial(mix(id + 2), depth + 1), binomial, mix(id + 1), depth + 1);
    return a + b + 1;
}
long run_binomial(uint64_t seed) { return ROOT(binomial(seed, 0)); }

TASK(independent_task, long);
static long independent_task(long i) { return churn(i); }
static long independent(long *results, long count) {
    GROUP(g);
    for (long i = 0; i < count; i++) FORK_INTO(g, &results[i], independent_task, i);
    JOIN_ALL(g);
    return total(results, count);
}
long run_independent(long *results, long count) { return ROOT(independent(results, count)); }

/* One function for every shape, since only self-recursive forks can be hidden. */
TASK(shape, enum shape, long);
static long shape_group(enum shape first, long first_n, enum shape rest, long count) {
    long done[SHAPE_LEAVES];
    GROUP(g);
    FORK_INTO(g, &done[0], shape, first, first_n);
    for (long i = 1; i < count; i++) FORK_INTO(g, &done[i], shape, rest, 1);
    JOIN_ALL(g);
    return total(done, count);
}
static long shape_uneven(void) {
    long short_one, long_one;
    GROUP(g);
    FORK_INTO(g, &short_one, shape, SHAPE_LEAF, 1);
    FORK_INTO(g, &long_one, shape, SHAPE_LEAF, 10);
    long own = work(10);
    JOIN_ALL(g);
    return short_one + long_one + own;
}
static long shape_pair(enum shape first, long first_n, enum shape second, long second_n) {
    BOTH(a, b, shape(second, second_n), shape, first, first_n);
    return a + b;
}
static long shape(enum shape kind, long n) {
    switch (n ? kind : SHAPE_TRIVIAL) {
    case SHAPE_LEAF:
        return work(n);
    case SHAPE_UNEVEN:
        return shape_uneven();
    case SHAPE_GROUP:
        return shape_group(SHAPE_LEAF, 1, SHAPE_LEAF, n);
    case SHAPE_CHAIN:
        return shape_pair(SHAPE_CHAIN, n - 1, SHAPE_LEAF, 1);
    case SHAPE_COMB:
        return shape_pair(SHAPE_LEAF, 1, SHAPE_COMB, n - 1);
    case SHAPE_COMB_AFTER_TRIVIAL:
        return shape_pair(SHAPE_COMB, n, SHAPE_TRIVIAL, 0);
    case SHAPE_GROUP_AFTER_TRIVIAL:
        return shape_group(SHAPE_GROUP, n, SHAPE_TRIVIAL, 8);
    default:
        return 0;
    }
}
long run_shape(enum shape kind, long n) { return ROOT(shape(kind, n)); }

TASK(sparse, uint64_t, uint64_t, uint64_t);
static long sparse(uint64_t lo, uint64_t hi, uint64_t stride) {
    if (hi - lo == 1)
        return stride && ((lo ^ mix(lo | (stride - 1))) & (stride - 1)) == 0 ? work(1) : 0;
    uint64_t middle = lo + (hi - lo) / 2;
    BOTH(a, b, sparse(middle, hi, stride), sparse, lo, middle, stride);
    return a + b;
}
long run_sparse(uint64_t leaves, uint64_t stride) { return ROOT(sparse(0, leaves, stride)); }
