/* A coroutine runs a node, and goes on with one of those that this makes ready; each of the others
 * gets a coroutine. Forks would not do: a joiner helps only its own descendants, and would stand
 * idle beside other ready nodes. A node that fails counts nothing down, so what depends on it never
 * runs.
 */
#include "algorithm/graph.h"
#include "algorithm/task_scope.h"
#include "sched/placement.h"
#include "sched/wait.h"

static int run_from(void *first);

static void start(struct fiber *self, struct node *node) {
    if (submit(self, (struct job){.fn = run_from, .arg = node, .scope = node->graph->scope}) != 0)
        node->result = -ENOMEM;
}

/* Whoever is last sees what all the prerequisites wrote. */
static bool count_down(struct node *node) {
    if (node->prerequisites == 1) return true;
    note_release(node);
    if (atomic_fetch_sub_explicit(&node->waits_for, 1, memory_order_acq_rel) != 1) return false;
    note_acquire(node);
    return true;
}

static int run_from(void *first) {
    struct fiber *self = current_fiber();
    for (struct node *node = first, *next; node; node = next) {
        int result = is_cancelled(self) ? -ECANCELED : node->fn(node->arg);
        if ((node->result = MIN(result, 0))) break;
        const tine_graph *graph = node->graph;
        next = NULL;
        /* To give a turn it ends, for a node that it held could be stranded behind a long one. */
        bool goes_on = !turn_is_wanted(&self->home->agenda);
        if (unlikely(times_own_turns(&self->home->agenda))) watch(self->home);
        for (const unsigned *at = graph->successors + node->first_dependent,
                            *end = at + node->dependents;
             at < end; at++) {
            struct node *dependent = &graph->nodes[*at];
            if (!count_down(dependent)) continue;
            if (next || !goes_on)
                start(self, dependent);
            else
                next = dependent;
        }
    }
    return 0;
}

static int run(tine_graph *graph, tine_time deadline) {
    tine_scope_storage storage;
    tine_scope_options options = task_scope_options("graph", deadline);
    graph->scope = tine_scope_open(&storage, &options);
    for (size_t i = 0; i < graph->root_count; i++)
        start(current_fiber(), &graph->nodes[graph->successors[graph->edge_count + i]]);
    int failure = tine_scope_wait(graph->scope, TINE_FOREVER), error = 0;
    tine_scope_close(graph->scope);
    for (size_t i = 0; i < graph->node_count && (!error || error == -ECANCELED); i++)
        if (graph->nodes[i].result < 0) error = graph->nodes[i].result;
    return error_or_reason(error, failure);
}

int tine_graph_run(tine_graph *graph, tine_time deadline) {
    if (!graph) return -EINVAL;
    if (atomic_exchange(&graph->is_running, true)) return -EBUSY;
    int error = tine__prepare_graph(graph);
    for (size_t i = 0; i < graph->node_count; i++) {
        struct node *node = &graph->nodes[i];
        store_relaxed(&node->waits_for, node->prerequisites);
        node->result = TINE_SKIPPED;
    }
    if (!error) error = run(graph, deadline);
    graph->is_running = false;
    return error;
}
