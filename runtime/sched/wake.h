/* Tells sleeping threads that there is work. The protocols are in parts/idle.h and await.c. */
#ifndef TINE_SCHED_WAKE_H
#define TINE_SCHED_WAKE_H

#include "sched/scheduler.h"

#define PARKED_NOW ((uint64_t)1)
#define PARKED_EVER ((uint64_t)1 << 32)

void tine__wake_sleepers(struct worker *self, enum work work, unsigned wanted);
void tine__wake_for_forks(struct worker *self, unsigned most);
void tine__wake_for_jobs(struct worker *self, unsigned most, bool is_free);
void tine__wake_joiner(struct fiber *self, uint64_t parks);

/* Before the caller waits for something other than a fork. */
void tine__tell_joiners_of_wait(struct fiber *self);

/* One try at counting a sleeper as awake, because its own agenda has work. */
void tine__claim_for_own_work(struct worker *worker);

/* The same from another thread, which also ends its rest. */
void tine__rouse(struct worker *worker);

/* After entries of the caller's deque have become visible. */
static inline void announce_forks(struct fiber *self) {
    struct worker *worker = self->forker.worker;
    struct scheduler *scheduler = worker->scheduler;
    uint64_t parks = atomic_load(&scheduler->parks);
    /* First, since it takes back its seat, which may leave none for a sleeper. */
    if (unlikely(parks % PARKED_EVER && parks != self->forker.parks_seen))
        tine__wake_joiner(self, parks);
    if (unlikely(idle_can_wake(&scheduler->idle, FORKS, 1))) tine__wake_sleepers(worker, FORKS, 1);
}

/* After adding to a backlog of that worker. */
static inline void announce_job(struct worker *worker) {
    if (unlikely(idle_can_wake(&worker->scheduler->idle, COROUTINES, 1)))
        tine__wake_sleepers(worker, COROUTINES, 1);
}

/* Sees to it that as many workers search as there are forks to steal, up to `most`. */
static inline void wake_for_forks(struct worker *self, unsigned most) {
    if (idle_can_wake(&self->scheduler->idle, FORKS, most)) tine__wake_for_forks(self, most);
}

static inline void leave_seat(struct worker *guest) {
    idle_leave_seat(&guest->scheduler->idle);
    wake_for_forks(guest, 1);
}

/* As wake_for_forks, and for jobs too. If the caller is free, one of its own needs nobody else. */
static inline void wake_for_any_work(struct worker *self, unsigned most, bool is_free) {
    struct scheduler *scheduler = self->scheduler;
    wake_for_forks(self, most);
    if (scheduler->interleaves && idle_can_wake(&scheduler->idle, COROUTINES, most))
        tine__wake_for_jobs(self, most, is_free);
}

#endif
