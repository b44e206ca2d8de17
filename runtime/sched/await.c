/* Both ends of a stolen fork: the thief that runs it, and the joiner that waits for it.
 *
 * The joiner helps with what descends from the forks of its join, and with nothing else. When there
 * is none of that, it waits, armed with the join's number so that no claim can reach a later wait.
 * Three things end that wait:
 *
 *   The fork is done.     The joiner moves the task from PENDING to AWAITED. A thief that finds it
 *                         so passes through FINISHING while it claims, since the joiner may be gone
 *                         once the task is DONE.
 *   A descendant forks.   The joiner counts itself in `parks`, and looks for work once more. The
 *                         forker pushes, reads `parks`, and claims one of its ancestors.
 *   A descendant waits.   It sets `has_waited` in its ancestors. Their joiners wait again, but now
 *                         let their workers take other forks.
 *
 * In each, the joiner arms and then looks, while the other side acts and then claims; all of it is
 * sequentially consistent. */
#include "sched/run.h"
#include "sched/search.h"
#include "sched/wait.h"
#include "sched/wake.h"

static void set_current(struct fiber *self, struct task *task) {
    self->forker.current = task;
    self->forker.parks_seen = 0;
    self->forker.worker->just_ran = NULL;
}

void tine__run_stolen(struct fiber *self, struct task *task) {
    struct task *outer = self->forker.current;
    note_acquire(task);
    set_current(self, task);
    run_task(self, task, cpu_fp_mode());
    set_current(self, outer);
    /* The scope can end as soon as the task has. */
    if (!outer && self->kind == RUNNER) tine__scope_stop_watching(self);

    /* DONE publishes what the task wrote. The joiner may free it at once. */
    note_release(task);
    unsigned char state = TASK_PENDING;
    if (atomic_compare_exchange_strong(&task->state, &state, TASK_DONE)) return;
    struct fiber *joiner = task->joiner;
    task->state = TASK_FINISHING;
    bool claimed = claim_if_armed_as(joiner, ARMED_FOR_JOIN(load_relaxed(&task->join)), 0);
    store_release(&task->state, TASK_DONE);
    if (claimed) resume(self, joiner);
}

/* Returns false if the task has finished. */
static bool ask_to_be_told(struct task *task) {
    unsigned char state = TASK_PENDING;
    return atomic_compare_exchange_strong(&task->state, &state, TASK_AWAITED) ||
           state == TASK_AWAITED;
}

/* A nap does not end when a descendant forks: it has been seeing only forks too young to take. */
static void wait_in_join(struct fiber *self, struct task *task, bool is_nap) {
    struct worker *worker = self->forker.worker;
    _Atomic uint64_t *parks = &worker->scheduler->parks;
    /* A joiner may not run the later siblings in its own deque, so they get its seat. */
    bool keeps_seat = is_nap && !deque_size(&worker->deque);
    self->outcome = ARMED_FOR_JOIN(load_relaxed(&task->join));
    if (!is_nap) *parks += PARKED_EVER + PARKED_NOW;
    bool has_reason = ask_to_be_told(task) && (is_nap || !tine__can_help(self, task));
    if (has_reason || !claim(self, 0))
        tine__wait(self, is_nap ? clock_now() + NAP : TINE_FOREVER,
                   FIRMLY | (task->has_waited ? FOR_CHILDREN : EXCLUSIVELY) |
                       (keeps_seat ? BRIEFLY : 0));
    if (!is_nap) *parks -= PARKED_NOW;
}

void tine__await(struct fiber *self, struct task *task) {
    for (unsigned steps = 0; !task_is_done(task);) {
        bool should_nap = false;
        give_turn_if_asked(self, EXCLUSIVELY);
        struct task *descendant = tine__search_for_descendant(self, task, &should_nap);
        if (descendant)
            tine__run_stolen(self, descendant);
        else if (load_relaxed(&task->state) == TASK_FINISHING)
            tine__back_off(&steps);
        else if (!task_is_done(task))
            wait_in_join(self, task, should_nap);
    }
    self->forker.worker->just_ran = NULL;
}
