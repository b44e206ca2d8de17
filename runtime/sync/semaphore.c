/* The semaphore, and the read-write lock, which is one whose writers take every permit.
 *
 * Handing permits to a waiter that is not running yet makes everyone queue behind it, and such a
 * convoy never ends. So as with the mutex, a waiter is woken to compete with newcomers, and is
 * handed its permits only once it is starving. */
#include <tine/locks.h>

#include "sched/wait.h"
#include "sync/fairness.h"

#define MAX_PERMITS (INT64_MAX / 2)
#define ALL_READERS ((int64_t)1 << 40)

struct semaphore {
    struct source source; /* its lock is for the rest */
    struct list waiters;
    int64_t permits;  /* beyond those that an all-zero one starts with */
    int64_t expected; /* by the waiter that was woken to try again */
};

struct request {
    struct waiter waiter; /* `count` is how many it wants */
    uint64_t since;
};

_Static_assert(sizeof(struct semaphore) <= sizeof(tine_semaphore), "the public type holds it");
_Static_assert(sizeof(struct semaphore) <= sizeof(tine_rwlock), "the public type holds it");

static struct request *first_request(struct semaphore *semaphore) {
    return (struct request *)first_waiter(&semaphore->waiters);
}

static void serve_and_unlock(struct fiber *self, struct semaphore *semaphore, int64_t initial) {
    struct queue claimed = {0};
    for (struct request *request; (request = first_request(semaphore));) {
        int64_t wanted = (int64_t)request->waiter.count;
        bool starves = is_starving(request->since);
        if (wanted > initial + semaphore->permits - (starves ? 0 : semaphore->expected)) break;
        /* Only one at a time tries again, so that the front is its rightful place if it loses. */
        bool hands_over = starves || semaphore->expected;
        if (!claim_listed(&semaphore->source, &semaphore->waiters, &request->waiter)) continue;
        if (hands_over)
            semaphore->permits -= wanted;
        else
            semaphore->expected += wanted;
        request->waiter.result = hands_over ? HANDED_OVER : TRY_AGAIN;
        queue_add(&claimed, request->waiter.fiber);
    }
    spin_unlock(&semaphore->source.lock);
    resume_all(self, &claimed);
}

static bool take_and_unlock(struct semaphore *semaphore, int64_t initial, size_t permits) {
    if ((int64_t)permits > initial + semaphore->permits) return false;
    semaphore->permits -= (int64_t)permits;
    spin_unlock(&semaphore->source.lock);
    return true;
}

static bool may_overtake(struct request *first, size_t permits) {
    return !first || !permits || (permits >= first->waiter.count && !is_starving(first->since));
}

static int acquire(struct semaphore *semaphore, int64_t initial, size_t permits,
                   tine_time deadline) {
    if (!semaphore || permits > MAX_PERMITS) return -EINVAL;
    struct fiber *self = current_fiber();
    if (wait_begin(self)) return -ECANCELED;
    spin_lock(&semaphore->source.lock);
    if (may_overtake(first_request(semaphore), permits) &&
        take_and_unlock(semaphore, initial, permits))
        return 0;
    struct request request = {{.fiber = self, .count = permits}, cpu_ticks()};
    for (unsigned flags = 0;; flags = AT_FRONT) {
        int error = tine__wait_or_relock(&semaphore->source, &semaphore->waiters, &request.waiter,
                                         deadline, flags);
        /* We may have been keeping smaller requests waiting. */
        if (error) serve_and_unlock(self, semaphore, initial);
        if (error || request.waiter.result == HANDED_OVER) return error;
        spin_lock(&semaphore->source.lock);
        semaphore->expected -= (int64_t)permits;
        if (take_and_unlock(semaphore, initial, permits)) return 0;
    }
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
    serve_and_unlock(current_fiber(), semaphore, 0);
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
    serve_and_unlock(current_fiber(), semaphore, ALL_READERS);
}
