/* The wait group and the event: a count, and those who wait for it to have a certain value.
 * Waiters look only under the lock, so the unlock is the last that a signaller touches. */
#include <tine/locks.h>

#include "sched/wait.h"

enum { GROUP_IS_DONE = 0, EVENT_IS_SET = 1 };

struct latch {
    struct source source;
    struct list waiters;
    size_t count;
};

_Static_assert(sizeof(struct latch) <= sizeof(tine_wait_group) &&
                   sizeof(struct latch) <= sizeof(tine_event),
               "the public types hold it");

static struct latch *lock(void *public, const char *call) {
    struct latch *latch = public;
    if (!latch) tine__die(call, "its argument is NULL");
    spin_lock(&latch->source.lock);
    return latch;
}

static void set_and_unlock(struct latch *latch, size_t count, size_t awaited) {
    struct queue claimed = {0};
    latch->count = count;
    if (count == awaited) claim_all(&latch->source, &latch->waiters, 0, &claimed);
    spin_unlock(&latch->source.lock);
    resume_all(current_fiber(), &claimed);
}

static int wait_for(struct latch *latch, size_t awaited, tine_time deadline) {
    if (!latch) return -EINVAL;
    struct fiber *self = current_fiber();
    if (wait_begin(self)) return -ECANCELED;
    spin_lock(&latch->source.lock);
    if (latch->count != awaited)
        return wait_at(&latch->source, &latch->waiters, &(struct waiter){.fiber = self}, deadline,
                       0);
    spin_unlock(&latch->source.lock);
    return 0;
}

void tine_wait_group_add(tine_wait_group *group, size_t count) {
    struct latch *latch = lock(group, "tine_wait_group_add");
    if (count > PTRDIFF_MAX - latch->count)
        tine__die("tine_wait_group_add", "the count is negative");
    set_and_unlock(latch, latch->count + count, GROUP_IS_DONE);
}

void tine_wait_group_done(tine_wait_group *group) {
    struct latch *latch = lock(group, "tine_wait_group_done");
    if (!latch->count) tine__die("tine_wait_group_done", "the count is zero already");
    set_and_unlock(latch, latch->count - 1, GROUP_IS_DONE);
}

int tine_wait_group_wait(tine_wait_group *group, tine_time deadline) {
    return wait_for((struct latch *)group, GROUP_IS_DONE, deadline);
}

void tine_event_set(tine_event *event) {
    set_and_unlock(lock(event, "tine_event_set"), EVENT_IS_SET, EVENT_IS_SET);
}

int tine_event_wait(tine_event *event, tine_time deadline) {
    return wait_for((struct latch *)event, EVENT_IS_SET, deadline);
}
