/* Both ends of a stolen fork: the thief that runs it, and the owner that waits for it.
 *
 * The owner helps with what descends from the forks of its join, and with nothing else. When there
 * is none of that, it leaves its seat and parks. Two things end the park:
 *
 *   The fork is done.     The owner moves the task from PENDING to AWAITED before it parks, and the
 *                         thief unparks it if its exchange to DONE finds AWAITED.
 *   A descendant forks.   The owner sets `parked_in`, counts itself in `parks`, and looks for work
 *                         once more. The forker pushes, reads `parks`, and clears the `parked_in`
 *                         of one of its ancestors. All are sequentially consistent.
 *
 * Whoever clears `parked_in` takes the owner's seat back. */
#include "sched/run.h"
#include "sched/search.h"
#include "sched/wake.h"

static void set_current(struct worker *self, struct task *task) {
    self->current = task;
    self->parks_seen = 0;
    self->just_ran = NULL;
}

void tine__run_stolen(struct worker *self, struct task *task) {
    struct task *outer = self->current;
    struct worker *owner = task->owner;
    set_current(self, task);
    run_task(self, task, cpu_fp_mode());
    set_current(self, outer);
    /* Publishes what the task wrote. The owner may free it at once, so this is its last use; the
     * parker lives as long as the pool. */
    if (atomic_exchange(&task->state, TASK_DONE) == TASK_AWAITED) tine__unpark(&owner->parker);
}

static void park_in_join(struct worker *self, struct task *task) {
    struct scheduler *scheduler = self->scheduler;
    if (!task_request_unpark(task)) return;
    self->parked_in = load_relaxed(&task->join);
    scheduler->parks += PARKED_EVER + PARKED_NOW;
    bool can_help = tine__can_help(self, task);
    idle_leave_seat(&scheduler->idle);
    if (!can_help) {
        wake_for_backlog(self, 1);
        while (self->parked_in && !task_is_done(task)) tine__park(&self->parker, PARK_FOREVER);
    }
    if (atomic_exchange(&self->parked_in, 0)) idle_take_seat(&scheduler->idle);
    scheduler->parks -= PARKED_NOW;
    /* Our seat may have been counted twice for a moment, and a forker may have seen none free. */
    if (can_help) wake_for_backlog(self, 2);
}

void tine__await(struct worker *self, struct task *task) {
    while (!task_is_done(task)) {
        struct task *descendant = tine__search(self, task);
        if (descendant)
            tine__run_stolen(self, descendant);
        else
            park_in_join(self, task);
    }
    self->just_ran = NULL;
}
