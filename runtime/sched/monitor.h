/* The thread that asks busy workers for turns. It starts when it is first needed, and ticks only
 * while some worker is watched. */
#ifndef TINE_SCHED_MONITOR_H
#define TINE_SCHED_MONITOR_H

#include "sched/agenda.h"

#define TICK (250 * TINE_US)

static inline void monitor_init(struct monitor *monitor) {
    *monitor = (struct monitor){.is_asleep = true, .lock = PTHREAD_MUTEX_INITIALIZER};
}

static inline bool is_watched(struct worker *worker) {
    return worker->agenda.is_watched && !worker->agenda.is_resting;
}

/* Whether it seems to be computing without calling tine. */
static inline bool ignores_turns(struct worker *worker) {
    return turn_is_wanted(&worker->agenda) && is_watched(worker) && !worker->agenda.is_idle;
}

/* cutoff_go_lean takes the same two steps in the other order. */
static inline void ask_for_turn(struct worker *worker) {
    worker->agenda.turn = TURN_WANTED;
    if (atomic_load(worker->lean)) store_relaxed(worker->lean, NULL);
}

bool tine__monitor_wake(struct scheduler *scheduler);

/* After setting a worker's `is_watched`. The monitor sets `is_asleep` and then reads those, all
 * sequentially consistent. Returns false if its thread was refused. */
static inline bool monitor_wake(struct scheduler *scheduler) {
    return !scheduler->monitor.is_asleep || tine__monitor_wake(scheduler);
}

/* Before the workers stop, since it writes to their thread-locals. */
void tine__monitor_stop(struct scheduler *scheduler);

#endif
