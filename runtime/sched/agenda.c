#include "sched/agenda.h"

#include "sched/coroutine.h"
#include "sched/exclusion.h"
#include "sched/monitor.h"
#include "sched/placement.h"
#include "sched/wait.h"
#include "sched/wake.h"

/* Coroutines that begin by yielding start in order, but no more than these ahead of the rest. */
#define MAX_YIELDS_TO_JOBS 64

#define MAX_WOKENS_TICKS 4

enum supply { READY_FIBERS, MOVABLE_FIBERS, NEW_COROUTINES, SUPPLIES };

static bool has_shared_work(struct agenda *agenda) {
    for (int i = 0; i < BACKLOGS; i++)
        if (backlog_count_surely(&agenda->backlogs[i])) return true;
    return agenda->inbox != NULL;
}

static bool has_queued_work(struct agenda *agenda) {
    return agenda->ready.first || agenda->hogs.first || has_shared_work(agenda);
}

bool tine__agenda_has_work(struct worker *self) {
    struct agenda *agenda = &self->agenda;
    if (has_events(agenda) || has_expired(load_relaxed(&agenda->next_timer)))
        store_relaxed(&agenda->turn, TURN_WANTED);
    return turn_is_wanted(agenda) || has_queued_work(agenda);
}

bool tine__collect_events(struct worker *self) {
    struct poller *poller = poller_in_use(&self->agenda.parker);
    if (poller && !poller->pending.count)
        tine__poller_collect(poller, &poller->pending, TINE_NO_WAIT);
    if (has_events(&self->agenda)) store_relaxed(&self->agenda.turn, TURN_WANTED);
    return has_events(&self->agenda);
}

static bool needs_turns(struct agenda *agenda) {
    return load_relaxed(&agenda->next_timer) != TINE_FOREVER || has_queued_work(agenda) ||
           poller_in_use(&agenda->parker);
}

void tine__watch(struct worker *worker) {
    if (!worker->scheduler->interleaves) return;
    worker->agenda.is_watched = true;
    if (monitor_wake(worker->scheduler)) return;
    /* Until there is a monitor, each turn asks for the next. */
    worker->agenda.is_watched = false;
    ask_for_turn(worker);
}

void tine__become_busy(struct worker *self) {
    struct agenda *agenda = &self->agenda;
    store_relaxed(&agenda->is_idle, false);
    if (load_relaxed(&agenda->is_watched) || !needs_turns(agenda)) return;
    if (!poller_in_use(&agenda->parker) || turn_is_wanted(agenda) || agenda_has_jobs(agenda) ||
        self->scheduler->has_migrants) {
        tine__watch(self);
    } else if (!times_own_turns(agenda)) {
        agenda->slice_began = cpu_ticks();
        agenda->timed_calls = 0;
        store_relaxed(&agenda->turn, TURN_TIMED);
        store_relaxed(self->lean, NULL);
    }
}

bool tine__notify(struct worker *worker) {
    bool is_resting = worker->agenda.is_resting;
    if (is_resting)
        tine__rouse(worker);
    else
        watch(worker);
    return is_resting;
}

static bool offer_to_thieves(struct worker *home, int kind, struct fiber *fiber) {
    return backlog_add(&home->agenda.backlogs[kind], (struct job){.arg = fiber});
}

static void move_home(struct fiber *fiber, struct worker *home) {
    fiber->home = fiber->forker.worker = home;
}

/* Acquire: pairs with the release in tine__let_go, which publishes the fiber's registers. */
static bool is_loose(struct fiber *fiber) { return load_acquire(&fiber->is_loose); }

/* Returns whether thieves can take it, and so should be told. */
static bool line_up(struct worker *self, struct fiber *fiber) {
    if (is_loose(fiber) && offer_to_thieves(self, MOVABLE, fiber)) return true;
    if (fiber == *self->agenda.running && may_move(fiber))
        self->agenda.leaver_is_ready = true; /* no thief could take it from the ready queue */
    else
        queue_add(&self->agenda.ready, fiber);
    return false;
}

