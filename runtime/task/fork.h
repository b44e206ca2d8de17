#ifndef TINE_TASK_FORK_H
#define TINE_TASK_FORK_H

#include <tine/fork.h>

/* As tine_group_fork, for a task that exists only to bring a thief: one may take it at once, and it
 * is dropped if it cannot be recorded. */
void tine__invite(tine_group *group, void (*fn)(void *arg), void *arg);

#endif
