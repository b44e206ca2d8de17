#include "parts/spinlock.h"

#include "os/cpu.h"
#include "os/thread.h"

#define FIRST_PAUSE (MICROSECONDS(1) / 8)
#define DOUBLINGS 6
#define YIELDS 64

/* Long pauses let the holder run many operations while the cache line stays with it. */
void tine__back_off(unsigned *steps) {
    unsigned step = (*steps)++;
    if (step < DOUBLINGS) {
        for (uint64_t began = cpu_ticks(); cpu_ticks() - began < FIRST_PAUSE << step;) cpu_relax();
    } else if (step < YIELDS) {
        tine__thread_yield();
    } else {
        /* A yield gives nothing to a holder of lower priority. */
        tine__thread_nap();
    }
}

void tine__spin_lock_contended(struct spinlock *lock) {
    unsigned steps = 0;
    do tine__back_off(&steps);
    while (load_relaxed(&lock->is_held) || atomic_exchange(&lock->is_held, true));
}
