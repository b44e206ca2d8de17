/* A fiber that runs users' calls in a scope of their own, which can be cancelled alone. */
#ifndef TINE_SYNC_CALL_H
#define TINE_SYNC_CALL_H

#include <tine/future.h>

#include "sched/scope.h"

static inline void become_member(struct fiber *self, tine_scope *scope) {
    tine__scope_stop_watching(self);
    self->scope = scope;
}

static inline tine_scope *begin_calls(struct fiber *self, tine_scope_storage *storage,
                                      const char *name) {
    tine_scope *own = tine_scope_open(storage, &(tine_scope_options){.name = name});
    own->is_calls = true;
    become_member(self, own);
    return own;
}

/* What a nested scope passed up is the call's failure. A value that comes with it is dropped. */
static inline int outcome_of_call(tine_scope *own, int result, tine_drop *drop, void *value) {
    int nested = scope_report(own, true);
    if (likely(!nested) || (result < 0 && result != -ECANCELED)) return MIN(result, 0);
    if (result >= 0 && drop) drop(value);
    return nested;
}

/* `outer` is the scope that the fiber belonged to before. */
static inline void end_calls(struct fiber *self, tine_scope *outer) {
    tine_scope *own = self->scope;
    become_member(self, outer);
    tine_scope_close(own);
}

#endif
