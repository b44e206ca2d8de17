/* Gives a job a fiber, and keeps idle fibers for the next. */
#ifndef TINE_SCHED_COROUTINE_H
#define TINE_SCHED_COROUTINE_H

#include "sched/scheduler.h"

/* Returns a fiber that will run the worker's next job, or NULL if there is none. As tine__pick. */
struct fiber *tine__start_coroutine(struct worker *self, struct fiber *spare);

/* Whether the worker holds memory that a burst left behind, which tine__trim would give back. */
bool tine__can_trim(struct worker *self);
void tine__trim(struct worker *self);

/* When the worker's thread ends. */
void tine__end_coroutines(struct worker *self);

#endif
