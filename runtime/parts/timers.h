/* Pending deadlines, as an intrusive pairing heap: adding one allocates nothing and takes constant
 * time, and so does removing one that no other has been compared with. */
#ifndef TINE_PARTS_TIMERS_H
#define TINE_PARTS_TIMERS_H

#include "base/basics.h"
#include "os/clock.h"

struct timer {
    tine_time deadline;
    struct timer *child, *sibling;
    struct timer **referrer; /* what points to it; NULL if it is in no heap */
};

/* All-zero is empty. */
struct timers {
    struct timer *earliest;
};

void tine__timers_add(struct timers *timers, struct timer *timer);
void tine__timers_remove(struct timer *timer);

#endif
