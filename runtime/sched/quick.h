/* A source whose lock has a lane, so that a thread which keeps it to itself takes it with no atomic
 * operation. The lane is closed for as long as anybody waits there. */
#ifndef TINE_SCHED_QUICK_H
#define TINE_SCHED_QUICK_H

#include "parts/lane.h"
#include "sched/scope.h"

/* All-zero is unlocked. */
struct quick {
    struct source source;
    enum { BY_LOCK, BY_LANE, BY_LEASE } hold; /* its holder's */
    struct lane lane;
};

/* This way, the caller may go on to wait at the source. */
void tine__quick_lock_fully(struct quick *quick);

void tine__quick_lock_without_lease(struct quick *quick);
void tine__quick_unlock_without_lease(struct quick *quick);

static ALWAYS_INLINE void quick_lock(struct quick *quick) {
    if (likely(lane_enter_leased(&quick->lane, thread_of(current_fiber())))) {
        note_acquire(quick);
        quick->hold = BY_LEASE;
    } else {
        tine__quick_lock_without_lease(quick);
    }
}

static ALWAYS_INLINE void quick_unlock(struct quick *quick) {
    note_release(quick);
    if (likely(quick->hold == BY_LEASE))
        lane_leave_leased(&quick->lane);
    else
        tine__quick_unlock_without_lease(quick);
}

/* Before it is freed: a holder opens the lane before it has quite let go. */
static inline void quick_destroy(struct quick *quick) { tine__quick_lock_fully(quick); }

/* For a holder that finds that it may have to wait. Others may get in meanwhile. */
static inline void quick_relock_fully(struct quick *quick) {
    if (quick->hold == BY_LOCK) return;
    quick_unlock(quick);
    tine__quick_lock_fully(quick);
}

#endif
