/* Finds the patterns that match a topic, as an AMQP topic exchange does. Words lie between dots and
 * may be empty; but the empty text has no word at all.
 *
 * Patterns with wildcards form a tree of words, whose edges are in one hash table. Any other is a
 * single edge from a root of its own, so that it takes one look-up. */
#ifndef TINE_FLOW_ROUTES_H
#define TINE_FLOW_ROUTES_H

#include "base/list.h"
#include "parts/table.h"

/* How many matches may be in progress at once. Changes need all of them to be kept out. */
#define MATCHERS 16

struct node {
    struct hashed hashed; /* by its parent and its word, which follows it */
    struct node *parent;
    size_t length;
    struct list routes;
    struct node *one, *any; /* its children for * and # */
    size_t words;           /* how many others it has */
    uint64_t *visits;       /* of a # beneath another: the last one of each matcher */
};

struct route {
    struct link link;
    struct node *node;
    uint64_t order; /* of adding, from 1 */
};

/* All-zero is empty. */
struct routes {
    struct table table;
    uint64_t seed, added;
    struct node exact, wild;
};

struct match {
    uint64_t order;
    struct route *route;
    bool is_owed; /* see bus.h */
};

/* In order of adding. */
struct matches {
    struct match *list;
    size_t count, room;
    bool is_unsorted, is_short; /* of memory */
    struct match few[16];
};

struct search {
    const char *topic;
    size_t length;
    bool is_exact;    /* wildcards do not match it */
    unsigned matcher; /* below MATCHERS */
    uint64_t visit;   /* not 0, and new for that matcher */
};

/* Returns false if there is no memory. */
bool tine__routes_add(struct routes *routes, struct route *route, const char *pattern,
                      size_t length);
void tine__routes_remove(struct routes *routes, struct route *route);

/* Fills *out, which then needs matches_destroy. */
void tine__routes_match(struct routes *routes, const struct search *search, struct matches *out);

/* NULL if it is not among them. */
struct match *tine__matches_find(struct matches *matches, uint64_t order);

static inline void matches_destroy(struct matches *matches) {
    if (unlikely(matches->list != matches->few)) free(matches->list);
}

#endif
