#ifndef TINE_ALGORITHM_GRAPH_H
#define TINE_ALGORITHM_GRAPH_H

#include <tine/graph.h>
#include <tine/scope.h>

#include "base/basics.h"

struct node {
    int (*fn)(void *);
    void *arg;
    tine_graph *graph;
    char *name;
    unsigned prerequisites;
    unsigned first_dependent, dependents; /* in `successors` */
    atomic_uint waits_for;                /* in this run */
    int result;
};

struct edge {
    unsigned from, to; /* `to` depends on `from` */
};

struct tine_graph {
    struct node *nodes;
    struct edge *edges;
    size_t node_count, edge_count;
    atomic_bool is_running;

    /* These follow from the above, and are dropped when that changes. */
    unsigned *successors; /* of each node in turn; and then the nodes that have no prerequisite */
    size_t root_count;
    char *cycle;

    tine_scope *scope; /* of this run */
};

/* Fills in what follows from the nodes and edges. Returns 0, -ELOOP or -ENOMEM. */
int tine__prepare_graph(tine_graph *graph);

/* "a -> b -> a", for `count` nodes that are given in the opposite order; or NULL. */
char *tine__describe_cycle(const tine_graph *graph, const unsigned *nodes, size_t count);

#endif
