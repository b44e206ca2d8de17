#include "sched/quick.h"

void tine__quick_lock_fully(struct quick *quick) {
    spin_lock(&quick->source.lock);
    lane_close(&quick->lane, thread_of(current_fiber()));
    note_acquire(quick);
    quick->hold = BY_LOCK;
}

void tine__quick_lock_without_lease(struct quick *quick) {
    if (!lane_enter_shared(&quick->lane)) {
        tine__quick_lock_fully(quick);
        return;
    }
    note_acquire(quick);
    quick->hold = BY_LANE;
}

void tine__quick_unlock_without_lease(struct quick *quick) {
    uintptr_t thread = thread_of(current_fiber());
    if (quick->hold == BY_LANE) {
        lane_leave_shared(&quick->lane, thread);
        return;
    }
    if (!quick->source.waiters) lane_open(&quick->lane, thread);
    spin_unlock(&quick->source.lock);
}
