/* Giving way while staying ready: at a turn, or by choice. */
#include "sched/exclusion.h"
#include "sched/placement.h"
#include "sched/wait.h"

static ALWAYS_INLINE void give_way(struct fiber *self, unsigned flags) {
    struct worker *home = self->home;
    struct agenda *agenda = &home->agenda;
    bool is_asked = load_relaxed(&agenda->turn), is_hog = is_asked && self->is_hog;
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
    /* A call that then succeeds at once is no wait, so it must not let other forks in either. */
    if (self->forker.current || self->forker.open_forks || self->pins) flags = EXCLUSIVELY;
    if (flags) begin_exclusion(self);
    give_way(self, flags);
    if (flags) end_exclusion(self);
}

int tine_yield(void) {
    struct fiber *self = current_fiber();
    if (likely(self->home))
        give_way(self, 0);
    else
        tine__thread_yield();
    return unlikely(is_cancelled(self)) ? -ECANCELED : 0;
}
