#include "sched/wait.h"

#include "sched/exclusion.h"
#include "sched/placement.h"
#include "sched/wake.h"
#include "sched/worker.h"

/* A reply from a worker that is awake comes sooner than a sleep would even begin. */
#define THREAD_SPIN MICROSECONDS(4)
#define THREAD_SPIN_FOR_CHILDREN MICROSECONDS(15)
#define WORKER_SPIN MICROSECONDS(2)

struct alarm {
    struct timer timer;
    struct fiber *fiber;
};

static void unlock_timers(struct agenda *agenda) {
    struct timer *earliest = agenda->timers.earliest;
    store_relaxed(&agenda->next_timer, earliest ? earliest->deadline : TINE_FOREVER);
    spin_unlock(&agenda->timer_lock);
}

struct queue tine__claim_due_timers(struct worker *worker) {
    struct agenda *agenda = &worker->agenda;
    struct queue claimed = {0};
    if (load_relaxed(&agenda->next_timer) == TINE_FOREVER) return claimed;
    tine_time now = clock_now();
    if (load_relaxed(&agenda->next_timer) > now) return claimed;
    spin_lock(&agenda->timer_lock);
    for (struct timer *timer; (timer = agenda->timers.earliest) && timer->deadline <= now;) {
        struct fiber *fiber = ((struct alarm *)timer)->fiber;
        tine__timers_remove(timer);
        if (claim(fiber, -ETIMEDOUT)) queue_add(&claimed, fiber);
    }
    unlock_timers(agenda);
    return claimed;
}

struct queue tine__deliver(struct poller *poller, struct events *events) {
    struct queue claimed = {0};
    for (int i = 0; i < events->count; i++)
        poller->deliver(poller, events->list[i].data.fd, events->list[i].events, &claimed);
    events->count = 0;
    return claimed;
}

/* A reply from another core comes sooner than it would pay to be counted as a searcher. A resumer
 * that finds us polling answers on the cache line that it has claimed us on, and skips the inbox.
 */
OUT_OF_LINE static struct fiber *poll_in_place(struct fiber *self) {
    struct worker *home = self->home;
    store_relaxed(&home->agenda.is_idle, true);
    store_relaxed(&self->poll, POLLING);
    for (uint64_t began = cpu_ticks(); cpu_ticks() - began < WORKER_SPIN; cpu_relax())
        if (load_relaxed(&self->poll) != POLLING || agenda_has_news(&home->agenda)) break;
    if (load_acquire(&self->poll) == POLLING &&
        atomic_exchange(&self->poll, NOT_POLLING) == POLLING)
        return pick(home, NULL, STOPPED);
    tine__become_busy(home);
    return self;
}

static ALWAYS_INLINE void suspend(struct fiber *self, unsigned flags) {
    struct worker *home = self->home;
    self->is_hog = false;
    struct fiber *next = pick(home, NULL, STOPPED);
    if (unlikely(!next) && home->agenda.expects_mail && !may_move(self)) next = poll_in_place(self);
    if (unlikely(!next)) next = tine__idle_until_successor(home, NULL, flags & BRIEFLY);
    if (next == self) return;
    if (may_move(self)) home->agenda.leaver = self;
    switch_to(self, next);
}

static void suspend_until(struct fiber *self, tine_time deadline, unsigned flags) {
    struct agenda *agenda = &self->home->agenda; /* which the fiber may not come back to */
    struct alarm alarm = {.timer.deadline = deadline, .fiber = self};
    if (deadline != TINE_FOREVER) {
        spin_lock(&agenda->timer_lock);
        tine__timers_add(&agenda->timers, &alarm.timer);
        unlock_timers(agenda);
    }
    if (flags & EXCLUSIVELY) begin_exclusion(self);
    suspend(self, flags);
    if (flags & EXCLUSIVELY) end_exclusion(self);
    if (deadline != TINE_FOREVER && load_relaxed(&self->outcome) != -ETIMEDOUT) {
        spin_lock(&agenda->timer_lock);
        if (alarm.timer.referrer) tine__timers_remove(&alarm.timer);
        unlock_timers(agenda);
    }
}

