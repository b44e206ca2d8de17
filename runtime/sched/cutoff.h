/* The automatic cutoff: when forks may be plain calls, and how thieves undo that.
 *
 * A worker goes lean in f for the length of one call of f that it took back from its own deque, if
 *   - it has seen a call of f that forked and yet was tiny,
 *   - it has just run another recorded call of f,
 *   - the sibling work just before this call, which includes that one, was tiny, and
 *   - its deque still holds a reserve of forks for thieves.
 * So coarse programs never go lean, and only forks of f from within f do.
 *
 * A thief that cuts into the reserve clears the victim's `lean` and doubles the reserve, which
 * halves again with time. The worker sets `lean` and then counts its reserve, while the thief
 * steals and then reads `lean`; all four are sequentially consistent. So a lean worker always has a
 * fork on offer, and no thief sleeps because work is hidden from it. */
#ifndef TINE_SCHED_CUTOFF_H
#define TINE_SCHED_CUTOFF_H

#include "os/cpu.h"
#include "sched/scheduler.h"

#define TINY MICROSECONDS(10)
#define TINY_WHEN_BUSY MICROSECONDS(50) /* while no worker could use a finer fork anyway */
#define RESERVE_HALF_LIFE MICROSECONDS(1000)
#define MAX_RESERVE 4096

/* The public header declares it without _Atomic, for C++. */
static inline _Atomic(tine__run_fn *) *own_lean(void) {
    return (_Atomic(tine__run_fn *) *)&tine__lean;
}

/* Returns what was lean, for cutoff_go_lean to restore. */
static inline tine__run_fn *cutoff_stop_lean(struct worker *self) {
    tine__run_fn *was = load_relaxed(self->lean);
    store_relaxed(self->lean, NULL);
    return was;
}

static inline bool cutoff_has_reserve(struct worker *worker) {
    return deque_size(&worker->deque) >= load_relaxed(&worker->reserve);
}

/* The monitor asks for a turn and then clears `lean`, so that race is settled in the same way. */
static inline void cutoff_go_lean(struct fiber *fiber, tine__run_fn *run) {
    struct worker *self = fiber->forker.worker;
    atomic_store(self->lean, run);
    if (!cutoff_has_reserve(self) || (fiber->home && fiber->home->agenda.turn))
        store_relaxed(self->lean, NULL);
}

static inline void cutoff_shrink_reserve(struct worker *self, unsigned reserve) {
    uint64_t halvings = (self->clock - self->reserve_halved_at) / RESERVE_HALF_LIFE;
    if (likely(halvings == 0)) return;
    self->reserve_halved_at = self->clock;
    /* Losing a race with a thief's doubling is harmless. */
    store_relaxed(&self->reserve, MAX(reserve >> MIN(halvings, 31), 1));
}

/* Whether a call of `run` that was taken back follows tiny sibling work, begun at `since`. */
static inline bool cutoff_expects_tiny(struct worker *self, tine__run_fn *run, uint64_t since) {
    if (self->just_ran != run) return false;
    unsigned reserve = load_relaxed(&self->reserve);
    /* The clock is the dearest part of a recorded fork, so it is read seldom when it cannot help.
     */
    if (reserve > 1 && !cutoff_has_reserve(self) && ++self->refusals % 64) return false;
    self->clock = cpu_ticks();
    if (reserve > 1) cutoff_shrink_reserve(self, reserve);
    uint64_t took = self->clock - since;
    if (self->forks_finely != run) return false;
    return took < TINY || (took < TINY_WHEN_BUSY && idle_is_busy(&self->scheduler->idle));
}

/* A call that returns at once, such as one on a null child, says nothing about the others. */
static inline void cutoff_after_forking_call(struct worker *self, tine__run_fn *run,
                                             uint64_t began) {
    if (self->forks_finely != run && cpu_ticks() - began < TINY) self->forks_finely = run;
}

/* Otherwise a run of brief jobs could be trapped: the records that a large reserve costs make each
 * job last long enough to be stolen from, which keeps the reserve large. */
static inline void cutoff_after_outermost_join(struct worker *self) {
    unsigned reserve = load_relaxed(&self->reserve);
    if (unlikely(reserve > 1)) store_relaxed(&self->reserve, MAX(reserve / 4, 1));
}

/* By a thief, before it finishes the task, since after that the victim's thread may be gone. */
static inline void cutoff_after_steal(struct worker *victim) {
    if (cutoff_has_reserve(victim) || !atomic_load(victim->lean)) return;
    store_relaxed(victim->lean, NULL);
    unsigned reserve = load_relaxed(&victim->reserve);
    store_relaxed(&victim->reserve, MIN(2 * reserve, MAX_RESERVE));
}

#endif
