#include "flow/routes.h"

static ALWAYS_INLINE uint64_t load_bytes(const char *bytes, size_t size) {
    uint64_t word = 0;
    memcpy(&word, bytes, size);
    return word;
}

/* The last eight bytes, or all of fewer. Together with the length, it tells short texts apart. */
static ALWAYS_INLINE uint64_t tail_of(const char *text, size_t length) {
    if (length >= 8) return load_bytes(text + length - 8, 8);
    if (length >= 4) return load_bytes(text, 4) << 32 | load_bytes(text + length - 4, 4);
    return length ? load_bytes(text, 1) << 16 | load_bytes(text + length / 2, 1) << 8 |
                        load_bytes(text + length - 1, 1)
                  : 0;
}

static ALWAYS_INLINE uint64_t hash_edge(const struct routes *routes, const struct node *parent,
                                        const char *word, size_t length) {
    uint64_t hash = routes->seed ^ (uintptr_t)parent ^ length << 56;
    for (size_t i = 0; i + 8 < length; i += 8) hash = hash_word(load_bytes(word + i, 8), hash);
    return hash_word(tail_of(word, length), hash);
}

static ALWAYS_INLINE bool has_word(const struct node *node, const char *word, size_t length) {
    const char *own = (const char *)(node + 1);
    if (node->length != length) return false;
    for (size_t i = 0; i + 8 < length; i += 8)
        if (load_bytes(own + i, 8) != load_bytes(word + i, 8)) return false;
    return tail_of(own, length) == tail_of(word, length);
}

static ALWAYS_INLINE struct node *find_child(struct routes *routes, struct node *parent,
                                             const char *word, size_t length) {
    if (!parent->words) return NULL;
    uint64_t hash = hash_edge(routes, parent, word, length);
    for (struct hashed *entry = *table_chain(&routes->table, hash); entry; entry = entry->next) {
        struct node *node = (struct node *)entry;
        if (entry->hash == hash && node->parent == parent && has_word(node, word, length))
            return node;
    }
    return NULL;
}

static ALWAYS_INLINE size_t word_length(const char *word) {
    size_t length = 0;
    while (word[length] != '.' && word[length]) length++;
    return length;
}

static bool is_wildcard(const char *word, size_t length) {
    return length == 1 && (*word == '*' || *word == '#');
}

static bool has_children(const struct node *node) { return node->one || node->any || node->words; }

static void prune(struct routes *routes, struct node *node) {
    for (struct node *parent; (parent = node->parent) && !node->routes.first && !has_children(node);
         node = parent) {
        if (parent->one == node) {
            parent->one = NULL;
        } else if (parent->any == node) {
            parent->any = NULL;
        } else {
            parent->words--;
            tine__table_remove(&routes->table, &node->hashed);
        }
        free(node);
    }
}

static struct node *new_node(struct node *parent, size_t extra) {
    struct node *node = allocate(sizeof *node + extra);
    if (!node) return NULL;
    memset(node, 0, sizeof *node + extra);
    node->parent = parent;
    return node;
}

static struct node *word_child(struct routes *routes, struct node *parent, const char *word,
                               size_t length) {
    struct node *node = find_child(routes, parent, word, length);
    if (node || !(node = new_node(parent, length))) return node;
    memcpy(node + 1, word, node->length = length);
    node->hashed.hash = hash_edge(routes, parent, word, length);
    tine__table_add(&routes->table, &node->hashed);
    parent->words++;
    return node;
}

static struct node *wildcard_child(struct node *parent, char wildcard, bool is_beneath_any) {
    struct node **child = wildcard == '*' ? &parent->one : &parent->any;
    bool has_visits = wildcard == '#' && is_beneath_any;
    if (*child) return *child;
    *child = new_node(parent, has_visits ? MATCHERS * sizeof(uint64_t) : 0);
    if (*child && has_visits) (*child)->visits = (uint64_t *)(*child + 1);
    return *child;
}

static bool has_wildcard(const char *pattern, size_t length) {
    for (const char *word = pattern; word < pattern + length; word += word_length(word) + 1)
        if (is_wildcard(word, word_length(word))) return true;
    return false;
}

static struct node *make_path(struct routes *routes, const char *pattern, size_t length) {
    struct node *node = &routes->wild;
    bool is_beneath_any = false;
    for (const char *word = pattern; word <= pattern + length; word += word_length(word) + 1) {
        bool is_wild = is_wildcard(word, word_length(word));
        struct node *child = is_wild ? wildcard_child(node, *word, is_beneath_any)
                                     : word_child(routes, node, word, word_length(word));
        if (!child) return prune(routes, node), NULL;
        is_beneath_any |= is_wild && *word == '#';
        node = child;
    }
    return node;
}

