#include "sched/wake.h"

static void note_worker_beside_guest(struct scheduler *scheduler) {
    int cpu = tine__thread_cpu(), beside = NO_SLEEPER;
    for (unsigned i = 0; cpu >= 0 && i < scheduler->info.workers; i++)
        if (scheduler->workers[i].cpu == cpu) beside = (int)i;
    if (load_relaxed(&scheduler->beside_guest) != beside)
        store_relaxed(&scheduler->beside_guest, beside);
}

void tine__wake_sleepers(struct worker *self, unsigned wanted) {
    struct scheduler *scheduler = self->scheduler;
    if (self->is_guest && scheduler->info.pinned) note_worker_beside_guest(scheduler);
    int last_resort = load_relaxed(&scheduler->beside_guest);
    for (unsigned i = 0; i < wanted; i++) {
        /* From our own number, so that a worker which has just fallen asleep picks itself. */
        int sleeper = tine__idle_claim_sleeper(&scheduler->idle, wanted, self->index, last_resort);
        if (sleeper == NO_SLEEPER) return;
        tine__unpark(&scheduler->workers[sleeper].parker);
    }
}

void tine__wake_for_backlog(struct worker *self, unsigned most) {
    struct scheduler *scheduler = self->scheduler;
    int64_t backlog = 0;
    for (struct worker *guest = scheduler->guests; guest && backlog < most;
         guest = guest->next_guest)
        backlog += deque_size(&guest->deque);
    for (unsigned i = 0; i < scheduler->info.workers && backlog < most; i++)
        backlog += deque_size(&scheduler->workers[i].deque);
    if (backlog) tine__wake_sleepers(self, (unsigned)MIN(backlog, most));
}

void tine__wake_joiner(struct worker *self, uint64_t parks) {
    /* These all wait for us, so they are alive and do not change. */
    for (struct task *task = self->current; task; task = load_relaxed(&task->parent)) {
        struct worker *joiner = task->owner;
        uint64_t join = load_relaxed(&task->join);
        if (joiner->parked_in == join &&
            atomic_compare_exchange_strong(&joiner->parked_in, &join, 0)) {
            idle_take_seat(&self->scheduler->idle);
            tine__unpark(&joiner->parker);
            return;
        }
    }
    self->parks_seen = parks;
}
