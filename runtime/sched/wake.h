/* Tells sleeping threads that there is work. The protocols are in parts/idle.h and await.c. */
#ifndef TINE_SCHED_WAKE_H
#define TINE_SCHED_WAKE_H

#include "sched/scheduler.h"

#define PARKED_NOW ((uint64_t)1)
#define PARKED_EVER ((uint64_t)1 << 32)

void tine__wake_sleepers(struct worker *self, unsigned wanted);
void tine__wake_for_backlog(struct worker *self, unsigned most);
void tine__wake_joiner(struct worker *self, uint64_t parks);

/* After entries of the caller's deque have become visible. */
static inline void announce_work(struct worker *self) {
    struct scheduler *scheduler = self->scheduler;
    uint64_t parks = atomic_load(&scheduler->parks);
    /* First, since it takes back its seat, which may leave none for a sleeper. */
    if (unlikely(parks % PARKED_EVER && parks != self->parks_seen)) tine__wake_joiner(self, parks);
    if (unlikely(idle_can_wake(&scheduler->idle, 1))) tine__wake_sleepers(self, 1);
}

/* Sees to it that as many workers search as there are forks to steal, up to `most`. */
static inline void wake_for_backlog(struct worker *self, unsigned most) {
    if (idle_can_wake(&self->scheduler->idle, most)) tine__wake_for_backlog(self, most);
}

#endif
