/* What a worker runs next, and how a fiber becomes ready.
 *
 * A fiber that stops switches straight to the next. Three sources take it in turns to supply that:
 * the fibers that are ready, those that are ready and may migrate, and coroutines not yet started.
 * Only when all are empty does the worker look for a fork to steal.
 *
 * Turns. While anything is pending on a busy worker, the monitor asks it for a turn at every tick.
 * A fiber that has to give two without waiting in between is a hog, and queues apart. After a turn
 * the fibers that were woken all go first, so that each does not wait behind a slice of
 * computation. If some are still queued at the next turn, that tick is for the hogs and the new
 * coroutines, which alternate.
 *
 * A server goes from idle to busy for each request, and waking the monitor would cost more than
 * the reply. So a worker that holds nothing which could be moved elsewhere starts by timing its own
 * turns: TURN_TIMED has each call that could give one read the clock. It hands over to the monitor
 * when it turns out to be computing, or those calls come too often.
 *
 * Other threads. A resumer pushes the fiber onto its home's inbox, and then reads `is_resting` and
 * `is_watched`. The worker changes either one and then looks at the inbox. All of these steps are
 * sequentially consistent, so a sleeping worker is woken and a busy one is asked for a turn. The
 * backlogs are announced in the same way. */
#ifndef TINE_SCHED_AGENDA_H
#define TINE_SCHED_AGENDA_H

#include "sched/scheduler.h"

static inline bool agenda_has_jobs(struct agenda *agenda) {
    return backlog_count(&agenda->backlogs[FRESH]) | backlog_count(&agenda->backlogs[ARRIVED]);
}

static inline bool turn_is_wanted(struct agenda *agenda) {
    return load_relaxed(&agenda->turn) & TURN_WANTED;
}

static inline bool times_own_turns(struct agenda *agenda) {
    return load_relaxed(&agenda->turn) == TURN_TIMED;
}

/* Whether anything but the ready queue needs a look. */
static inline bool agenda_has_news(struct agenda *agenda) {
    return (uintptr_t)load_relaxed(&agenda->inbox) | turn_is_wanted(agenda) |
           backlog_count(&agenda->backlogs[MOVABLE]) | agenda_has_jobs(agenda);
}

/* By its own thread. Whether it has collected events that its next turn will deliver. */
static inline bool has_events(struct agenda *agenda) {
    struct poller *poller = load_relaxed(&agenda->parker.poller);
    return poller && poller->pending.count;
}

/* The same, after a look at its descriptors. */
bool tine__collect_events(struct worker *self);

/* By its own thread. Whether tine__pick should be called; it may still find nothing. */
bool tine__agenda_has_work(struct worker *self);

enum pick_reason { STOPPED, YIELDED, GAVE_TURN };

/* Returns the fiber to run next, or NULL. `spare`, unless NULL, is the caller and has finished its
 * coroutine; it may be given another. */
struct fiber *tine__pick(struct worker *self, struct fiber *spare, enum pick_reason reason);

static ALWAYS_INLINE struct fiber *pick(struct worker *self, struct fiber *spare,
                                        enum pick_reason reason) {
    struct agenda *agenda = &self->agenda;
    struct fiber *first = agenda->ready.first;
    if (likely(first && first->kind == COROUTINE && !agenda_has_news(agenda)))
        return queue_take(&agenda->ready);
    return tine__pick(self, spare, reason);
}

void tine__let_go(struct worker *self);

/* The first thing that a fiber does when it is switched to. */
static ALWAYS_INLINE void arrive(struct fiber *self) {
    if (unlikely(self->home->agenda.leaver)) tine__let_go(self->home);
}

static inline bool may_move(struct fiber *self) {
    return unlikely(self->migrates) && !self->forker.open_forks && !self->pins;
}

/* Returns when something switches back. */
static ALWAYS_INLINE void switch_to(struct fiber *self, struct fiber *next) {
    struct worker *home = self->home;
    int error_number = *home->error_number;
    self->fp_mode = cpu_fp_mode();
    if (unlikely(next->fp_mode != self->fp_mode)) cpu_set_fp_mode(next->fp_mode);
    store_relaxed(home->lean, NULL);
    *home->agenda.running = next;
    strand_switch(&self->strand, &next->strand, 0);
    store_relaxed(&self->is_loose, false);
    arrive(self);
    *self->home->error_number = error_number;
}

void tine__watch(struct worker *worker);

static inline void watch(struct worker *worker) {
    if (unlikely(!worker->agenda.is_watched)) tine__watch(worker);
}

/* Before the worker runs anything that it did not get from a pick. Jobs that others left to it
 * while it was idle, and that it now has no time for, are moved on by the monitor. */
void tine__become_busy(struct worker *self);

/* After adding to the inbox or a backlog of another worker. Returns whether that one was resting.
 */
bool tine__notify(struct worker *worker);

/* Any thread. Empties the inbox; the caller must make them all ready. */
struct queue tine__take_mail(struct worker *worker);

void tine__resume_elsewhere(struct fiber *self, struct fiber *fiber);

/* Makes a fiber ready whose wait the caller has claimed. */
static ALWAYS_INLINE void resume(struct fiber *self, struct fiber *fiber) {
    struct worker *home = self->home;
    note_release(fiber);
    if (likely(home && fiber->home == home && !fiber->migrates)) {
        queue_add(&home->agenda.ready, fiber);
        if (unlikely(!home->agenda.is_watched) && !times_own_turns(&home->agenda))
            tine__watch(home);
    } else {
        tine__resume_elsewhere(self, fiber);
    }
}

static inline void resume_all(struct fiber *self, struct queue *claimed) {
    for (struct fiber *fiber; (fiber = queue_take(claimed));) resume(self, fiber);
}

#endif
