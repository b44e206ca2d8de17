#include "uts_tree.h"

#include <arpa/inet.h>
#include <math.h>
#include <nettle/sha1.h>
#include <string.h>
#include <strings.h>

static const struct uts_tree trees[] = {
    {"T1", 19, 0, 0, 4130071, 10},
    {"T3", 42, 8, 0.124875, 4112897, 1572},
    {"T3L", 7, 5, 0.200014, 111345631, 17844},
};

const struct uts_tree *uts_tree_named(const char *name) {
    for (size_t i = 0; i < sizeof trees / sizeof *trees; i++)
        if (strcasecmp(name, trees[i].name) == 0) return &trees[i];
    return NULL;
}

static struct uts_node hash(const uint8_t *prefix, size_t size, uint32_t number, int depth) {
    uint8_t message[SHA1_DIGEST_SIZE + sizeof number];
    number = htonl(number);
    memcpy(message, prefix, size);
    memcpy(message + size, &number, sizeof number);

    struct uts_node node = {.depth = depth};
    struct sha1_ctx sha1;
    sha1_init(&sha1);
    sha1_update(&sha1, size + sizeof number, message);
    sha1_digest(&sha1, sizeof node.digest, node.digest);
    return node;
}

struct uts_node uts_root(const struct uts_tree *tree) {
    static const uint8_t zeros[16];
    return hash(zeros, sizeof zeros, tree->seed, 0);
}

struct uts_node uts_child(const struct uts_node *parent, int index) {
    return hash(parent->digest, sizeof parent->digest, (uint32_t)index, parent->depth + 1);
}

int uts_child_count(const struct uts_tree *tree, const struct uts_node *node) {
    uint32_t last;
    memcpy(&last, node->digest + sizeof node->digest - sizeof last, sizeof last);
    double u = (ntohl(last) & 0x7fffffff) / 2147483648.0;
    if (!tree->fan_out) return node->depth < 10 ? (int)fmin(100, log(1 - u) / log(0.8)) : 0;
    if (node->depth == 0) return 2000;
    return u < tree->probability ? tree->fan_out : 0;
}
