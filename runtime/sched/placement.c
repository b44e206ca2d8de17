/* A coroutine that has started stays put, so stealing alone would leave several long-lived ones on
 * one worker whenever the others were slow to wake. So before a worker that already has residents
 * starts another, it looks for one with a smaller load, and forwards half of the batch there.
 * Halves keep neighbours in a batch together.
 *
 * Crossing to another core costs more than a short coroutine does. So a coroutine that is waiting
 * for its own children does not count as a resident, and a function is not forwarded if it last ran
 * to its end without waiting. */
#include "sched/placement.h"

#include "sched/monitor.h"

#define MIN_PROBES 2

void tine__stay(struct fiber *self) {
    struct scheduler *scheduler = self->home->scheduler;
    self->has_stayed = true;
    if (was_brief(scheduler, self->job.fn))
        store_relaxed(brief_slot(scheduler, self->job.fn), NULL);
}

static size_t load_of(struct agenda *agenda) {
    return load_relaxed(&agenda->residents) + backlog_count(&agenda->backlogs[FRESH]) +
           backlog_count(&agenda->backlogs[ARRIVED]);
}

bool tine__forward(struct worker *self, struct backlog *backlog) {
    struct scheduler *scheduler = self->scheduler;
    size_t residents = load_relaxed(&self->agenda.residents), others = scheduler->worker_count - 1;
    /* With few residents each one matters, and with many a sample will do. */
    size_t probes = MIN(MAX(others / residents, MIN_PROBES), others);
    while (probes--) {
        struct worker *other = &scheduler->workers[self->victims[self->agenda.probes++ % others]];
        if (other->index >= scheduler->info.workers ||
            load_of(&other->agenda) >= residents - residents / 8 || ignores_turns(other))
            continue;
        if (!tine__backlog_move(backlog, &other->agenda.backlogs[ARRIVED], true)) return false;
        tine__notify(other);
        return true;
    }
    return false;
}

/* All to one worker, which spreads them in runs; but not to one that would push the caller aside.
 */
bool tine__submit_from_outside(struct scheduler *scheduler, struct job job) {
    struct worker *worker = scheduler->workers;
    if (scheduler->info.workers > 1 && worker->cpu >= 0 && worker->cpu == tine__thread_cpu())
        worker++;
    scheduler->visitors++;
    bool is_added = backlog_add(&worker->agenda.backlogs[ARRIVED], job);
    if (is_added && !tine__notify(worker)) announce_job(worker);
    scheduler->visitors--;
    return is_added;
}
