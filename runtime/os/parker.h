/* Puts one thread to sleep until another wakes it. A wake-up that comes first is kept for the next
 * park, and a park may end for no reason, so callers recheck their condition in a loop. */
#ifndef TINE_OS_PARKER_H
#define TINE_OS_PARKER_H

#include "base/basics.h"

#define PARK_FOREVER (-1)

/* All-zero is ready for use. */
struct parker {
    atomic_int state;
};

/* Called only by the parker's own thread. */
void tine__park(struct parker *parker, int64_t timeout_ns);

/* What the caller wrote before is visible after the park that this ends. */
void tine__unpark(struct parker *parker);

#endif