static void make_ready(struct worker *self, struct fiber *fiber) {
    if (line_up(self, fiber)) announce_job(self);
}

void tine__let_go(struct worker *self) {
    struct agenda *agenda = &self->agenda;
    struct fiber *fiber = agenda->leaver;
    agenda->leaver = NULL;
    store_release(&fiber->is_loose, true);
    if (!agenda->leaver_is_ready) return;
    if (agenda->leaver_is_hog && offer_to_thieves(self, MOVABLE_HOGS, fiber))
        announce_job(self);
    else
        make_ready(self, fiber);
    agenda->leaver_is_ready = agenda->leaver_is_hog = false;
    watch(self);
}

static void send_home(struct worker *home, struct fiber *fiber) {
    if (is_loose(fiber) && offer_to_thieves(home, MOVABLE, fiber)) {
        if (!tine__notify(home)) announce_job(home);
        return;
    }
    bool migrates = fiber->migrates;
    struct fiber *newest = NULL;
    do fiber->next = newest;
    while (!atomic_compare_exchange_weak(&home->agenda.inbox, &newest, fiber));
    if (migrates) home->agenda.has_migrant_mail = true;
    tine__notify(home);
}

void tine__resume_elsewhere(struct fiber *self, struct fiber *fiber) {
    struct worker *home = fiber->home;
    unsigned char poll = POLLING;
    if (load_relaxed(&fiber->poll) == POLLING &&
        atomic_compare_exchange_strong(&fiber->poll, &poll, POLL_ANSWERED))
        return;
    if (!home) {
        tine__unpark(&fiber->parker);
    } else if (!home_in(self, home->scheduler)) {
        /* The fiber may end, and its pool be freed, before we have finished with its worker. */
        struct scheduler *scheduler = home->scheduler;
        scheduler->visitors++;
        send_home(home, fiber);
        scheduler->visitors--;
    } else if (home == self->home || is_loose(fiber)) {
        /* It probably wants what we have just written, and we may be about to wait. */
        if (home != self->home) move_home(fiber, self->home);
        make_ready(self->home, fiber);
        watch(self->home);
    } else {
        send_home(home, fiber);
    }
}

struct queue tine__take_mail(struct worker *worker) {
    struct queue mail = {0};
    for (struct fiber *newest = atomic_exchange(&worker->agenda.inbox, NULL), *next; newest;
         newest = next) {
        next = newest->next;
        queue_add_first(&mail, newest);
    }
    return mail;
}

/* Thieves are told after the pick, which may leave nothing for them. */
static void make_all_ready(struct worker *self, struct queue fibers) {
    for (struct fiber *fiber; (fiber = queue_take(&fibers));)
        self->agenda.has_offered |= line_up(self, fiber);
}

static void begin_turn(struct worker *self) {
    struct agenda *agenda = &self->agenda;
    /* A tick that one fiber computed through does not count as filled, unless that keeps happening.
     */
    bool is_filled =
        agenda->wokens_ticks && (agenda->ready.first || agenda->wokens_ticks == MAX_WOKENS_TICKS);
    agenda->wokens_ticks = is_filled ? 0 : agenda->wokens_ticks + 1;
    agenda->slice_began = cpu_ticks();
    /* One that gave the last turn may well compute through this tick, so the woken pass it. */
    struct fiber *passed = agenda->ready.first && agenda->ready.first->is_hog && !is_filled
                               ? queue_take(&agenda->ready)
                               : NULL;
    bool has_any = tine__collect_events(self);
    store_relaxed(&agenda->turn, NO_TURN);
    /* Before the timers, so that what came in time is not reported as a timeout. */
    if (has_any) {
        struct poller *poller = load_relaxed(&agenda->parker.poller);
        make_all_ready(self, tine__deliver(poller, &poller->pending));
    }
    make_all_ready(self, tine__claim_due_timers(self));
    if (passed) queue_add(&agenda->ready, passed);
    if (is_filled) agenda->last_supply = MOVABLE_FIBERS; /* so that a job is next */
    agenda->hog_is_due =
        !agenda_has_jobs(agenda) || agenda->job_picks != agenda->job_picks_at_last_hog;
    agenda->oldest_is_due = true;
    if (load_relaxed(&agenda->is_watched) && !needs_turns(agenda)) agenda->is_watched = false;
}

