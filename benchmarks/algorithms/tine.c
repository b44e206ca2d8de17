/* With FROM_TASK, everything is timed inside a coroutine. */
#include <stdlib.h>
#include <tine.h>

#include "contender.h"

static void (*measure_all)(void);

static int start_measuring(void *unused) { return measure_all(), unused != NULL; }

static int enter(void *unused) {
    if (!FROM_TASK) return start_measuring(unused);
    TINE_SCOPE(scope);
    return tine_spawn(scope, start_measuring, unused);
}

void contender_run(unsigned workers, void (*fn)(void)) {
    tine_pool *pool;
    measure_all = fn;
    if (tine_pool_new(&(tine_pool_options){.workers = workers}, &pool) != 0) abort();
    tine_pool_run(pool, enter, NULL);
    tine_pool_free(pool);
}

void run_sort_by_key(uint64_t *items, size_t count) {
    tine_sort_by_key(items, count, sizeof *items, TINE_KEY_ITSELF(uint64_t));
}
void run_sort_by_comparator(uint64_t *items, size_t count) {
    tine_sort(items, count, sizeof *items, compare_numbers);
}

TINE_LOOP(map_one, uint64_t *, const uint64_t *, int);
static void map_one(size_t i, uint64_t *out, const uint64_t *in, int rounds) {
    out[i] = work_on(in[i], rounds) + i;
}

void run_map(uint64_t *out, const uint64_t *in, size_t count, int rounds) {
    TINE_FOR(0, count, map_one, out, in, rounds);
}

static void fold(void *acc, size_t lo, size_t hi, void *in) {
    uint64_t sum = 0;
    for (; lo < hi; lo++) sum += ((uint64_t *)in)[lo];
    *(uint64_t *)acc += sum;
}

static void combine(void *acc, const void *right, void *in) {
    (void)in, *(uint64_t *)acc += *(const uint64_t *)right;
}

uint64_t run_sum(const uint64_t *in, size_t count) {
    uint64_t sum = 0;
    tine_reduce(0, count, &sum, sizeof sum, fold, combine, (void *)in);
    return sum;
}

struct job {
    uint64_t *out;
    const uint64_t *in;
    uint64_t number;
    int rounds;
};

static size_t search(size_t lo, size_t hi, void *raw) {
    const struct job job = *(struct job *)raw;
    while (lo < hi && work_on(job.in[lo], job.rounds) != job.number) lo++;
    return lo;
}

size_t run_find(const uint64_t *in, size_t count, uint64_t sought, int rounds) {
    return tine_find_first(0, count, search, &(struct job){NULL, in, sought, rounds});
}

TINE_OPERATOR(uint64_t, add);
static uint64_t add(uint64_t left, uint64_t right) { return left + right; }

void run_scan(uint64_t *out, const uint64_t *in, size_t count) {
    TINE_SCAN_INCLUSIVE(out, in, count, add, 0);
}

static bool keep(const void *item, void *rounds) {
    return is_wanted(*(const uint64_t *)item, *(int *)rounds);
}

size_t run_filter(uint64_t *out, const uint64_t *in, size_t count, int rounds) {
    return tine_filter(out, in, count, sizeof *in, keep, &rounds);
}

static int transpose_tile(tine_tile tile, unsigned slot, void *raw) {
    (void)slot;
    const struct job job = *(struct job *)raw;
    for (size_t row = tile.row_begin; row < tile.row_end; row++)
        for (size_t column = tile.column_begin; column < tile.column_end; column++)
            job.out[column * job.number + row] =
                work_on(job.in[row * job.number + column], job.rounds);
    return 0;
}

void run_transpose(uint64_t *out, const uint64_t *in, size_t side, int rounds) {
    tine_loop_2d((tine_tile){0, side, 0, side}, transpose_tile,
                 &(struct job){out, in, side, rounds}, NULL);
}

struct counter {
    uint64_t next, end;
};

static int produce(void *item, void *raw) {
    struct counter *counter = raw;
    return (*(uint64_t *)item = counter->next++) == counter->end ? TINE_DONE : 0;
}

static int transform(void *item, void *rounds) {
    return *(uint64_t *)item = work_on(*(uint64_t *)item, *(int *)rounds), 0;
}
static int consume(void *item, void *total) {
    return *(uint64_t *)total = fold_in_order(*(uint64_t *)total, *(uint64_t *)item), 0;
}

uint64_t run_pipeline(uint64_t count, int rounds) {
    uint64_t total = 0;
    tine_stage stages[] = {{TINE_IN_ORDER, produce, &(struct counter){0, count}},
                           {TINE_PARALLEL, transform, &rounds},
                           {TINE_IN_ORDER, consume, &total}};
    tine_pipeline(stages, 3, &(tine_pipeline_options){.in_flight = ITEMS_IN_FLIGHT}, TINE_FOREVER);
    return total;
}

static const struct wavefront *square;

static int run_node(void *cell) {
    return compute_cell(square, (size_t)((uint64_t *)cell - square->cells)), 0;
}
static void run_graph(void *graph) { tine_graph_run(graph, TINE_FOREVER); }

void with_graph(const struct wavefront *wave, void (*measure)(void (*)(void *), void *)) {
    tine_graph *graph = tine_graph_new();
    square = wave;
    for (int i = 0, side = (int)wave->side; i < side * side; i++) {
        tine_graph_add(graph, NULL, run_node, &wave->cells[i]);
        if (i >= side) tine_graph_depend(graph, i, i - side);
        if (i % side) tine_graph_depend(graph, i, i - 1);
    }
    measure(run_graph, graph);
    tine_graph_free(graph);
}
