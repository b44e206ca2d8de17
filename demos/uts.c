/* Forking in a loop, with a group, over a tree that is too lopsided to divide up in advance. */
#include <err.h>
#include <stdio.h>
#include <tine.h>

#include "demo.h"
#include "uts_tree.h"

static const char usage[] =
    "usage: uts [T1|T3|T3L]\n"
    "Counts the nodes of an Unbalanced Tree Search tree (default T1), and checks the published\n"
    "count. T1 and T3 have 4 million nodes; T3L has 111 million, and is 17,844 deep.\n";

#define NODES_PER_REPORT 65536

struct size {
    long nodes;
    int depth;
};

static const struct uts_tree *tree;

TINE_TASK(struct size, measure, struct uts_node);

static struct size measure(struct uts_node node) {
    static _Thread_local long visited;
    if (++visited % NODES_PER_REPORT == 0) progress_add(NODES_PER_REPORT);

    struct size whole = {1, node.depth};
    int children = uts_child_count(tree, &node);
    if (children == 0) return whole;

    struct size parts[children]; /* declared before the group, so that it outlives the forks */
    TINE_GROUP(group);
    for (int i = 0; i < children; i++)
        TINE_FORK_INTO(group, &parts[i], measure, uts_child(&node, i));
    TINE_JOIN_ALL(group);

    for (int i = 0; i < children; i++) {
        whole.nodes += parts[i].nodes;
        if (parts[i].depth > whole.depth) whole.depth = parts[i].depth;
    }
    return whole;
}

int main(int argc, char **argv) {
    static const struct option options[] = {{"help", no_argument, NULL, 'h'}, {0}};
    next_option(argc, argv, options, usage);
    tree = uts_tree_named(optind < argc ? argv[optind] : "T1");
    if (!tree || argc - optind > 1) exit_with_usage(usage);

    progress_start(tree->name, tree->nodes);
    double began = seconds_now();
    struct size size = measure(uts_root(tree));
    double took = seconds_now() - began;
    progress_stop();

    printf("%s: %ld nodes, depth %d\n%.3f s, workers: %u\n", tree->name, size.nodes, size.depth,
           took, tine_workers());
    if (size.nodes != tree->nodes || size.depth != tree->depth)
        errx(1, "the published figures are %ld and %d", tree->nodes, tree->depth);
}
