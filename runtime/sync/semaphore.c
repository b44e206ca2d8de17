/* The semaphore, and the read-write lock, which is one whose writers take every permit. */
#include <tine/locks.h>

#include "sched/wait.h"

#define MAX_PERMITS (INT64_MAX / 2)
#define ALL_READERS ((int64_t)1 << 40)

struct semaphore {
    struct source source; /* its lock is for the rest */
    struct list waiters;  /* `count` is how many each wants */
    int64_t permits;      /* beyond those that an all-zero one starts with */
};

_Static_assert(sizeof(struct semaphore) <= sizeof(tine_semaphore) &&
                   sizeof(struct semaphore) <= sizeof(tine_rwlock),
               "the public types hold it");

static bool can_grant(struct semaphore *semaphore, int64_t initial, size_t permits) {
    return (int64_t)permits <= initial + semaphore->permits;
}

static void grant_and_unlock(struct fiber *self, struct semaphore *semaphore, int64_t initial) {
    struct queue claimed = {0};
    for (struct waiter *waiter; (waiter = first_waiter(&semaphore->waiters)) &&
                                can_grant(semaphore, initial, waiter->count);) {
        if (!claim_first(&semaphore->source, &semaphore->waiters)) continue;
        semaphore->permits -= (int64_t)waiter->count;
        queue_add(&claimed, waiter->fiber);
    }
    spin_unlock(&semaphore->source.lock);
    resume_all(self, &claimed);
}

static int acquire(struct semaphore *semaphore, int64_t initial, size_t permits,
                   tine_time deadline) {
    if (!semaphore || permits > MAX_PERMITS) return -EINVAL;
    struct fiber *self = current_fiber();
    if (wait_begin(self)) return -ECANCELED;
    spin_lock(&semaphore->source.lock);
    if (!permits || (!semaphore->waiters.first && can_grant(semaphore, initial, permits))) {
        semaphore->permits -= (int64_t)permits;
        spin_unlock(&semaphore->source.lock);
        return 0;
    }
    int error =
        tine__wait_or_relock(&semaphore->source, &semaphore->waiters,
                             &(struct waiter){.fiber = self, .count = permits}, deadline, 0);
    /* We may have been keeping smaller requests waiting. */
    if (error) grant_and_unlock(self, semaphore, initial);
    return error;
}

int tine_semaphore_acquire(tine_semaphore *semaphore, size_t permits, tine_time deadline) {
    return acquire((struct semaphore *)semaphore, 0, permits, deadline);
}

void tine_semaphore_release(tine_semaphore *public, size_t permits) {
    struct semaphore *semaphore = (struct semaphore *)public;
    if (!semaphore) tine__die("tine_semaphore_release", "the semaphore is NULL");
    spin_lock(&semaphore->source.lock);
    if (permits > (size_t)(MAX_PERMITS - semaphore->permits))
        tine__die("tine_semaphore_release", "it would have 2^62 permits or more");
    semaphore->permits += (int64_t)permits;
    grant_and_unlock(current_fiber(), semaphore, 0);
}

int tine_rwlock_read(tine_rwlock *lock, tine_time deadline) {
    return acquire((struct semaphore *)lock, ALL_READERS, 1, deadline);
}

int tine_rwlock_write(tine_rwlock *lock, tine_time deadline) {
    return acquire((struct semaphore *)lock, ALL_READERS, ALL_READERS, deadline);
}

void tine_rwlock_unlock(tine_rwlock *lock) {
    struct semaphore *semaphore = (struct semaphore *)lock;
    if (!semaphore) tine__die("tine_rwlock_unlock", "the lock is NULL");
    spin_lock(&semaphore->source.lock);
    if (!semaphore->permits) tine__die("tine_rwlock_unlock", "the lock is not held");
    semaphore->permits += semaphore->permits == -ALL_READERS ? ALL_READERS : 1;
    grant_and_unlock(current_fiber(), semaphore, ALL_READERS);
}
