#ifndef TINE_ALGORITHM_TASK_SCOPE_H
#define TINE_ALGORITHM_TASK_SCOPE_H

#include "sched/scheduler.h"

/* For a scope whose coroutines run users' computations, and so need as much stack as a task has. */
static inline tine_scope_options task_scope_options(const char *name, tine_time deadline) {
    struct scheduler *scheduler = current_scheduler(current_fiber());
    return (tine_scope_options){
        .stack_size = scheduler ? MIN(scheduler->info.stack_size, MAX_COROUTINE_STACK) : 0,
        .deadline = MAX(deadline, TINE_NO_WAIT),
        .name = name,
    };
}

/* A call that was cancelled gives -ECANCELED, and its scope knows the reason. */
static inline int error_or_reason(int error, int scopes_failure) {
    return (error && error != -ECANCELED) || !scopes_failure ? error : scopes_failure;
}

#endif
