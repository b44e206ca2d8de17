/* Puts one thread to sleep until another wakes it. A wake-up that comes first is kept for the next
 * park. While it has descriptors to wait for, the thread sleeps in its poller; else on a futex. */
#ifndef TINE_OS_PARKER_H
#define TINE_OS_PARKER_H

#include "os/poller.h"

enum { PARKER_POLLING = -2, PARKER_PARKED, PARKER_EMPTY, PARKER_NOTIFIED };

/* All-zero is ready for use. */
struct parker {
    atomic_int state;
    _Atomic(struct poller *) poller; /* set by its thread, at its first wait for a descriptor */
};

/* Its poller, if anybody waits through that; else NULL. */
static inline struct poller *poller_in_use(struct parker *parker) {
    struct poller *poller = load_acquire(&parker->poller);
    return poller && load_relaxed(&poller->waiters) ? poller : NULL;
}

/* Frees its poller, if any. Its thread must not be parked. */
void tine__parker_destroy(struct parker *parker);

/* Called only by the parker's own thread. Returns whether it used up a wake-up; if not, it ended at
 * the deadline, with events pending in its poller, or for no reason. */
bool tine__park(struct parker *parker, tine_time deadline);

/* What the caller wrote before is visible after the park that this ends, and the parker may be
 * freed from then on. */
void tine__unpark(struct parker *parker);

/* Whether a park would return at once. */
static inline bool parker_is_notified(struct parker *parker) {
    return load_relaxed(&parker->state) == PARKER_NOTIFIED;
}

#endif
