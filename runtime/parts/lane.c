#include "parts/lane.h"

#include "os/process.h"

void tine__lane_lease(struct lane *lane, uintptr_t thread) {
    if ((lane->lessee && lane->lessee != thread) || !tine__can_fence_others()) return;
    lane->lessee = thread;
    store_relaxed(&lane->state, thread);
}

void tine__lane_close(struct lane *lane, uintptr_t thread) {
    /* Nobody else changes a lease. */
    if (load_relaxed(&lane->state) == thread) {
        store_relaxed(&lane->state, LANE_CLOSED);
        return;
    }
    spin_lock(&lane->lock);
    uintptr_t was = load_relaxed(&lane->state);
    store_relaxed(&lane->state, LANE_CLOSED);
    spin_unlock(&lane->lock);
    if (was == LANE_SHARED) return;
    tine__fence_others();
    for (unsigned steps = 0; load_acquire(&lane->is_in_use);) tine__back_off(&steps);
    lane->streak = 0;
}
