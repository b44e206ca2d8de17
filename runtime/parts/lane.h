/* A short cut past an object's main lock, for one kind of operation. A lane is in one of three
 * states:
 *
 *   closed   the main lock protects what lies behind it;
 *   shared   its own lock does, which the object's other users do not touch;
 *   leased   one thread uses it with no atomic operation at all.
 *
 * Only a holder of the main lock opens or closes it. The lessee sets `is_in_use` and then reads the
 * state, with no fence; so a closer on another thread supplies one for it, with a system call. That
 * costs microseconds, so a lease is earned by a long run of uses. Only one thread ever gets it,
 * since a former lessee may be about to set the flag. */
#ifndef TINE_PARTS_LANE_H
#define TINE_PARTS_LANE_H

#include "parts/spinlock.h"

enum { LANE_CLOSED, LANE_SHARED }; /* any other state is the lessee */

#define USES_FOR_A_LEASE 2048

/* All-zero is closed. A thread is named by any address that is its own. */
struct lane {
    atomic_uintptr_t state;
    struct spinlock lock;
    atomic_bool is_in_use;
    /* For whoever may use the lane. */
    uint16_t streak;
    atomic_uintptr_t last_user; /* others read it as a hint */
    uintptr_t lessee;
};

void tine__lane_close(struct lane *lane, uintptr_t thread);
void tine__lane_lease(struct lane *lane, uintptr_t thread);

static inline bool lane_is_open(struct lane *lane) {
    return load_relaxed(&lane->state) != LANE_CLOSED;
}

/* With the main lock. What its users wrote is visible afterwards. */
static inline void lane_close(struct lane *lane, uintptr_t thread) {
    if (lane_is_open(lane)) tine__lane_close(lane, thread);
}

/* With the main lock, while it is closed. */
static inline void lane_open(struct lane *lane, uintptr_t thread) {
    bool has_earned = lane->streak == USES_FOR_A_LEASE && lane->lessee == thread &&
                      load_relaxed(&lane->last_user) == thread;
    /* Release: publishes what was done under the main lock; pairs with both ways to enter. */
    store_release(&lane->state, has_earned ? thread : LANE_SHARED);
}

static inline void lane_leave_leased(struct lane *lane) { store_release(&lane->is_in_use, false); }

static inline bool lane_enter_leased(struct lane *lane, uintptr_t thread) {
    if (load_relaxed(&lane->state) != thread) return false;
    store_relaxed(&lane->is_in_use, true);
    atomic_signal_fence(memory_order_seq_cst);
    if (likely(load_acquire(&lane->state) == thread)) return true;
    lane_leave_leased(lane);
    return false;
}

static inline bool lane_enter_shared(struct lane *lane) {
    if (load_relaxed(&lane->state) != LANE_SHARED) return false;
    spin_lock(&lane->lock);
    if (likely(load_acquire(&lane->state) == LANE_SHARED)) return true;
    spin_unlock(&lane->lock);
    return false;
}

static inline void lane_leave_shared(struct lane *lane, uintptr_t thread) {
    if (load_relaxed(&lane->last_user) != thread) {
        store_relaxed(&lane->last_user, thread);
        lane->streak = 0;
    } else if (lane->streak < USES_FOR_A_LEASE && ++lane->streak == USES_FOR_A_LEASE) {
        tine__lane_lease(lane, thread);
    }
    spin_unlock(&lane->lock);
}

#endif
