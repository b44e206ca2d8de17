#ifndef TINE_IO_BLOCKING_H
#define TINE_IO_BLOCKING_H

#include "sched/wait.h"

/* Has a spare thread call fn(arg), unless the caller holds nothing that others need and may as well
 * block. Returns 0 once that is done; or, if it never started, -EAGAIN, -ETIMEDOUT or -ECANCELED.
 */
int tine__call_aside(struct fiber *self, void (*fn)(void *), void *arg, tine_time deadline);

/* On a crew's thread: calls fn(arg) in that pool, with the signal mask that the program set. */
int tine__call_as_host(struct scheduler *scheduler, int (*fn)(void *), void *arg);

#endif