bool tine__routes_add(struct routes *routes, struct route *route, const char *pattern,
                      size_t length) {
    route->node = has_wildcard(pattern, length)
                      ? make_path(routes, pattern, length)
                      : word_child(routes, &routes->exact, pattern, length);
    if (!route->node) return false;
    route->order = ++routes->added;
    list_append(&route->node->routes, &route->link);
    return true;
}

void tine__routes_remove(struct routes *routes, struct route *route) {
    list_remove(&route->node->routes, &route->link);
    prune(routes, route->node);
    route->node = NULL;
}

OUT_OF_LINE static bool grow(struct matches *matches) {
    bool is_first = matches->list == matches->few;
    struct match *list =
        reallocate(is_first ? NULL : matches->list, 4 * matches->room, sizeof *list);
    matches->is_short |= !list;
    if (!list) return false;
    if (is_first) memcpy(list, matches->few, sizeof matches->few);
    matches->list = list;
    matches->room *= 4;
    return true;
}

static ALWAYS_INLINE void collect(struct node *node, struct matches *out) {
    struct link *link = node->routes.first;
    if (link && out->count && out->list[out->count - 1].order > ((struct route *)link)->order)
        out->is_unsorted = true;
    for (; link; link = list_after(&node->routes, link)) {
        if (unlikely(out->count == out->room) && !grow(out)) return;
        struct route *route = (struct route *)link;
        out->list[out->count++] = (struct match){route->order, route, false};
    }
}

struct walk {
    struct routes *routes;
    const struct search *search;
    const char *end; /* where a word after the last would begin */
    struct matches *out;
};

static void descend(const struct walk *walk, struct node *node, const char *word);

/* Words are tried from left to right, so the first visit to a # covers all that later ones could.
 * Then no node meets a word twice, and the time is at most nodes times words. */
static ALWAYS_INLINE void skip_any(const struct walk *walk, struct node *node, const char *word) {
    if (unlikely(node->visits)) {
        uint64_t *last = &node->visits[walk->search->matcher];
        if (*last == walk->search->visit) return;
        *last = walk->search->visit;
    }
    if (!has_children(node)) {
        collect(node, walk->out);
        return;
    }
    for (; word != walk->end; word += word_length(word) + 1) descend(walk, node, word);
    descend(walk, node, word);
}

static void descend(const struct walk *walk, struct node *node, const char *word) {
    while (node) {
        if (node->any) skip_any(walk, node->any, word);
        if (word == walk->end) {
            collect(node, walk->out);
            return;
        }
        if (!node->words && !node->one) return;
        size_t length = word_length(word);
        struct node *child = find_child(walk->routes, node, word, length);
        word += length + 1;
        if (child && node->one) descend(walk, child, word);
        node = node->one ? node->one : child;
    }
}

static int by_order(const void *first, const void *second) {
    uint64_t left = ((const struct match *)first)->order,
             right = ((const struct match *)second)->order;
    return (left > right) - (left < right);
}

OUT_OF_LINE static void sort(struct matches *matches) {
    struct match *list = matches->list;
    if (list != matches->few) {
        int saved = errno;
        qsort(list, matches->count, sizeof *list, by_order);
        errno = saved;
        return;
    }
    for (size_t i = 1; i < matches->count; i++) {
        struct match moved = list[i], *place = &list[i];
        for (; place > list && place[-1].order > moved.order; place--) *place = place[-1];
        *place = moved;
    }
}

void tine__routes_match(struct routes *routes, const struct search *search, struct matches *out) {
    out->list = out->few;
    out->count = 0;
    out->room = sizeof out->few / sizeof *out->few;
    out->is_unsorted = out->is_short = false;
    struct node *exact = find_child(routes, &routes->exact, search->topic, search->length);
    if (exact) collect(exact, out);
    if (search->is_exact || !has_children(&routes->wild)) return;
    const char *end = search->topic + search->length + (search->length > 0);
    descend(&(struct walk){routes, search, end, out}, &routes->wild, search->topic);
    if (unlikely(out->is_unsorted)) sort(out);
}

struct match *tine__matches_find(struct matches *matches, uint64_t order) {
    return bsearch(&(struct match){.order = order}, matches->list, matches->count,
                   sizeof *matches->list, by_order);
}
