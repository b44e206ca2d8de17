#ifndef TINE_TASK_FORK_H
#define TINE_TASK_FORK_H

#include "sched/fiber.h"

/* As tine_group_fork, for a task that exists only to bring a thief, and is dropped if it cannot be
 * recorded. Thieves take an urgent one at once, and leave any other twice as long as a fork. */
void tine__invite(tine_group *group, void (*fn)(void *arg), void *arg, bool urgent);

/* Runs, or waits for, the forks that were made in the caller's innermost scope and are still open,
 * as into a group declared outside it. Their joins then return at once. */
void tine__finish_forks_in_scope(struct fiber *self);

#endif
