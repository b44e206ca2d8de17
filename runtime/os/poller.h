/* One thread's epoll instance. Descriptors are watched for edges, and an event is only a reason to
 * look again; so one that is stale, or was meant for an earlier file of that number, does no harm.
 */
#ifndef TINE_OS_POLLER_H
#define TINE_OS_POLLER_H

#include <sys/epoll.h>

#include "base/basics.h"
#include "os/clock.h"

#define EVENTS_AT_ONCE 256
#define MAX_POLLERS_AWAITED 64

struct events {
    int count;
    struct epoll_event list[EVENTS_AT_ONCE]; /* `data.fd` is the descriptor */
};

struct queue;

struct poller {
    int epoll;
    uint32_t id;           /* not zero, and not used again */
    atomic_uint waiters;   /* raised only by its thread; while there are none it is not polled */
    atomic_int rings_owed; /* see parker.c */
    /* Claims those who wait through this poller for that event. */
    void (*deliver)(struct poller *poller, int fd, uint32_t events, struct queue *claimed);
    struct events pending; /* its thread has collected them, and not yet delivered them */
};

/* NULL if descriptors or memory are short. */
struct poller *tine__poller_new(void);
void tine__poller_free(struct poller *poller);

/* In a child of fork(), where the epoll instance is still the parent's. NULL is allowed. */
void tine__poller_disown(struct poller *poller);

/* Sets what is watched for, and queues an event if that holds already. `is_known` is a guess at
 * whether the descriptor is watched now. Returns 0 or -errno; -EPERM if it cannot be polled. */
int tine__poller_watch(struct poller *poller, int fd, uint32_t events, bool is_known);
void tine__poller_ignore(struct poller *poller, int fd);

/* Waits for events or a ring; it may also end before the deadline for no reason. Any thread may
 * call it with TINE_NO_WAIT, but may then take a ring that was meant for the poller's own. */
void tine__poller_collect(struct poller *poller, struct events *out, tine_time deadline);

/* Ends the current wait for events, or else the next. */
void tine__poller_ring(struct poller *poller);

/* Sleeps until the deadline, or until some have events. Returns a bit for each of those. */
uint64_t tine__await_pollers(struct poller *const *pollers, unsigned count, tine_time deadline);

/* Which of `events` hold now, as poll(2) has them; or -errno. */
int tine__poll_now(int fd, int events);

#endif
