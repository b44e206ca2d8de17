#include "sched/wake.h"

#include "sched/wait.h"

static void note_worker_beside_guest(struct scheduler *scheduler) {
    int cpu = tine__thread_cpu(), beside = NO_SLEEPER;
    for (unsigned i = 0; cpu >= 0 && i < scheduler->info.workers; i++)
        if (scheduler->workers[i].cpu == cpu) beside = (int)i;
    if (load_relaxed(&scheduler->beside_guest) != beside)
        store_relaxed(&scheduler->beside_guest, beside);
}

void tine__wake_sleepers(struct worker *self, enum work work, unsigned wanted) {
    struct scheduler *scheduler = self->scheduler;
    if (self->is_guest && scheduler->info.pinned) note_worker_beside_guest(scheduler);
    int last_resort = load_relaxed(&scheduler->beside_guest);
    for (unsigned i = 0; i < wanted; i++) {
        /* From our own number, so that a worker which has just fallen asleep picks itself. */
        int sleeper =
            tine__idle_claim_sleeper(&scheduler->idle, work, wanted, self->index, last_resort);
        if (sleeper == NO_SLEEPER) return;
        tine__unpark(&scheduler->workers[sleeper].agenda.parker);
    }
}

void tine__wake_for_forks(struct worker *self, unsigned most) {
    struct scheduler *scheduler = self->scheduler;
    int64_t backlog = 0;
    for (struct worker *guest = scheduler->guests; guest && backlog < most;
         guest = guest->next_guest)
        backlog += deque_size(&guest->deque);
    for (unsigned i = 0; i < scheduler->info.workers && backlog < most; i++)
        backlog += deque_size(&scheduler->workers[i].deque);
    if (backlog) tine__wake_sleepers(self, FORKS, (unsigned)MIN(backlog, most));
}

void tine__wake_for_jobs(struct worker *self, unsigned most, bool is_free) {
    struct scheduler *scheduler = self->scheduler;
    size_t jobs = 0;
    for (unsigned i = 0; i < scheduler->info.workers && jobs < most; i++) {
        struct worker *worker = &scheduler->workers[i];
        size_t count = 0;
        for (int kind = 0; kind < BACKLOGS; kind++)
            count += backlog_count_surely(&worker->agenda.backlogs[kind]);
        if (count && worker == self && is_free) count--;
        if (count && (worker == self || !worker->agenda.is_idle)) jobs += count;
    }
    if (jobs) tine__wake_sleepers(self, COROUTINES, (unsigned)MIN(jobs, most));
}

void tine__claim_for_own_work(struct worker *worker) {
    struct scheduler *scheduler = worker->scheduler;
    int claimed = tine__idle_claim_self(&scheduler->idle, worker->index);
    if (claimed != NO_SLEEPER && (unsigned)claimed != worker->index)
        tine__unpark(&scheduler->workers[claimed].agenda.parker);
}

void tine__rouse(struct worker *worker) {
    /* Counting it as a searcher now keeps more work from waking others meanwhile. */
    tine__claim_for_own_work(worker);
    tine__unpark(&worker->agenda.parker);
}

/* The tasks that the caller descends from all wait for it, so they and their joiners are alive. */
static struct task *parent_of(struct task *task) { return load_relaxed(&task->parent); }

static bool claim_joiner(struct task *task, int outcome) {
    int64_t armed = ARMED_FOR_JOIN(load_relaxed(&task->join));
    return task->joiner->outcome == armed && claim_if_armed_as(task->joiner, armed, outcome);
}

void tine__wake_joiner(struct fiber *self, uint64_t parks) {
    for (struct task *task = self->forker.current; task; task = parent_of(task)) {
        bool is_guest = task->owner->is_guest;
        if (!claim_joiner(task, is_guest ? RESEATED : 0)) continue;
        if (is_guest) idle_take_seat(&task->owner->scheduler->idle);
        resume(self, task->joiner);
        return;
    }
    self->forker.parks_seen = parks;
}

void tine__tell_joiners_of_wait(struct fiber *self) {
    if (self->home) begin_interleaving(self->home->scheduler);
    for (struct forker *forker = &self->forker; forker; forker = forker->outer)
        for (struct task *task = forker->current; task && !task->has_waited;
             task = parent_of(task)) {
            if (task->joiner->home) begin_interleaving(task->joiner->home->scheduler);
            task->has_waited = true;
            if (task->joiner != self && claim_joiner(task, 0)) resume(self, task->joiner);
        }
}