static void block_thread(struct fiber *self, tine_time deadline, unsigned flags) {
    struct poller *poller = poller_in_use(&self->parker);
    bool spins = !poller && !(flags & EXCLUSIVELY); /* a joiner has spun already */
    uint64_t spin = flags & FOR_CHILDREN ? THREAD_SPIN_FOR_CHILDREN : THREAD_SPIN;
    for (uint64_t began = cpu_ticks(); spins && cpu_ticks() - began < spin; cpu_relax())
        if (parker_is_notified(&self->parker)) break;
    while (!tine__park(&self->parker, deadline)) {
        /* Only this thread waits through its poller. */
        if (poller && tine__deliver(poller, &poller->pending).first) return;
        if (!has_expired(deadline)) continue;
        if (claim(self, -ETIMEDOUT)) return;
        deadline = TINE_FOREVER; /* the claimer's wake-up is on its way */
    }
}

OUT_OF_LINE static void wait_generally(struct fiber *self, tine_time deadline, unsigned flags) {
    struct worker *guest = self->forker.worker;
    bool leaves_seat = guest && guest->is_guest && !(flags & BRIEFLY);
    if (leaves_seat) leave_seat(guest);
    if (!(flags & EXCLUSIVELY) && (self->forker.current || self->forker.outer))
        tine__tell_joiners_of_wait(self);
    if (self->home)
        suspend_until(self, deadline, flags);
    else
        block_thread(self, deadline, flags);
    bool is_reseated = guest && load_relaxed(&self->outcome) == RESEATED;
    if (leaves_seat && !is_reseated) idle_take_seat(&guest->scheduler->idle);
    if (is_reseated && !leaves_seat) leave_seat(guest);
}

static ALWAYS_INLINE int wait(struct fiber *self, tine_time deadline, unsigned flags) {
    tine_scope *scope = flags & FIRMLY ? NULL : cancelling_scope(self);
    tine_time until = deadline;
    if (scope) {
        if (unlikely(self->watching != scope)) tine__scope_watch(scope, self);
        if (unlikely(scope->is_cancelled) && claim(self, -ECANCELED)) return -ECANCELED;
        until = MIN(deadline, scope->deadline);
    }
    if (unlikely(!self->has_stayed) && !(flags & (FOR_CHILDREN | EXCLUSIVELY))) tine__stay(self);

    bool vacates = flags & FOR_CHILDREN && is_resident(self);
    if (vacates) count_resident(self->home, -1);
    if (likely(until == TINE_FOREVER && !(flags & (EXCLUSIVELY | BRIEFLY)) &&
               self->kind == COROUTINE && !self->forker.open_forks && !self->pins))
        suspend(self, 0);
    else
        wait_generally(self, until, flags);
    if (vacates) count_resident(self->home, 1);

    note_acquire(self);
    int outcome = (int)load_relaxed(&self->outcome);
    if (likely(outcome != -ETIMEDOUT) || until == deadline) return outcome;
    tine__scope_expire(self, scope);
    return -ECANCELED;
}

int tine__wait(struct fiber *self, tine_time deadline, unsigned flags) {
    return wait(self, deadline, flags);
}

int tine__wait_or_relock(struct source *source, struct list *list, struct waiter *waiter,
                         tine_time deadline, unsigned flags) {
    if (unlikely(has_expired(deadline))) return -ETIMEDOUT;
    wait_arm(waiter->fiber, flags);
    waiter->is_unrivalled = flags & FIRMLY && deadline == TINE_FOREVER;
    enlist(source, list, waiter);
    if (flags & AT_FRONT) list->first = &waiter->link;
    spin_unlock(&source->lock);
    int outcome = wait(waiter->fiber, deadline, flags);
    if (likely(outcome >= 0)) return 0;
    spin_lock(&source->lock);
    withdraw(source, list, waiter);
    return outcome;
}
