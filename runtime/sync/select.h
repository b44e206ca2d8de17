/* How a kind of source takes part in a select. */
#ifndef TINE_SYNC_SELECT_H
#define TINE_SYNC_SELECT_H

#include <tine/select.h>

#include "sched/wait.h"

#define NOT_READY 0
#define SUCCEEDED 1

struct case_kind {
    /* With the source's lock. Returns NOT_READY, a count of at least one, or an error; a claimer
     * gives a waiter's result in the same way. Adds whoever must be resumed to `claimed`. */
    int (*attempt)(struct fiber *self, struct source *source, void *item, struct queue *claimed);
    size_t list_offset; /* from the source to the list that such a case waits in */

    /* Only for a source that is outside the process. Its waiters are woken to attempt again, and
     * its count is the case's result. `watch` has the lock and the listed waiter; if it returns
     * false, no wake-up may come. `unwatch` follows after the wait, either way. */
    bool (*watch)(struct source *source, struct waiter *waiter);
    void (*unwatch)(struct waiter *waiter);
};

/* A case with a kind but no source is ready, with `error`. */
static inline tine_case make_case(const struct case_kind *kind, struct source *source, void *item,
                                  int error) {
    return (tine_case){{(void *)kind, source, item}, error};
}

/* tine_select, without its checks and its first guess. */
int tine__choose(struct fiber *self, tine_case *cases, size_t count, tine_time deadline);

#endif
