/* A graph of calls and their dependencies, built once and run many times. A graph is for one caller
 * at a time; while it runs, calls that would change or run it give -EBUSY. */
#ifndef TINE_GRAPH_H
#define TINE_GRAPH_H

#include <stdio.h>

#include "time.h"

#define TINE_NODE_NAME_MAX 255

/* The result of a node that did not run. */
#define TINE_SKIPPED 1

typedef struct tine_graph tine_graph;

/* NULL if memory is short. */
TINE__API tine_graph *tine_graph_new(void);
TINE__API void tine_graph_free(tine_graph *graph);

/* fn runs in a coroutine, so it may wait and fork; a negative result is a failure. `name` is
 * copied, and may be NULL. Returns the node's number, counting from 0; or -EINVAL or -ENOMEM. */
TINE__API int tine_graph_add(tine_graph *graph, const char *name, int (*fn)(void *arg), void *arg);

/* Makes `node` run only after `prerequisite` has succeeded. Returns 0, -EINVAL or -ENOMEM. */
TINE__API int tine_graph_depend(tine_graph *graph, int node, int prerequisite);

/* Runs each node once, but none that depends on a failure. Returns 0, the error of the failed node
 * with the lowest number, -ETIMEDOUT, -ECANCELED or -ENOMEM; or, having run none, -ELOOP. */
TINE__API int tine_graph_run(tine_graph *graph, tine_time deadline);

/* Of the last run: 0, the node's error, or TINE_SKIPPED. -EINVAL if there is no such node. */
TINE__API int tine_graph_result(const tine_graph *graph, int node);

/* After -ELOOP, the nodes of one cycle, as in "a -> b -> a"; it lasts until the graph changes.
 * Else NULL. */
TINE__API const char *tine_graph_cycle(const tine_graph *graph);

/* Writes it in Graphviz's language, and flushes. Returns 0 or -errno. */
TINE__API int tine_graph_write_dot(const tine_graph *graph, FILE *file);

#endif