static struct fiber *take_from(struct agenda *agenda, struct queue *queue) {
    for (struct fiber *fiber; (fiber = queue_take(queue));) {
        if (!agenda->sole_runner || fiber == agenda->sole_runner || !is_threads_task(fiber))
            return fiber;
        queue_add(&agenda->held, fiber);
    }
    return NULL;
}

static struct fiber *take_movable(struct worker *self, int kind) {
    struct backlog *backlog = &self->agenda.backlogs[kind];
    if (!backlog_count(backlog)) return NULL;
    spin_lock(&backlog->lock);
    struct job *job = backlog_peek(backlog, OLD_END);
    struct fiber *fiber = job ? job->arg : NULL;
    if (job) backlog_drop(backlog, OLD_END);
    spin_unlock(&backlog->lock);
    if (fiber) move_home(fiber, self);
    return fiber;
}

static struct fiber *take_in_rotation(struct worker *self, struct fiber *spare, unsigned first) {
    struct agenda *agenda = &self->agenda;
    for (unsigned i = 0, supply = first; i < SUPPLIES; i++, supply++) {
        if (supply == SUPPLIES) supply = 0;
        struct fiber *fiber = supply == READY_FIBERS     ? take_from(agenda, &agenda->ready)
                              : supply == MOVABLE_FIBERS ? take_movable(self, MOVABLE)
                              : agenda_has_jobs(agenda)  ? tine__start_coroutine(self, spare)
                                                         : NULL;
        if (!fiber) continue;
        agenda->last_supply = supply;
        return fiber;
    }
    return NULL;
}

static struct fiber *take_woken(struct worker *self) {
    struct agenda *agenda = &self->agenda;
    struct fiber *fiber = agenda->last_supply == READY_FIBERS ? take_movable(self, MOVABLE) : NULL;
    agenda->last_supply = fiber ? MOVABLE_FIBERS : READY_FIBERS;
    if (!fiber) fiber = take_from(agenda, &agenda->ready);
    return fiber ? fiber : take_movable(self, MOVABLE);
}

static struct fiber *take_hog(struct worker *self) {
    struct agenda *agenda = &self->agenda;
    agenda->job_picks_at_last_hog = agenda->job_picks;
    agenda->hog_is_due = false;
    struct fiber *hog = agenda->last_hog_was_movable ? NULL : take_movable(self, MOVABLE_HOGS);
    agenda->last_hog_was_movable = hog != NULL;
    if (!hog) hog = take_from(agenda, &agenda->hogs);
    return hog ? hog : take_movable(self, MOVABLE_HOGS);
}

struct fiber *tine__pick(struct worker *self, struct fiber *spare, enum pick_reason reason) {
    struct agenda *agenda = &self->agenda;
    if (unlikely(turn_is_wanted(agenda))) begin_turn(self);
    if (load_relaxed(&agenda->inbox)) make_all_ready(self, tine__take_mail(self));
    struct fiber *next = unlikely(agenda->wokens_ticks) ? take_woken(self) : NULL;
    if (!next) agenda->wokens_ticks = 0;
    if (!next && unlikely(agenda->hog_is_due)) next = take_hog(self);

    unsigned first = agenda->last_supply + 1;
    if (!agenda_has_jobs(agenda))
        agenda->yields_to_jobs = 0;
    else if (reason == YIELDED && agenda->yields_to_jobs++ < MAX_YIELDS_TO_JOBS)
        first = NEW_COROUTINES;
    if (!next) next = take_in_rotation(self, spare, first);
    if (!next) next = take_hog(self);
    if (!next && agenda->leaver_is_ready) {
        agenda->leaver_is_ready = false;
        next = *agenda->running;
    }
    if (next || reason != STOPPED) tine__become_busy(self);
    if (unlikely(agenda->has_offered)) {
        agenda->has_offered = false;
        if (backlog_count(&agenda->backlogs[MOVABLE])) announce_job(self);
    }
    return next;
}
