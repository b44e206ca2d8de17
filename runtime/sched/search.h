/* Looks for a fork to steal. With `awaited`, a stolen fork of the caller's, only descendants of
 * that fork's join qualify. */
#ifndef TINE_SCHED_SEARCH_H
#define TINE_SCHED_SEARCH_H

#include "os/cpu.h"
#include "sched/scheduler.h"

/* A thief leaves a younger fork to its owner. */
#define PATIENCE MICROSECONDS(2)

/* Returns a stolen task; or NULL when `awaited` is done, or it is time to sleep. */
struct task *tine__search(struct worker *self, struct task *awaited);

/* Whether any descendant of that join is on offer. */
bool tine__can_help(struct worker *self, struct task *awaited);

#endif
