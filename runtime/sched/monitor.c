#include "sched/monitor.h"

#include <stdio.h>

#include "sched/wait.h"
#include "sched/wake.h"

#define SHORTEST_TICK (100 * TINE_US)
#define RETRY_DELAY (10 * TINE_MS)
#define MONITOR_STACK_SIZE (256 * KIB)

static void deliver_events(struct worker *stuck) {
    struct poller *poller = poller_in_use(&stuck->agenda.parker);
    if (!poller) return;
    struct events events;
    tine__poller_collect(poller, &events, TINE_NO_WAIT);
    struct queue claimed = tine__deliver(poller, &events);
    resume_all(current_fiber(), &claimed);
    /* If it has gone to sleep meanwhile, we may have taken the ring that was to wake it. */
    if (stuck->agenda.is_resting) tine__poller_ring(poller);
}

/* Workers that are busy do not steal. So what can leave one that computes without calling tine is
 * moved to one that still gives turns. */
static void relieve(struct worker *stuck, unsigned ticks) {
    struct scheduler *scheduler = stuck->scheduler;
    deliver_events(stuck);
    struct queue due = tine__claim_due_timers(stuck);
    resume_all(current_fiber(), &due);
    if (atomic_exchange(&stuck->agenda.has_migrant_mail, false)) {
        struct queue mail = tine__take_mail(stuck);
        resume_all(current_fiber(), &mail);
    }
    for (unsigned i = 0; i < scheduler->info.workers; i++) {
        struct worker *other = &scheduler->workers[(ticks + i) % scheduler->info.workers];
        if (other == stuck || ignores_turns(other)) continue;
        for (int kind = 0; kind < BACKLOGS; kind++) {
            struct backlog *from = &stuck->agenda.backlogs[kind];
            struct backlog *to = &other->agenda.backlogs[kind == FRESH ? ARRIVED : kind];
            if (backlog_count(from) && tine__backlog_move(from, to, false)) tine__notify(other);
        }
        return;
    }
}

static bool has_any_to_watch(struct scheduler *scheduler) {
    for (unsigned i = 0; i < scheduler->info.workers; i++)
        if (is_watched(&scheduler->workers[i])) return true;
    return false;
}

static void tick(struct scheduler *scheduler, unsigned ticks) {
    for (unsigned i = 0; i < scheduler->info.workers; i++)
        if (ignores_turns(&scheduler->workers[i])) relieve(&scheduler->workers[i], ticks);
    for (unsigned i = 0; i < scheduler->info.workers; i++) {
        struct worker *worker = &scheduler->workers[i];
        if (!is_watched(worker)) continue;
        ask_for_turn(worker);
    }
}

/* On a timer, if one is near. Those that are due already were seen to by the last tick. */
static tine_time time_of_next_tick(struct scheduler *scheduler) {
    tine_time now = clock_now(), timer = TINE_FOREVER;
    for (unsigned i = 0; i < scheduler->info.workers; i++) {
        tine_time next = load_relaxed(&scheduler->workers[i].agenda.next_timer);
        if (next > now && is_watched(&scheduler->workers[i])) timer = MIN(timer, next);
    }
    return timer > now + TICK + SHORTEST_TICK ? now + TICK : MAX(timer, now + SHORTEST_TICK);
}

/* Meanwhile a worker that computes is asked for a turn as soon as it has events; but only once a
 * tick, so that a flood of them leaves it time to compute. Returns whether the monitor was woken.
 */
static bool await_tick(struct scheduler *scheduler) {
    tine_time deadline = time_of_next_tick(scheduler);
    struct worker *workers[MAX_POLLERS_AWAITED];
    struct poller *pollers[MAX_POLLERS_AWAITED];
    unsigned count = 0;
    for (unsigned i = 0; i < scheduler->info.workers && count < MAX_POLLERS_AWAITED; i++) {
        struct agenda *agenda = &(workers[count] = &scheduler->workers[i])->agenda;
        unsigned char computes = load_relaxed(&agenda->computes);
        if (!computes) continue;
        store_relaxed(&agenda->computes, computes - 1);
        count += (pollers[count] = poller_in_use(&agenda->parker)) != NULL;
    }
    while (count) {
        uint64_t ready = tine__await_pollers(pollers, count, deadline);
        if (!ready) return false;
        tine_time soon = clock_now() + SHORTEST_TICK;
        deadline = MIN(deadline, soon);
        for (unsigned i = count; i-- > 0;) {
            if (!(ready >> i & 1)) continue;
            ask_for_turn(workers[i]);
            workers[i] = workers[--count];
            pollers[i] = pollers[count];
        }
    }
    return tine__park(&scheduler->monitor.parker, deadline);
}

static void *monitor_main(void *raw) {
    struct scheduler *scheduler = raw;
    struct monitor *monitor = &scheduler->monitor;
    tine__thread_bind(pthread_self(), &scheduler->origin.cpus);
    tine__thread_keep_time();
    tine__thread_wake_promptly();
    for (unsigned ticks = 0; !monitor->is_stopped; ticks++) {
        if (await_tick(scheduler)) continue;
        tick(scheduler, ticks);
        if (has_any_to_watch(scheduler)) continue;
        monitor->is_asleep = true;
        if (!has_any_to_watch(scheduler)) tine__park(&monitor->parker, TINE_FOREVER);
        monitor->is_asleep = false;
    }
    return NULL;
}

static void start_locked(struct scheduler *scheduler) {
    struct monitor *monitor = &scheduler->monitor;
    if (monitor->is_stopped || clock_now() < monitor->retry_at) return;
    char name[16];
    snprintf(name, sizeof name, "%s:turn", scheduler->name);
    monitor->is_started = tine__thread_start(&monitor->thread, name, MONITOR_STACK_SIZE,
                                             &scheduler->origin, monitor_main, scheduler) == 0;
    monitor->retry_at = clock_now() + RETRY_DELAY;
}

bool tine__monitor_wake(struct scheduler *scheduler) {
    struct monitor *monitor = &scheduler->monitor;
    int saved = errno;
    pthread_mutex_lock(&monitor->lock);
    if (!monitor->is_started) start_locked(scheduler);
    bool is_started = monitor->is_started;
    pthread_mutex_unlock(&monitor->lock);
    errno = saved;
    if (is_started && atomic_exchange(&monitor->is_asleep, false)) tine__unpark(&monitor->parker);
    return is_started;
}

void tine__monitor_stop(struct scheduler *scheduler) {
    struct monitor *monitor = &scheduler->monitor;
    pthread_mutex_lock(&monitor->lock);
    monitor->is_stopped = true;
    pthread_mutex_unlock(&monitor->lock);
    if (!monitor->is_started) return;
    tine__unpark(&monitor->parker);
    pthread_join(monitor->thread, NULL);
}
