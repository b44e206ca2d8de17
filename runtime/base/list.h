/* An intrusive, circular, doubly linked list. All-zero is an empty list, and a link in none. */
#ifndef TINE_BASE_LIST_H
#define TINE_BASE_LIST_H

#include "base/basics.h"

struct link {
    struct link *next, *previous;
};

struct list {
    struct link *first;
};

static inline bool link_is_listed(const struct link *link) { return link->next != NULL; }

/* NULL after the last. */
static inline struct link *list_after(const struct list *list, const struct link *link) {
    return link->next == list->first ? NULL : link->next;
}

static inline void list_append(struct list *list, struct link *link) {
    struct link *first = list->first;
    if (first) {
        *link = (struct link){first, first->previous};
        first->previous->next = link;
        first->previous = link;
    } else {
        list->first = link->next = link->previous = link;
    }
}

/* `rest` is not empty. */
static inline void list_prepend_all(struct list *list, struct list rest) {
    if (!list->first) {
        *list = rest;
        return;
    }
    struct link *last = list->first->previous, *new_last = rest.first->previous;
    last->next = rest.first;
    rest.first->previous = last;
    new_last->next = list->first;
    list->first->previous = new_last;
    list->first = rest.first;
}

static inline void list_prepend(struct list *list, struct link *link) {
    list_append(list, link);
    list->first = link;
}

static inline void list_remove(struct list *list, struct link *link) {
    if (link->next == link) {
        list->first = NULL;
    } else {
        link->next->previous = link->previous;
        link->previous->next = link->next;
        if (list->first == link) list->first = link->next;
    }
    link->next = NULL;
}

static inline struct link *list_take(struct list *list) {
    struct link *first = list->first;
    if (first) list_remove(list, first);
    return first;
}

#endif
