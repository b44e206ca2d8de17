/* Runs a recorded task so that it cannot tell which thread forked it, or disturb the one it is on.
 */
#ifndef TINE_SCHED_RUN_H
#define TINE_SCHED_RUN_H

#include "sched/cutoff.h"

/* `fp_mode` is the caller's. Returns whether a plain call would have done as well, in that errno
 * needed no care. */
static ALWAYS_INLINE bool run_task(struct worker *self, struct task *task, uint32_t fp_mode) {
    size_t open_forks = self->open_forks;
    int error_number = *self->error_number;
    bool same_fp_mode = fp_mode == task->fp_mode;
    if (unlikely(!same_fp_mode)) cpu_set_fp_mode(task->fp_mode);

    /* A recorded fork takes more stack than the serial call, which must not be what overflows. */
    if (likely(!stack_is_half_spent()) ||
        !tine__stack_call_on_fresh(&self->stacks, task->run, task->record.frame))
        task->run(task->record.frame);

    if (unlikely(self->open_forks != open_forks))
        tine__die("tine_fork", "a task must join the forks that it makes, and no others");
    if (unlikely(!same_fp_mode)) cpu_set_fp_mode(fp_mode);
    if (likely(*self->error_number == error_number)) return true;
    *self->error_number = error_number;
    return false;
}

/* Runs a task from another worker's deque, and tells its owner. */
void tine__run_stolen(struct worker *self, struct task *task);

/* Returns when a fork of the caller's that was stolen is done. */
void tine__await(struct worker *self, struct task *task);

#endif
