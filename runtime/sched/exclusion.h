/* A task may hold a pthread mutex across a loop or a join, and another task may take that mutex. So
 * meanwhile its thread starts no fork, and resumes none that has waited. Tasks that descend from a
 * coroutine take no such mutex, so their timers stay punctual. */
#ifndef TINE_SCHED_EXCLUSION_H
#define TINE_SCHED_EXCLUSION_H

#include "sched/agenda.h"

/* Whether a task that descends from an outside thread is running on the fiber. */
static inline bool is_threads_task(const struct fiber *fiber) {
    return fiber->kind == RUNNER && fiber->context.root->kind == THREAD;
}

static inline void begin_exclusion(struct fiber *self) {
    self->home->agenda.exclusive++;
    if (is_threads_task(self)) self->home->agenda.sole_runner = self;
}

static inline void end_exclusion(struct fiber *self) {
    struct agenda *agenda = &self->home->agenda;
    agenda->exclusive--;
    if (agenda->sole_runner != self) return;
    agenda->sole_runner = NULL;
    resume_all(self, &agenda->held);
}

#endif
