/* Building a graph, and checking it for cycles. */
#include "algorithm/graph.h"

#include <limits.h>

tine_graph *tine_graph_new(void) { return allocate_lines(sizeof(tine_graph)); }

static void unprepare(tine_graph *graph) {
    free(graph->successors);
    free(graph->cycle);
    graph->successors = NULL;
    graph->cycle = NULL;
}

void tine_graph_free(tine_graph *graph) {
    if (!graph) return;
    if (graph->is_running) tine__die("tine_graph_free", "the graph is running");
    unprepare(graph);
    for (size_t i = 0; i < graph->node_count; i++) free(graph->nodes[i].name);
    free(graph->nodes);
    free(graph->edges);
    free(graph);
}

/* Returns the array with room for one more, or NULL. Its capacity is the next power of two. */
static void *with_room(void *array, size_t count, size_t size) {
    if (count == INT_MAX) return NULL;
    if (count & (count - 1)) return array;
    void *larger = allocate(MAX(2 * count, 1) * size);
    if (!larger) return NULL;
    copy_value(larger, array, count * size);
    free(array);
    return larger;
}

int tine_graph_add(tine_graph *graph, const char *name, int (*fn)(void *), void *arg) {
    size_t length = name ? strnlen(name, TINE_NODE_NAME_MAX + 1) : 0;
    if (!graph || !fn || length > TINE_NODE_NAME_MAX) return -EINVAL;
    if (graph->is_running) return -EBUSY;
    char *copy = name ? allocate(length + 1) : NULL;
    struct node *nodes =
        name && !copy ? NULL : with_room(graph->nodes, graph->node_count, sizeof *nodes);
    if (!nodes) return free(copy), -ENOMEM;
    unprepare(graph);
    copy_value(copy, name, length + 1);
    graph->nodes = nodes;
    nodes[graph->node_count] =
        (struct node){.fn = fn, .arg = arg, .graph = graph, .name = copy, .result = TINE_SKIPPED};
    return (int)graph->node_count++;
}

static bool has_node(const tine_graph *graph, int node) {
    return graph && (size_t)node < graph->node_count;
}

int tine_graph_depend(tine_graph *graph, int node, int prerequisite) {
    if (!has_node(graph, node) || !has_node(graph, prerequisite)) return -EINVAL;
    if (graph->is_running) return -EBUSY;
    struct edge *edges = with_room(graph->edges, graph->edge_count, sizeof *edges);
    if (!edges) return -ENOMEM;
    unprepare(graph);
    graph->edges = edges;
    edges[graph->edge_count++] = (struct edge){(unsigned)prerequisite, (unsigned)node};
    graph->nodes[node].prerequisites++;
    graph->nodes[prerequisite].dependents++;
    return 0;
}

int tine_graph_result(const tine_graph *graph, int node) {
    return !has_node(graph, node) ? -EINVAL
           : graph->is_running    ? -EBUSY
                                  : graph->nodes[node].result;
}

const char *tine_graph_cycle(const tine_graph *graph) { return graph ? graph->cycle : NULL; }

static void list_successors(tine_graph *graph) {
    unsigned end = 0;
    graph->root_count = 0;
    for (unsigned i = 0; i < graph->node_count; i++) {
        struct node *node = &graph->nodes[i];
        node->first_dependent = end += node->dependents;
        store_relaxed(&node->waits_for, node->prerequisites);
        if (!node->prerequisites) graph->successors[graph->edge_count + graph->root_count++] = i;
    }
    for (size_t i = graph->edge_count; i-- > 0;)
        graph->successors[--graph->nodes[graph->edges[i].from].first_dependent] =
            graph->edges[i].to;
}

/* Goes through the motions of a run, with its queue after the roots. Returns how many it reached.
 */
static size_t rehearse(tine_graph *graph) {
    unsigned *queue = graph->successors + graph->edge_count;
    size_t reached = graph->root_count;
    for (size_t i = 0; i < reached; i++) {
        struct node *node = &graph->nodes[queue[i]];
        for (unsigned j = 0; j < node->dependents; j++) {
            unsigned next = graph->successors[node->first_dependent + j];
            if (--graph->nodes[next].waits_for == 0) queue[reached++] = next;
        }
    }
    return reached;
}

/* Each node that was not reached waits for another such, so going backwards ends in a cycle. */
static char *find_cycle(tine_graph *graph) {
    size_t count = graph->node_count, length = 0;
    unsigned *before = allocate(2 * count * sizeof *before), at = 0;
    if (!before) return NULL;
    memset(before, 0, count * sizeof *before);
    for (struct edge *edge = graph->edges; edge < graph->edges + graph->edge_count; edge++)
        if (graph->nodes[edge->from].waits_for) before[at = edge->to] = edge->from;
    for (size_t i = 0; i < count; i++) at = before[at];
    unsigned *cycle = before + count, lowest = at;
    for (unsigned other = before[at]; other != at; other = before[other])
        lowest = MIN(lowest, other);
    at = lowest;
    do cycle[length++] = at = before[at];
    while (at != lowest);
    char *text = tine__describe_cycle(graph, cycle, length);
    free(before);
    return text;
}

int tine__prepare_graph(tine_graph *graph) {
    if (graph->successors) return graph->cycle ? -ELOOP : 0;
    graph->successors =
        allocate((graph->edge_count + graph->node_count + 1) * sizeof *graph->successors);
    if (!graph->successors) return -ENOMEM;
    list_successors(graph);
    if (rehearse(graph) == graph->node_count) return 0;
    if ((graph->cycle = find_cycle(graph))) return -ELOOP;
    unprepare(graph);
    return -ENOMEM;
}
