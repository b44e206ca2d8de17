#ifndef TINE_IO_BLOCKING_H
#define TINE_IO_BLOCKING_H

#include "sched/wait.h"

/* Has a spare thread call fn(arg), unless the caller holds nothing that others need and may as well
 * block. Returns 0 once that is done; or, if it never started, -EAGAIN, -ETIMEDOUT or -ECANCELED.
 */
int tine__call_aside(struct fiber *self, void (*fn)(void *), void *arg, tine_time deadline);

#endif
