#ifndef TINE_SCHED_WORKER_H
#define TINE_SCHED_WORKER_H

#include "sched/scheduler.h"

/* For a fiber that has stopped when a pick found nothing. Returns the fiber to switch to, which may
 * be the caller. `spare` is as for tine__pick. A brief wait keeps the worker's seat. */
struct fiber *tine__idle_until_successor(struct worker *self, struct fiber *spare, bool is_brief);

/* Parks the worker's thread until the deadline, or until its agenda may have work. */
void tine__rest(struct worker *self, tine_time deadline);

#endif
