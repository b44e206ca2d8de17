#ifndef TINE_IO_NAP_H
#define TINE_IO_NAP_H

#include "base/basics.h"
#include "os/clock.h"

/* Returns 0 when it is time to look again, -ETIMEDOUT or -ECANCELED. */
static inline int nap_until_next_look(tine_time *pause, tine_time deadline) {
    if (has_expired(deadline)) return -ETIMEDOUT;
    tine_time next = next_look(pause, deadline);
    return tine_sleep(next - clock_now());
}

#endif
