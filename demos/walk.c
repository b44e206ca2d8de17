/* A recursive walk of a tree becomes an iterator, so two trees can be merged in step. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <tine.h>

#include "demo.h"

static const char usage[] =
    "usage: walk [COUNT]\n"
    "Walks a search tree of squares and one of cubes, each with a generator, and prints the\n"
    "first COUNT (default 20) numbers that are in either.\n";

#define NODES 1000

struct node {
    long value;
    struct node *left, *right;
};

/* A balanced tree of the powers of lo to hi - 1. */
static struct node *build(struct node *nodes, long lo, long hi, int power) {
    if (lo == hi) return NULL;
    long n = (lo + hi) / 2;
    nodes[n] = (struct node){n * n * (power == 3 ? n : 1), build(nodes, lo, n, power),
                             build(nodes, n + 1, hi, power)};
    return &nodes[n];
}

/* Yields from any depth. If the caller loses interest, the yield fails and the walk unwinds. */
static int walk(tine_generator *self, void *root) {
    struct node *node = root;
    if (!node) return 0;
    int error = walk(self, node->left);
    if (!error) error = tine_generator_yield(self, &node->value);
    return error ? error : walk(self, node->right);
}

int main(int argc, char **argv) {
    long count = only_number(argc, argv, usage, "COUNT", 20, NODES);
    static struct node nodes[2][NODES + 1];
    tine_generator *walks[2];
    long next[2];
    for (int i = 0; i < 2; i++) {
        struct node *root = build(nodes[i], 1, NODES + 1, i + 2);
        if (tine_generator_new(sizeof(long), walk, root, NULL, &walks[i])) errx(1, "out of memory");
        tine_generator_next(walks[i], &next[i]);
    }
    while (count--) {
        long least = next[0] < next[1] ? next[0] : next[1];
        printf("%ld\n", least);
        for (int i = 0; i < 2; i++)
            if (next[i] == least) tine_generator_next(walks[i], &next[i]);
    }
    for (int i = 0; i < 2; i++) tine_generator_free(walks[i]);
}
