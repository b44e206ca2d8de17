/* Runs a recorded task so that it cannot tell which thread forked it, or disturb the one it is on.
 */
#ifndef TINE_SCHED_RUN_H
#define TINE_SCHED_RUN_H

#include "sched/cutoff.h"

/* `fp_mode` is the caller's. Returns whether a plain call would have done as well, in that errno
 * needed no care. */
static ALWAYS_INLINE bool run_task(struct fiber *self, struct task *task, uint32_t fp_mode) {
    struct worker *worker = self->forker.worker;
    size_t open_forks = self->forker.open_forks;
    struct context context = self->context;
    int error_number = *worker->error_number;
    bool same_fp_mode = fp_mode == task->fp_mode;
    if (unlikely(!same_fp_mode)) cpu_set_fp_mode(task->fp_mode);
    self->context = task->context;

    /* A recorded fork takes more stack than the serial call, which must not be what overflows. */
    if (likely(!stack_is_half_spent(&self->strand.stack)) ||
        !tine__stack_call_on_fresh(&self->strand.stack, worker->scheduler->info.stack_size,
                                   task->run, task->record.frame))
        task->run(task->record.frame);

    if (unlikely(self->forker.open_forks != open_forks))
        tine__die("tine_fork", "a task must join the forks that it makes, and no others");
    if (unlikely(self->context.enclosing != task->context.enclosing))
        tine__die("tine_scope_open", "a task must close the scopes that it opens, and no others");
    self->context = context;
    if (unlikely(!same_fp_mode)) cpu_set_fp_mode(fp_mode);
    if (likely(*worker->error_number == error_number)) return true;
    *worker->error_number = error_number;
    return false;
}

/* Runs a task that was taken from the top of a deque, and tells its joiner. */
void tine__run_stolen(struct fiber *self, struct task *task);

/* Returns when a fork of the caller's that was stolen is done. */
void tine__await(struct fiber *self, struct task *task);

#endif
