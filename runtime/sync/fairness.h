/* How long the locks let newcomers overtake a waiter. */
#ifndef TINE_SYNC_FAIRNESS_H
#define TINE_SYNC_FAIRNESS_H

#include "base/basics.h"
#include "os/cpu.h"

/* What a waiter is woken with. */
enum { TRY_AGAIN = 1, HANDED_OVER };

static inline bool is_starving(uint64_t waiting_since) {
    return cpu_ticks() - waiting_since > MICROSECONDS(500);
}

#endif
