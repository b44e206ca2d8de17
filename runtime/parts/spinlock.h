/* A lock for a few instructions. Nothing waits or switches while it holds one. */
#ifndef TINE_PARTS_SPINLOCK_H
#define TINE_PARTS_SPINLOCK_H

#include "os/checkers.h"

/* All-zero is unlocked. */
struct spinlock {
    atomic_uint is_held;
};

void tine__spin_lock_contended(struct spinlock *lock);

/* Sequentially consistent: backlog.h relies on that. */
static inline void spin_lock(struct spinlock *lock) {
    if (unlikely(atomic_exchange(&lock->is_held, true))) tine__spin_lock_contended(lock);
    note_acquire(lock);
}

static inline void spin_unlock(struct spinlock *lock) {
    note_release(lock);
    store_release(&lock->is_held, false);
}

/* One step of waiting for another thread that is about to finish something. *steps starts at 0. */
void tine__back_off(unsigned *steps);

#endif
