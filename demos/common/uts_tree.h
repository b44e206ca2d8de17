/* The trees of Unbalanced Tree Search (Olivier et al., UTS 2.1). A node is a SHA-1 digest, which
 * decides how many children it has, so no shape can be known without walking it. */
#ifndef UTS_TREE_H
#define UTS_TREE_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct uts_tree {
    const char *name;
    uint32_t seed;
    int fan_out;        /* 0 for the geometric tree; else what a node has if it has any children */
    double probability; /* that it has them */
    long nodes;         /* as published */
    int depth;
};

struct uts_node {
    uint8_t digest[20];
    int depth;
};

/* T1, T3 or T3L, in either case; else NULL. */
const struct uts_tree *uts_tree_named(const char *name);

struct uts_node uts_root(const struct uts_tree *tree);
struct uts_node uts_child(const struct uts_node *parent, int index);
int uts_child_count(const struct uts_tree *tree, const struct uts_node *node);

#ifdef __cplusplus
}
#endif
#endif
