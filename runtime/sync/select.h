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
};

/* A case with a kind but no source is ready, with `error`. */
static inline tine_case make_case(const struct case_kind *kind, struct source *source, void *item,
                                  int error) {
    return (tine_case){{(void *)kind, source, item}, error};
}

#endif
