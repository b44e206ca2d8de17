#include "support/coroutines.h"
#include "support/system.h"

enum { MOST = 400, INPUTS = 3 };

/* Inputs come earlier in this array, but nodes are added in another order. */
static struct cell {
    struct cell *inputs[INPUTS];
    int node, error;
    uint64_t value;
} cells[MOST];

static uint64_t value_of(const struct cell *cell) {
    uint64_t value = (uint64_t)(cell - cells);
    for (int i = 0; i < INPUTS; i++)
        value = value * 31 + (cell->inputs[i] ? cell->inputs[i]->value : 0);
    return value | 1;
}

static int compute(void *raw) {
    struct cell *cell = raw;
    CHECK_EQUAL(cell->value, 0);
    if (cell->node % 37 == 0) tine_sleep(TINE_US);
    cell->value = value_of(cell);
    return cell->error;
}

static void check_run(tine_graph *graph, int count, uint64_t *seed, bool fails) {
    for (int i = 0; i < count; i++) {
        cells[i].value = 0;
        cells[i].error = fails && !random_below(seed, 40) ? -1000 - cells[i].node : 0;
    }
    int result = tine_graph_run(graph, TINE_FOREVER), wanted = 0;
    for (struct cell *cell = cells; cell < cells + count; cell++) {
        bool is_skipped = false;
        for (int i = 0; i < INPUTS; i++)
            is_skipped |= cell->inputs[i] && (!cell->inputs[i]->value || cell->inputs[i]->error);
        CHECK_EQUAL(cell->value, is_skipped ? 0 : value_of(cell));
        CHECK_EQUAL(tine_graph_result(graph, cell->node), is_skipped ? TINE_SKIPPED : cell->error);
        if (!is_skipped && cell->error && (!wanted || cell->error > wanted)) wanted = cell->error;
    }
    CHECK_EQUAL(result, wanted);
}

static void run_random_graphs(void) {
    uint64_t seed = 1;
    for (int round = 0; round < 5 + ROUNDS(30); round++) {
        int count = round < 4 ? round : (int)random_below(&seed, MOST);
        tine_graph *graph = tine_graph_new();
        for (int i = 0; i < count; i++) {
            struct cell *cell = &cells[i * 401 % count];
            *cell = (struct cell){.node = tine_graph_add(graph, NULL, compute, cell)};
            CHECK_EQUAL(cell->node, i);
        }
        for (int i = INPUTS; i < count * INPUTS; i++) {
            if (!random_below(&seed, 3)) continue;
            struct cell *input = cells[i / INPUTS].inputs[i % INPUTS] =
                &cells[random_below(&seed, (uint64_t)i / INPUTS)];
            CHECK_EQUAL(tine_graph_depend(graph, cells[i / INPUTS].node, input->node), 0);
        }
        for (int run = 0; run < 4; run++) check_run(graph, count, &seed, run % 2);
        tine_graph_free(graph);
    }
}

TEST(random_graphs_run_in_order_and_skip_what_depends_on_a_failure) {
    in_every_context(run_random_graphs);
}

static int meet_there(void *meeting) { return meet(meeting), 0; }

TEST(ready_nodes_all_run_at_once) {
    struct meeting meeting = {.expected = tine_workers()};
    tine_graph *graph = tine_graph_new();
    int root = tine_graph_add(graph, NULL, return_argument, NULL);
    for (unsigned i = 0; i < tine_workers(); i++)
        tine_graph_depend(graph, tine_graph_add(graph, NULL, meet_there, &meeting), root);
    CHECK_EQUAL(tine_graph_run(graph, TINE_FOREVER), 0);
    tine_graph_free(graph);
}

static int count_run(void *count) { return ++*(long *)count, 0; }

TEST_ONCE(chain_of_a_million_runs_and_its_cycle_is_found) {
    enum { COUNT = ROUNDS(1000000) };
    long runs = 0;
    tine_graph *graph = tine_graph_new();
    for (int i = 0; i < COUNT; i++)
        tine_graph_depend(graph, tine_graph_add(graph, NULL, count_run, &runs), i - 1);
    CHECK_EQUAL(tine_graph_run(graph, TINE_FOREVER), 0);
    CHECK_EQUAL(tine_graph_depend(graph, 0, COUNT - 1), 0);
    CHECK_EQUAL(tine_graph_run(graph, TINE_FOREVER), -ELOOP);
    CHECK(runs == COUNT && strncmp(tine_graph_cycle(graph), "#0 -> #1 -> #2", 14) == 0);
    tine_graph_free(graph);
}

