/* Looks for something to steal. */
#ifndef TINE_SCHED_SEARCH_H
#define TINE_SCHED_SEARCH_H

#include "os/cpu.h"
#include "sched/scheduler.h"

/* A thief leaves a younger fork or job to its owner. */
#define PATIENCE MICROSECONDS(2)

#define NAP (100 * TINE_US)

/* For an idle worker. Returns a stolen fork; or NULL when its agenda may have work, such as stolen
 * jobs, or it is time to sleep. */
struct task *tine__search_for_work(struct worker *self, bool takes_forks);

/* For the joiner of the stolen fork `awaited`. Returns a stolen descendant of that join; or NULL
 * when the fork is done, or it is time to wait. */
struct task *tine__search_for_descendant(struct fiber *self, struct task *awaited,
                                         bool *should_nap);

/* Whether any descendant of that join is on offer. */
bool tine__can_help(struct fiber *self, struct task *awaited);

#endif
