/* A short spin for the other end of a queue, before a wait. */
#ifndef TINE_SYNC_LINGER_H
#define TINE_SYNC_LINGER_H

#include "sched/agenda.h"

/* This long lets a batch build up, and is quicker than being woken. */
#define LINGER (MICROSECONDS(1) / 2)
#define LINGERS_WHEN_IDLE 4

/* `other` is where the other end last ran, and `times` how often the caller has lingered already.
 * Returns whether it did so again. */
static inline bool linger(struct fiber *self, uintptr_t other, unsigned times) {
    bool is_idle =
        !self->home || !(self->home->agenda.ready.first || agenda_has_news(&self->home->agenda));
    if (times >= (is_idle ? LINGERS_WHEN_IDLE : 1) || other == thread_of(self)) return false;
    for (uint64_t began = cpu_ticks(); cpu_ticks() - began < LINGER;) cpu_relax();
    return true;
}

#endif
