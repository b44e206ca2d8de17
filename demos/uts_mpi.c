/* tine inside each MPI rank. The ranks draw subtrees from rank 0, and fork within each. */
#include <err.h>
#include <mpi.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tine.h>

#include "demo.h"
#include "uts_tree.h"

static const char usage[] = "usage: uts_mpi [T1|T3|T3L]\n"
                            "Counts the nodes of an Unbalanced Tree Search tree (default T1) "
                            "across the ranks of mpirun, and\n"
                            "says on which CPUs each rank did so. ./run demo uts_mpi starts two "
                            "ranks, each bound to a core.\n";

#define LEAST_SUBTREES 200

enum { ASK, ANSWER };

static const struct uts_tree *tree;
static struct uts_node *subtrees;
static long subtree_count;
static atomic_bool was_used[CPU_SETSIZE];

TINE_TASK(long, count, struct uts_node);

static long count(struct uts_node node) {
    int children = uts_child_count(tree, &node), cpu = sched_getcpu();
    if (cpu >= 0 && cpu < CPU_SETSIZE && !was_used[cpu]) was_used[cpu] = true;
    if (children == 0) return 1;
    long parts[children], nodes = 1;
    memset(parts, 0, sizeof parts);
    TINE_GROUP(group);
    for (int i = 0; i < children; i++) TINE_FORK_INTO(group, &parts[i], count, uts_child(&node, i));
    TINE_JOIN_ALL(group);
    for (int i = 0; i < children; i++) nodes += parts[i];
    return nodes;
}

/* Every rank makes the same list. Returns how many nodes lie above it. */
static long list_subtrees(void) {
    long first = 0, end = 1;
    struct uts_node *nodes = resize_or_exit(NULL, 1, sizeof *nodes);
    for (nodes[0] = uts_root(tree); first < end && end - first < LEAST_SUBTREES; first++) {
        int children = uts_child_count(tree, &nodes[first]);
        nodes = resize_or_exit(nodes, (size_t)(end + children), sizeof *nodes);
        for (int i = 0; i < children; i++) nodes[end++] = uts_child(&nodes[first], i);
    }
    subtrees = nodes + first;
    subtree_count = end - first;
    return first;
}

struct transfer {
    MPI_Request request;
    MPI_Status status;
};

static int is_complete(void *raw) {
    struct transfer *transfer = raw;
    int is_done;
    return MPI_Test(&transfer->request, &is_done, &transfer->status) == MPI_SUCCESS ? is_done
                                                                                    : -EIO;
}

/* As MPI_Recv, but the worker is free meanwhile. Returns the sender. */
/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it does not see that MPI_Test completes it. */
static int receive(long *number, int from, int tag) {
    struct transfer transfer;
    MPI_Irecv(number, 1, MPI_LONG, from, tag, MPI_COMM_WORLD, &transfer.request);
    if (tine_wait_until(is_complete, &transfer, TINE_FOREVER) < 0) errx(1, "a message was lost");
    return transfer.status.MPI_SOURCE;
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

/* It gets its turns even while rank 0's one worker counts. */
static int deal(void *ranks) {
    for (long next = 0, unused; next < subtree_count + *(int *)ranks; next++)
        MPI_Send(&next, 1, MPI_LONG, receive(&unused, MPI_ANY_SOURCE, ASK), ANSWER, MPI_COMM_WORLD);
    return 0;
}

static int draw_and_count(void *nodes) {
    for (long index = 0;; *(long *)nodes += count(subtrees[index])) {
        MPI_Send(&index, 1, MPI_LONG, 0, ASK, MPI_COMM_WORLD);
        receive(&index, 0, ANSWER);
        if (index >= subtree_count) return 0;
    }
}

/* Returns whether the rank kept inside its binding. */
static bool report(int rank, long nodes, const cpu_set_t *binding) {
    bool is_inside = true;
    printf("rank %d: %ld nodes, workers: %u, CPUs:", rank, nodes, tine_workers());
    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (was_used[cpu]) printf(" %zu", cpu);
        is_inside &= !was_used[cpu] || CPU_ISSET(cpu, binding);
    }
    printf(", %s its binding of %d\n", is_inside ? "inside" : "OUTSIDE", CPU_COUNT(binding));
    fflush(stdout);
    return is_inside;
}

int main(int argc, char **argv) {
    static const struct option options[] = {{"help", no_argument, NULL, 'h'}, {0}};
    next_option(argc, argv, options, usage);
    tree = uts_tree_named(optind < argc ? argv[optind] : "T1");
    if (!tree || argc - optind > 1) exit_with_usage(usage);
    int level, rank, ranks;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
    if (level < MPI_THREAD_MULTIPLE) errx(1, "this MPI cannot be called from several threads");
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    cpu_set_t binding;
    if (sched_getaffinity(0, sizeof binding, &binding) != 0) err(1, "sched_getaffinity");

    long above = list_subtrees(), own = 0, below = 0;
    {
        TINE_SCOPE(scope, .stack_size = 16 << 20); /* T3L is deep */
        if ((rank == 0 && tine_spawn(scope, deal, &ranks) != 0) ||
            tine_spawn(scope, draw_and_count, &own) != 0)
            errx(1, "out of memory");
    }
    bool is_inside = report(rank, own, &binding);
    MPI_Reduce(&own, &below, 1, MPI_LONG, MPI_SUM, 0, MPI_COMM_WORLD);
    MPI_Finalize();
    free(subtrees - above);
    if (rank == 0) printf("%s: %ld nodes on %d ranks\n", tree->name, above + below, ranks);
    if (rank == 0 && above + below != tree->nodes)
        errx(1, "the published count is %ld", tree->nodes);
    return !is_inside;
}
