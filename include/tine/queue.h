/* Consumer groups: a queue on a bus, each of whose messages goes to one of its consumers. */
#ifndef TINE_QUEUE_H
#define TINE_QUEUE_H

#include "bus.h"

typedef struct tine_queue tine_queue;
typedef struct tine_consumer tine_consumer;

/* Zero means the default. */
typedef struct tine_queue_options {
    size_t capacity; /* in messages that no consumer has; default TINE_DEFAULT_CAPACITY */
    tine_overflow when_full;
    tine_executor *executor; /* for its handlers; by default they are coroutines */

    /* Runs in the publisher. Messages with one key are handled one at a time, in order. */
    uint64_t (*key)(const tine_message *message, void *ctx);

    unsigned attempts;     /* default 5 */
    tine_time backoff;     /* before the second, and then doubled each time; default 100 ms */
    tine_time max_backoff; /* default 30 s */
    /* Gets a message that is given up, in place of the bus's `on_error`. */
    void (*dead_letter)(const tine_message *message, int error, void *ctx);
    void *ctx;
    uint64_t reserved[4];
} tine_queue_options;

/* Zero means the default. */
typedef struct tine_consumer_options {
    /* Its result settles the message. Without one, the consumer pulls. */
    int (*handler)(const tine_message *message, void *ctx);
    void *ctx;
    unsigned concurrency; /* the most calls of the handler at once; default 1 */
    unsigned prefetch;    /* the most messages that are pulled and not yet settled; default 16 */
    uint64_t reserved[4];
} tine_consumer_options;

/* Keeps each event that matches from now on, until a consumer has handled it. `options` may be
 * NULL. Returns 0, -EINVAL, -ENAMETOOLONG or -ENOMEM. */
TINE__API int tine_queue_new(tine_bus *bus, const char *pattern, const tine_queue_options *options,
                             tine_queue **out);

/* `options` may be NULL; so may `out`, with a handler. Returns 0, -EINVAL or -ENOMEM. */
TINE__API int tine_queue_join(tine_queue *queue, const tine_consumer_options *options,
                              tine_consumer **out);

/* Lends the consumer a message until it is settled. May wait.
 * Returns 0, -EPIPE (closed and drained), -EINVAL, -ETIMEDOUT or -ECANCELED. */
TINE__API int tine_consumer_pull(tine_consumer *consumer, const tine_message **out,
                                 tine_time deadline);

/* A negative result has the message tried again, or given up; -ENOTRECOVERABLE at once. Returns 0,
 * or -EINVAL if the consumer does not have it. */
TINE__API int tine_consumer_settle(tine_consumer *consumer, const tine_message *message,
                                   int result);

/* Frees the consumer. Messages that it has pulled go back to the queue. It waits for its handler's
 * calls, except inside a handler. NULL is allowed. Aborts if a pull is waiting. */
TINE__API void tine_consumer_leave(tine_consumer *consumer);

/* No more events match it. Those that it has are still delivered. */
TINE__API void tine_queue_close(tine_queue *queue);

/* Waits until every message is settled for good.
 * Returns 0, -EINVAL (inside a handler, or a job of its executor), -ETIMEDOUT or -ECANCELED. */
TINE__API int tine_queue_drain(tine_queue *queue, tine_time deadline);

TINE__API tine_queue_counts tine_queue_count(tine_queue *queue);

/* As tine_bus_unsubscribe, and frees its consumers. If none of them has a handler, the messages
 * that are left are given up with -ECANCELED. */
TINE__API void tine_queue_free(tine_queue *queue);

#endif
