#include "parts/timers.h"

static void place(struct timer **at, struct timer *timer) {
    *at = timer;
    if (timer) timer->referrer = at;
}

/* Returns the earlier, with the other as its first child. The result's sibling is not set. */
static struct timer *meld(struct timer *a, struct timer *b) {
    if (!a || !b) return a ? a : b;
    struct timer *earlier = b->deadline < a->deadline ? b : a, *later = earlier == a ? b : a;
    place(&later->sibling, earlier->child);
    place(&earlier->child, later);
    return earlier;
}

/* In pairs from the left, then from the right, which keeps removal logarithmic on average. */
static struct timer *meld_siblings(struct timer *first) {
    struct timer *pairs = NULL, *result = NULL;
    while (first) {
        struct timer *second = first->sibling, *rest = second ? second->sibling : NULL;
        struct timer *pair = meld(first, second);
        pair->sibling = pairs;
        pairs = pair;
        first = rest;
    }
    for (struct timer *next; pairs; pairs = next) {
        next = pairs->sibling;
        result = meld(result, pairs);
    }
    return result;
}

void tine__timers_add(struct timers *timers, struct timer *timer) {
    timer->child = NULL;
    place(&timers->earliest, meld(timers->earliest, timer));
    timers->earliest->sibling = NULL;
}

void tine__timers_remove(struct timer *timer) {
    struct timer *heir = meld_siblings(timer->child);
    if (heir) place(&heir->sibling, timer->sibling);
    place(timer->referrer, heir ? heir : timer->sibling);
    timer->referrer = NULL;
}
