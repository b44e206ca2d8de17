/* Fork and join.
 *
 * A fork is permission to run a call in parallel, not a duty: tasks must not wait for each other
 * or for their parent. A fork never fails. It is joined by the task or thread that made it. */
#ifndef TINE_FORK_H
#define TINE_FORK_H

#include "detail/api.h"

/* One fork, for the plain functions. It needs no initial value, and is free again once joined. */
typedef struct tine_task {
    void *opaque;
} tine_task;

/* Any number of forks that are joined together. All-zero is an empty group. */
typedef struct tine_group {
    void *opaque;
} tine_group;

/* Lets fn(arg) run in parallel with the caller, which must later call tine_join(task). */
TINE__API void tine_fork(tine_task *task, void (*fn)(void *arg), void *arg);

/* Returns when the task has run. Aborts if it was joined already, or forked by another thread. */
TINE__API void tine_join(tine_task *task);

/* Lets fn(arg) run in parallel with the caller, which must later call tine_group_join(group). */
TINE__API void tine_group_fork(tine_group *group, void (*fn)(void *arg), void *arg);

/* Returns when every task of the group has run, and leaves the group empty. */
TINE__API void tine_group_join(tine_group *group);

#include "detail/fork.h"

/* TINE_TASK(result type, name, argument types...);
 * Declares a static function of up to 8 arguments, and makes it forkable. */
#define TINE_TASK(result, ...) TINE__TASK(static inline, result, __VA_ARGS__)

/* The same for a function with external linkage; it can stand in a header. */
#define TINE_EXTERN_TASK(result, ...) TINE__TASK(extern, result, __VA_ARGS__)

/* TINE_FORK(handle, name, arguments...);
 * Declares `handle`, evaluates the arguments and forks the call. Leaving the block joins it. */
#define TINE_FORK(handle, ...) TINE__FORK(handle, __VA_ARGS__, 0)

/* Waits for the fork, once, and gives its result. */
#define TINE_JOIN(handle) tine__joiner__##handle(&(handle))

/* Declares an empty group. Leaving the block joins it. */
#define TINE_GROUP(group) __attribute__((cleanup(tine__join_all))) tine_group group = {TINE__NULL}

/* TINE_FORK_INTO(group, &result, name, arguments...);  `result` is valid after the join. */
#define TINE_FORK_INTO(group, into, ...) TINE__FORK_INTO(group, into, __VA_ARGS__, 0)

/* TINE_FORK_IN(group, name, arguments...);  any result is dropped. */
#define TINE_FORK_IN(group, ...) TINE__FORK_IN(group, __VA_ARGS__, 0)

/* Waits for every fork of the group, which can then be used again. */
#define TINE_JOIN_ALL(group) tine__join_all(&(group))

#endif
