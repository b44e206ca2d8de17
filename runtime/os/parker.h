/* Puts one thread to sleep until another wakes it. A wake-up that comes first is kept for the next
 * park. */
#ifndef TINE_OS_PARKER_H
#define TINE_OS_PARKER_H

#include "base/basics.h"
#include "os/clock.h"

enum { PARKER_PARKED = -1, PARKER_EMPTY, PARKER_NOTIFIED };

/* All-zero is ready for use. */
struct parker {
    atomic_int state;
};

/* Called only by the parker's own thread. Returns whether it used up a wake-up; if not, it ended at
 * the deadline or for no reason. */
bool tine__park(struct parker *parker, tine_time deadline);

/* What the caller wrote before is visible after the park that this ends, and the parker may be
 * freed from then on. */
void tine__unpark(struct parker *parker);

/* Whether a park would return at once. */
static inline bool parker_is_notified(struct parker *parker) {
    return load_relaxed(&parker->state) == PARKER_NOTIFIED;
}

#endif
