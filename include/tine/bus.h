/* An event bus. A topic is words between dots; in a pattern, the word * stands for any one word and
 * # for any number. Handlers may wait, publish, subscribe and unsubscribe. */
#ifndef TINE_BUS_H
#define TINE_BUS_H

#include "executor.h"

#define TINE_TOPIC_MAX 255

/* Their data is the tine_bus *, which a parent's queue may outlast. They go only to subscriptions
 * with exactly that pattern. */
#define TINE_BUS_STARTED "tine.bus.started"
#define TINE_BUS_CLOSING "tine.bus.closing"

typedef struct tine_bus tine_bus;
typedef struct tine_subscription tine_subscription;

/* Borrows the topic and the data. A negative result is a failure. */
typedef int tine_handler(const char *topic, const void *data, size_t size, void *ctx);

typedef struct tine_message {
    const char *topic;
    const void *data;
    size_t size;
    uint64_t id;        /* the same for every subscriber and attempt; send 0 to have one chosen */
    tine_drop *release; /* to send: gets the data once, when all are done with it, or on an error */
    unsigned attempt;   /* as received: from 1 */
    const void *origin; /* is only passed on; a bridge knows by it what not to send back */
    uint64_t reserved[2];
} tine_message;

/* Zero means the default. */
typedef struct tine_bus_options {
    tine_bus *parent; /* gets every event next; it must outlast this bus */
    /* Gets what a subscriber failed with, or never got to, in place of stderr. */
    void (*on_error)(const tine_message *message, int error, void *subscribers_ctx, void *ctx);
    tine_handler *on_unmatched; /* gets an event that matched nothing, here or above */
    void *ctx;
    uint64_t reserved[4];
} tine_bus_options;

/* Zero means the default. */
typedef struct tine_subscription_options {
    /* Runs in the publisher. An event for which it is false has not matched. */
    bool (*condition)(const char *topic, const void *data, size_t size, void *ctx);
    void (*release)(void *ctx); /* is called when the subscription's last call is over */

    /* With an executor, copies of the events queue up, and the handler runs there. */
    tine_executor *executor;
    size_t capacity; /* default TINE_DEFAULT_CAPACITY */
    tine_overflow when_full;
    unsigned concurrency; /* default 1, which keeps the order */
    uint64_t reserved[4];
} tine_subscription_options;

typedef struct tine_queue_counts {
    size_t waiting, in_hand;
    uint64_t handled, retried;
    uint64_t failed;   /* for good: dead letters */
    uint64_t rejected; /* found it full, and the publisher was told */
    uint64_t dropped;  /* by `when_full` */
    uint64_t reserved[4];
} tine_queue_counts;

/* `options` may be NULL; a bad one aborts. Returns NULL if there is no memory. */
TINE__API tine_bus *tine_bus_new(const tine_bus_options *options);

/* Announces TINE_BUS_STARTED; a bus works without. Returns as a publish, or -EALREADY. */
TINE__API int tine_bus_start(tine_bus *bus, tine_time deadline);

/* `options` and `out` may be NULL. Returns 0, -EINVAL, -ENAMETOOLONG or -ENOMEM. */
TINE__API int tine_bus_subscribe(tine_bus *bus, const char *pattern, tine_handler *handler,
                                 void *ctx, const tine_subscription_options *options,
                                 tine_subscription **out);

/* Waits for its calls in progress and its queue, so ctx is then safe to free. Inside a handler it
 * does not wait, and what is queued goes to `on_error`. NULL is allowed. */
TINE__API void tine_bus_unsubscribe(tine_subscription *subscription);

/* All zero for a subscription without a queue. */
TINE__API tine_queue_counts tine_subscription_count(tine_subscription *subscription);

/* Calls the handlers, or queues the event for them, in the order of subscription. May wait.
 * Returns how many subscriptions matched, -EINVAL, -ENAMETOOLONG, -ELOOP (inside 64 handlers) or
 * -ECANCELED. If a queue does not take the event, the other subscriptions still get it, and the
 * result is the first such error: -ETIMEDOUT, -ECANCELED, -EAGAIN, -EPIPE or -ENOMEM. */
TINE__API int tine_bus_publish(tine_bus *bus, const char *topic, const void *data, size_t size,
                               tine_time deadline);

/* The same. *reached, unless NULL, is set to how many subscriptions took it, even on an error. */
TINE__API int tine_bus_send(tine_bus *bus, const tine_message *message, size_t *reached,
                            tine_time deadline);

/* Waits until all queues that have a handler are empty.
 * Returns 0, -EINVAL (inside a handler), -ETIMEDOUT or -ECANCELED. */
TINE__API int tine_bus_drain(tine_bus *bus, tine_time deadline);

/* Announces TINE_BUS_CLOSING, drains, and frees the bus with the subscriptions and queues that are
 * left. It cannot be cancelled. NULL is allowed. */
TINE__API void tine_bus_free(tine_bus *bus);

/* Events that are held back until a commit. An outbox has one caller at a time. */
typedef struct tine_outbox tine_outbox;

/* A capacity of 0 means TINE_DEFAULT_CAPACITY. Returns NULL if there is no memory. */
TINE__API tine_outbox *tine_outbox_new(tine_bus *bus, size_t capacity);

/* Copies the message. Returns 0, -EAGAIN (full), -EINVAL, -ENAMETOOLONG or -ENOMEM. */
TINE__API int tine_outbox_add(tine_outbox *outbox, const tine_message *message);

/* Publishes them in order. May wait. Returns 0, -EBUSY (inside its own commit), or an error as from
 * a publish; then it has stopped at the queue that refused, and another commit goes on from exactly
 * there. */
TINE__API int tine_outbox_commit(tine_outbox *outbox, tine_time deadline);

/* How many events it holds. */
TINE__API size_t tine_outbox_count(tine_outbox *outbox);

/* Both drop the events that it holds. NULL is allowed. */
TINE__API void tine_outbox_rollback(tine_outbox *outbox);
TINE__API void tine_outbox_free(tine_outbox *outbox);

#endif
