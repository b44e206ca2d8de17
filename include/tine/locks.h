/* Locks and signals that wait without holding a worker.
 *
 * All-zero is ready for use, and none needs destroying. One must not move or go away while a call
 * on it is in progress; but a waiter need not wait for the call that released it to return.
 * Each call with a deadline returns 0, -ETIMEDOUT or -ECANCELED, unless it says otherwise. */
#ifndef TINE_LOCKS_H
#define TINE_LOCKS_H

#include "time.h"

/* Not recursive. Anyone may unlock it; unlocking a free one aborts. */
typedef struct tine_mutex {
    uint64_t opaque[3];
} tine_mutex;

TINE__API int tine_mutex_lock(tine_mutex *mutex, tine_time deadline);
TINE__API void tine_mutex_unlock(tine_mutex *mutex);

typedef struct tine_cond {
    uint64_t opaque[2];
} tine_cond;

/* Unlocks the mutex while it waits, and holds it again on return, whatever the result.
 * Returns -EINVAL if the mutex is not locked. */
TINE__API int tine_cond_wait(tine_cond *cond, tine_mutex *mutex, tine_time deadline);
TINE__API void tine_cond_signal(tine_cond *cond);
TINE__API void tine_cond_broadcast(tine_cond *cond);

/* Starts with no permits. A request waits behind a larger one that came first. */
typedef struct tine_semaphore {
    uint64_t opaque[4];
} tine_semaphore;

TINE__API int tine_semaphore_acquire(tine_semaphore *semaphore, size_t permits, tine_time deadline);
TINE__API void tine_semaphore_release(tine_semaphore *semaphore, size_t permits);

/* A reader waits behind a writer that came first, so it must not take the lock twice. */
typedef struct tine_rwlock {
    uint64_t opaque[4];
} tine_rwlock;

TINE__API int tine_rwlock_read(tine_rwlock *lock, tine_time deadline);
TINE__API int tine_rwlock_write(tine_rwlock *lock, tine_time deadline);
TINE__API void tine_rwlock_unlock(tine_rwlock *lock);

typedef struct tine_barrier {
    uint64_t opaque[4];
} tine_barrier;

/* Waits until `parties` calls are in it; then it can be used again. Returns 1 to the last to come
 * and 0 to the others; -EINVAL if `parties` is 0 or not what the others gave. */
TINE__API int tine_barrier_wait(tine_barrier *barrier, unsigned parties, tine_time deadline);

/* A count to wait for the end of. Taking it below zero aborts. */
typedef struct tine_wait_group {
    uint64_t opaque[3];
} tine_wait_group;

TINE__API void tine_wait_group_add(tine_wait_group *group, size_t count);
TINE__API void tine_wait_group_done(tine_wait_group *group);
TINE__API int tine_wait_group_wait(tine_wait_group *group, tine_time deadline);

/* Once set, it stays set. */
typedef struct tine_event {
    uint64_t opaque[3];
} tine_event;

TINE__API void tine_event_set(tine_event *event);
TINE__API int tine_event_wait(tine_event *event, tine_time deadline);

typedef struct tine_once {
    uint64_t opaque[4];
} tine_once;

/* Calls fn(arg), unless a call has succeeded already; waits while another is in progress.
 * If fn returns a negative value, so does this, and the next caller tries again. */
TINE__API int tine_once_run(tine_once *once, int (*fn)(void *arg), void *arg, tine_time deadline);

#endif
