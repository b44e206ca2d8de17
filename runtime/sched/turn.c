/* Giving way while staying ready: at a turn, or by choice. */
#include "sched/exclusion.h"
#include "sched/monitor.h"
#include "sched/placement.h"
#include "sched/wait.h"

/* In one tick. Beyond this, reading the clock costs more than the monitor does. */
#define MAX_TIMED_CALLS 512

/* It lasts through the idle moments between one computation and the next. */
#define TICKS_OF_COMPUTING 40

/* A fiber that a turn has just woken gets to finish, rather than wait out the next tick. */
#define SHORTEST_SLICE MICROSECONDS(30)

/* While the worker times its own turns. Returns whether one is due. */
static bool time_turn(struct worker *home, bool is_computing) {
    struct agenda *agenda = &home->agenda;
    bool is_due = cpu_ticks() - agenda->slice_began > MICROSECONDS(TICK / TINE_US);
    if (is_due) store_relaxed(&agenda->turn, TURN_WANTED);
    if (likely(!is_due && ++agenda->timed_calls < MAX_TIMED_CALLS)) return false;
    if (!is_due) store_relaxed(&agenda->turn, NO_TURN);
    if (!is_due || is_computing) watch(home);
    return is_due;
}

static ALWAYS_INLINE void give_way(struct fiber *self, unsigned flags) {
    struct worker *home = self->home;
    struct agenda *agenda = &home->agenda;
    bool is_asked = turn_is_wanted(agenda), is_hog = is_asked && self->is_hog;
    self->is_hog = is_asked;
    if (!(flags & EXCLUSIVELY) && unlikely(self->forker.current || self->forker.outer))
        tine__tell_joiners_of_wait(self);
    if (unlikely(!self->has_stayed) && !is_asked) tine__stay(self);
    struct fiber *next = pick(home, NULL, is_asked ? GAVE_TURN : YIELDED);
    if (!next) return;
    if (!flags && may_move(self)) {
        agenda->leaver = self;
        agenda->leaver_is_ready = true;
        agenda->leaver_is_hog = is_hog;
    } else {
        queue_add(is_hog ? &agenda->hogs : &agenda->ready, self);
        watch(home);
    }
    switch_to(self, next);
}

void tine__give_way(struct fiber *self, unsigned flags) {
    struct agenda *agenda = &self->home->agenda;
    if (times_own_turns(agenda) && !time_turn(self->home, flags)) return;
    if (!self->is_hog && cpu_ticks() - agenda->slice_began < SHORTEST_SLICE) return;
    if (flags || self->is_hog) store_relaxed(&agenda->computes, TICKS_OF_COMPUTING);
    /* A call that then succeeds at once is no wait, so it must not let other forks in either. */
    if (self->forker.current || self->forker.open_forks || self->pins) flags = EXCLUSIVELY;
    if (flags) begin_exclusion(self);
    give_way(self, flags);
    if (flags) end_exclusion(self);
}

int tine_yield(void) {
    struct fiber *self = current_fiber();
    if (likely(self->home)) {
        if (unlikely(times_own_turns(&self->home->agenda))) time_turn(self->home, true);
        give_way(self, 0);
    } else {
        tine__thread_yield();
    }
    return unlikely(is_cancelled(self)) ? -ECANCELED : 0;
}
