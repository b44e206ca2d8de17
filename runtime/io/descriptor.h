/* What tine knows about each descriptor number, and who waits for it.
 *
 * A waiter has the descriptor watched by its own thread's poller, and only that poller wakes it. A
 * wake-up says no more than "look again".
 *
 *   A transfer   notes the generation; and for each try, counts itself as a user, notes `edges`,
 *                and makes the system call. After EAGAIN it waits, unless `edges` has moved.
 *   An event     moves `edges`, and wakes one transfer in its direction. That one wakes the next
 *                as it returns; so a crowd of waiters does not stampede.
 *   A close      moves the generation, wakes everyone, and waits until there are no users. So no
 *                call that began before it can reach the next file of that number.
 *
 * The kernel gives the number out again before close(2) returns. So calls may begin meanwhile, on
 * the old file or the new; they remember nothing, and are woken when the close is over. */
#ifndef TINE_IO_DESCRIPTOR_H
#define TINE_IO_DESCRIPTOR_H

#include "os/request.h"
#include "sched/wait.h"

#define FD_BITS 24

/* The lists of waiters. An entry's `data` is its poller or NULL, and its `count` its events. */
enum { READERS, WRITERS, WATCHERS };

struct descriptor {
    alignas(CACHE_LINE) struct source source;
    _Atomic uint32_t generation; /* written under the lock, as is all the rest */
    uint32_t users;
    struct list waiters[3];
    uint32_t watched_by[2]; /* for each direction, the id of a poller that is sure to watch it */
    uint32_t edges[2];
    uint16_t closers; /* in close(2) */
    uint8_t kind;
    bool is_draining;        /* a close is waiting for the users */
    bool is_empty;           /* a read came up short, and no event has come since */
    bool is_irregular;       /* it has had an end, an error or urgent data, which cut reads short */
    atomic_bool is_taken[2]; /* not under the lock; see tine__request_perform */
};

/* Returns 0, -EBADF, -EMFILE (the number is too large) or -ENOMEM. Descriptors are never freed. */
int tine__find_descriptor(int fd, struct descriptor **out);

/* For a socket that tine has just made: whatever is known about its number is out of date. */
void tine__adopt(struct fiber *self, int fd, enum file_kind kind);

/* tine_close, unless the file of that generation has been closed already. */
int tine__close_generation(int fd, struct descriptor *descriptor, uint32_t generation);

/* The rest need the lock. */

/* Ends every call on the descriptor, and forgets what is known about it. */
void tine__disown(struct descriptor *descriptor, struct queue *claimed);

void tine__wake_all(struct descriptor *descriptor, struct queue *claimed);

/* Wakes the first that waits through `poller` in that direction. */
void tine__wake_next(struct descriptor *descriptor, int direction, struct poller *poller,
                     struct queue *claimed);

/* Has the waiter's thread watch the descriptor on behalf of that list, for `events` if that is
 * WATCHERS. Returns 0; -EPERM if it cannot be polled; or another error, and no event will come. */
int tine__watch_descriptor(struct descriptor *descriptor, int fd, int list, uint32_t events,
                           struct waiter *waiter);

/* After the wait, and without the lock. */
static inline void stop_watching_descriptor(struct waiter *waiter) {
    if (waiter->data) ((struct poller *)waiter->data)->waiters--;
}

/* Unlocks, and waits until it is woken. Returns 0, -ETIMEDOUT or -ECANCELED, with the lock again.
 */
static inline int await_descriptor(struct descriptor *descriptor, int list, struct waiter *waiter,
                                   tine_time deadline, unsigned flags) {
    int error = tine__wait_or_relock(&descriptor->source, &descriptor->waiters[list], waiter,
                                     deadline, flags);
    if (!error) spin_lock(&descriptor->source.lock);
    return error;
}

static inline void unlock_and_resume(struct fiber *self, struct descriptor *descriptor,
                                     struct queue *claimed) {
    spin_unlock(&descriptor->source.lock);
    resume_all(self, claimed);
}

#endif