static tine_graph *graph_of(const char *const *names, int count, const char *edges) {
    tine_graph *graph = tine_graph_new();
    for (int i = 0; i < count; i++) tine_graph_add(graph, names[i], return_argument, NULL);
    for (; *edges; edges += 2)
        CHECK_EQUAL(tine_graph_depend(graph, edges[1] - '0', edges[0] - '0'), 0);
    return graph;
}

TEST_ONCE(cycle_is_refused_and_only_its_nodes_are_named) {
    const char *names[] = {"before", "after", "a", "b\n", NULL};
    const char *cases[][2] = {{"0223344241", "a -> b? -> #4 -> a"}, {"0111", "after -> after"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        tine_graph *graph = graph_of(names, 5, cases[i][0]);
        CHECK(!tine_graph_cycle(graph));
        for (int run = 0; run < 2; run++) CHECK_EQUAL(tine_graph_run(graph, TINE_FOREVER), -ELOOP);
        CHECK(strcmp(tine_graph_cycle(graph), cases[i][1]) == 0);
        CHECK_EQUAL(tine_graph_result(graph, 0), TINE_SKIPPED);
        tine_graph_free(graph);
    }
}

TEST_ONCE(names_stay_text_in_graphviz) {
    tine_graph *graph =
        graph_of((const char *[]){"x\"]; evil [a=\"\\", "R&D\n\\N", NULL}, 3, "0112");
    char text[256] = "";
    FILE *file = fmemopen(text, sizeof text, "w"), *full = fopen("/dev/full", "w");
    CHECK_EQUAL(tine_graph_write_dot(graph, file), 0);
    CHECK(strcmp(text, "digraph {\n"
                       "    0 [label=\"x\\\"]; evil [a=\\\"\\\\\"];\n"
                       "    1 [label=\"R&amp;D\\n\\\\N\"];\n"
                       "    2 [label=\"#2\"];\n"
                       "    0 -> 1;\n    1 -> 2;\n}\n") == 0);
    CHECK_EQUAL(tine_graph_write_dot(graph, full), -ENOSPC);
    fclose(file);
    fclose(full);
    tine_graph_free(graph);
}

static int run_sleeper(tine_time deadline) {
    tine_graph *graph = tine_graph_new();
    int sleeper = tine_graph_add(graph, NULL, sleep_for_ever, NULL),
        after = tine_graph_add(graph, NULL, return_argument, NULL);
    tine_graph_depend(graph, after, sleeper);
    int result = tine_graph_run(graph, deadline);
    CHECK_EQUAL(tine_graph_result(graph, after), TINE_SKIPPED);
    tine_graph_free(graph);
    return result;
}

TEST(graph_honours_deadlines_and_cancellation) { check_waits(run_sleeper); }

static int meddle(void *graph) {
    CHECK_EQUAL(tine_graph_run(graph, TINE_FOREVER), -EBUSY);
    CHECK_EQUAL(tine_graph_add(graph, NULL, meddle, NULL), -EBUSY);
    CHECK_EQUAL(tine_graph_depend(graph, 0, 0), -EBUSY);
    return 0;
}

TEST_ONCE(misuse_of_a_graph_is_refused) {
    tine_graph *graph = tine_graph_new();
    char long_name[TINE_NODE_NAME_MAX + 2] = "";
    memset(long_name, 'n', sizeof long_name - 1);
    CHECK_EQUAL(tine_graph_add(graph, long_name, meddle, graph), -EINVAL);
    CHECK_EQUAL(tine_graph_add(graph, long_name + 1, meddle, graph), 0);
    CHECK(tine_graph_depend(graph, 0, 1) == -EINVAL &&
          tine_graph_depend(graph, -ENOMEM, 0) == -EINVAL);
    CHECK_EQUAL(tine_graph_run(graph, TINE_FOREVER), 0);
    tine_graph_free(graph);
}

static int build_and_run_short(void *k) {
    long runs = 0;
    fake.failures = 0;
    fake.fail_at = (intptr_t)k;
    tine_graph *graph = tine_graph_new();
    int error = graph ? 0 : -ENOMEM;
    for (int i = 0; i < 5 && !error; i++) {
        int node = tine_graph_add(graph, "node", count_run, &runs);
        error = MIN(node, 0);
        if (i && !error) error = tine_graph_depend(graph, i, i - 1);
    }
    if (!error) error = tine_graph_run(graph, TINE_FOREVER);
    fake.fail_at = 0;
    CHECK(error ? error == -ENOMEM : runs == 5);
    tine_graph_free(graph);
    return 0;
}

TEST_ONCE(kth_allocation_of_a_graph_fails_cleanly) {
    intptr_t k = 0;
    do {
        tine_pool *pool = new_pool((tine_pool_options){.workers = 1});
        tine_pool_run(pool, build_and_run_short, as_pointer(++k));
        tine_pool_free(pool);
    } while (fake.failures);
    CHECK(k > 12);
}
