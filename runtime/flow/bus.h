/* The inside of a bus.
 *
 * A publisher locks only its thread's *stripe*, and whoever changes the routes locks them all.
 * Under that lock the publisher finds its matches, and lists its *round* of them. Then it calls
 * each one, unlocked and without an atomic operation: it stores the match in `at`, and
 * looks at `is_disturbed`.
 *
 * An unsubscriber that finds itself in a round sets that flag, supplies the publisher's missing
 * fence with a system call, and reads `at`. If its match is yet to come, it strikes it out. If that
 * is the current one, it marks it as owed: the publisher then holds the subscription, until its
 * next step. A publisher that is disturbed takes every step under the lock. */
#ifndef TINE_FLOW_BUS_H
#define TINE_FLOW_BUS_H

#include <tine/locks.h>
#include <tine/queue.h>

#include "flow/routes.h"
#include "sched/quick.h"
#include "sched/wait.h"

struct round {
    struct link link;
    struct fiber *fiber;
    _Atomic(struct match *) at;
    atomic_bool is_disturbed;
    struct matches matches;
};

struct stripe {
    alignas(2 * CACHE_LINE) struct quick quick;
    struct list rounds;
    uint64_t next_id; /* begins at random, so that ids differ between buses and processes */
};

struct tine_bus {
    struct routes routes;
    tine_bus_options options;
    bool publishers_fence; /* since nobody can do that for them */
    struct stripe stripes[MATCHERS];

    struct list subscriptions; /* under the first stripe's lock, as are the visits */
    uint64_t visits;
    atomic_bool has_started;
    atomic_size_t children;
    tine_wait_group alive; /* subscriptions */
    tine_wait_group busy;  /* queues that have both a message and a handler */
    tine_once has_executor;
    tine_executor *executor; /* without a limit, for the queues that name none, and for retries */
};

struct tine_subscription {
    struct route route;
    tine_handler *handler;
    void *ctx;
    bool (*condition)(const char *, const void *, size_t, void *);
    tine_queue *queue; /* or NULL */
    void (*release)(void *);
    tine_bus *bus;
    struct link link;
    uint64_t visit;
    atomic_size_t holds; /* its user's, its owed matches', and its queue's until that is empty */
    tine_event *is_gone; /* if its unsubscriber waits */
};

/* A copy of a message, which every queue that it reaches shares. */
struct event {
    atomic_size_t references;
    struct link link; /* in an outbox */
    tine_message message;
    alignas(max_align_t) char bytes[];
};

/* A message on its way through a bus and its parents. */
struct posting {
    tine_message *message; /* its id is filled in, if it has none */
    size_t length;         /* of the topic */
    struct event *event;   /* NULL until it is needed */
    tine_time deadline;
    bool is_announcement;
    int error;
    size_t matched, reached;
    /* For an outbox, which stops at the first refusal; and where that was. */
    bool stops;
    tine_bus *stopped_in;
    uint64_t stopped_at;
};

static inline void lock_all(tine_bus *bus) {
    for (size_t i = 0; i < MATCHERS; i++) quick_lock(&bus->stripes[i].quick);
}

static inline void unlock_all(tine_bus *bus) {
    for (size_t i = MATCHERS; i-- > 0;) quick_unlock(&bus->stripes[i].quick);
}

/* Returns its length, -EINVAL or -ENAMETOOLONG. */
static inline ssize_t check_topic(const char *topic) {
    size_t length = likely(topic) ? strnlen(topic, TINE_TOPIC_MAX + 1) : 0;
    return unlikely(!topic) ? -EINVAL : length > TINE_TOPIC_MAX ? -ENAMETOOLONG : (ssize_t)length;
}

/* The same, and checks the rest. */
static inline ssize_t check_message(const tine_message *message) {
    bool is_valid = (message->data || !message->size) && message->size < PTRDIFF_MAX / 2 &&
                    RESERVED_IS_ZERO(message);
    return likely(is_valid) ? check_topic(message->topic) : -EINVAL;
}

static inline void release_data(const tine_message *message) {
    if (message->release) message->release((void *)message->data);
}

/* With one reference, and the message's duty to release; or NULL. */
struct event *tine__event_new(const tine_message *message, size_t length);

/* Makes `copy` point to bytes of its own, for which it has room there. */
static inline void copy_bytes(tine_message *copy, const tine_message *message, size_t length,
                              char *bytes) {
    copy_value(bytes, message->data, message->size);
    copy->data = message->data ? bytes : NULL;
    copy->topic = memcpy(bytes + message->size, message->topic, length + 1);
}

/* NULL is allowed. */
static inline void event_let_go(struct event *event) {
    if (!event) return;
    note_release(event);
    if (load_acquire(&event->references) > 1 && --event->references) return;
    note_acquire(event);
    release_data(&event->message);
    free(event);
}

/* Returns as tine_bus_publish. The posting is valid, and its event stays the caller's. */
int tine__post(tine_bus *bus, struct posting *posting);

void tine__report_to_bus(tine_bus *bus, const tine_message *message, int error, void *ctx);

/* `like` has its handler, condition and queue. Takes over that queue, even if it fails. */
int tine__subscribe(tine_bus *bus, const char *pattern, const tine_subscription *like,
                    tine_subscription **out);

/* No later publish finds it. */
void tine__unroute(struct fiber *self, tine_subscription *subscription);
void tine__subscription_let_go(tine_subscription *subscription);

#endif
