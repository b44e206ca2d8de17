/* What the tests of waiting calls share. */
#ifndef TESTS_COROUTINES_H
#define TESTS_COROUTINES_H

#include "support/work.h"

#define SPAWN(scope, fn, arg) CHECK_EQUAL(tine_spawn(scope, fn, arg), 0)
#define FINISH(scope) CHECK_EQUAL(tine_scope_wait(scope, TINE_FOREVER), 0)

/* As WAIT_UNTIL, without holding a worker. */
#define SLEEP_UNTIL(condition) \
    while (!(condition)) tine_sleep(50 * TINE_US)

/* Sanitizers keep megabytes for each stack, and under an emulator each guard takes mappings, so
 * tests have fewer alive at once under them. */
#if defined(TESTS_SANITIZED) || defined(TESTS_EMULATED)
#define CROWD(count) ((count) < 500 ? (count) : 500)
#else
#define CROWD(count) (count)
#endif

static inline void *as_pointer(intptr_t number) {
    return (void *)number; /* NOLINT(performance-no-int-to-ptr) */
}

/* Calls fn in a coroutine, and waits for it. */
void in_coroutine(void (*fn)(void));

/* Calls fn from this thread, a stolen task, a coroutine, a migrating one, and a coroutine's task.
 */
void in_every_context(void (*fn)(void));

/* Checks that the call waits: it times out, never early, and gives -ECANCELED if it is cancelled
 * before or while it waits. It is tried in every context. */
void check_waits(int (*call)(tine_time deadline));

/* Returns when that many waiters are listed at a channel, future or lock. */
void await_waiters(void *object, unsigned count);

/* Coroutines. */
int return_argument(void *number);
int sleep_for_ever(void *unused);
int wait_for_event(void *event);

/* gettid, which the compiler may not assume to stay the same. */
pid_t thread_id(void);

#endif
