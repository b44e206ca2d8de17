/* RabbitMQ through librabbitmq. A link joins this process to one exchange. It has a thread and a
 * connection of its own, and connects again, with back-off, whenever that is lost. */
#ifndef TINE_ADAPTERS_AMQP_H
#define TINE_ADAPTERS_AMQP_H

#include <tine.h>

typedef struct tine_amqp tine_amqp;
typedef struct tine_amqp_consumer tine_amqp_consumer;

typedef enum tine_exchange_kind { TINE_TOPIC, TINE_DIRECT, TINE_FANOUT } tine_exchange_kind;

/* Zero means the default. The strings are copied. */
typedef struct tine_amqp_options {
    const char *exchange; /* which it declares as durable; default "tine" */
    tine_exchange_kind kind;
    bool allow_unroutable; /* a message that reaches no queue is no error */
    bool transient;        /* messages need not survive a restart of the broker */
    tine_time heartbeat;   /* in whole seconds; two silent ones end a connection; default 10 s */

    /* For amqps. All are PEM files. */
    const char *authorities; /* default /etc/ssl/certs/ca-certificates.crt */
    const char *certificate, *key;

    /* Gets 0 for each connection, and the cause of each loss or failed attempt, in place of
     * stderr. It runs on the link's thread, and must not wait for the link. */
    void (*on_change)(int error, const char *text, void *ctx);
    void *ctx;
    uint64_t reserved[4];
} tine_amqp_options;

/* Zero means the default. The strings are copied. */
typedef struct tine_amqp_consumer_options {
    /* A durable queue, which consumers in any process share. By default, a private one that lasts
     * as long as the connection. */
    const char *queue;
    const char *pattern; /* that binds it to the exchange; default "#" */
    bool exists;         /* the queue is used as it is, and is neither declared nor bound */
    unsigned prefetch;   /* the most messages that are not acknowledged; default 128 */

    /* One of these two. A message is acknowledged when the handler has succeeded with it, or the
     * bus has taken it. */
    int (*handler)(const tine_message *message, void *ctx);
    tine_bus *bus;
    void *ctx;
    unsigned concurrency; /* default 1 */

    /* For its key, attempts, back-off, dead letters and executor. The rest must be zero. */
    tine_queue_options handling;
    uint64_t reserved[4];
} tine_amqp_consumer_options;

/* The URL is amqp://USER:PASSWORD@HOST:PORT/VHOST, or amqps://. `options` may be NULL. Does not
 * wait for the connection. Returns 0, -EINVAL, -ENOMEM, -EMFILE or -EAGAIN (no thread). */
TINE__API int tine_amqp_new(const char *url, const tine_amqp_options *options, tine_amqp **out);

/* Sends it with its topic as the routing key, and waits for the broker's confirmation; also for a
 * connection, if need be. Calls `release` as tine_bus_send does. Returns 0 or -errno:
 *   -ENXIO                                it reached no queue, and was returned
 *   -EIO                                  the broker could not take it
 *   -EACCES, -EKEYREJECTED, -EPROTO       it refused the login, failed TLS, or refused the exchange
 *   -ECONNRESET, -ETIMEDOUT, -ECANCELED   it may have arrived; send it again with the same id
 *   -EINVAL, -ENAMETOOLONG, -ENOMEM */
TINE__API int tine_amqp_publish(tine_amqp *link, const tine_message *message, tine_time deadline);

/* A handler for tine_queue_join, whose ctx is a link. It publishes each message, unless that came
 * from the same link. An attempt takes up to 30 s. */
TINE__API int tine_amqp_forward(const tine_message *message, void *link);

/* Returns 0 once the queue is bound and consumed; which is done again after each reconnection. Else
 * returns as a publish, with -EPROTO also if the broker refused the queue. `out` may be NULL. */
TINE__API int tine_amqp_consume(tine_amqp *link, const tine_amqp_consumer_options *options,
                                tine_amqp_consumer **out, tine_time deadline);

/* Waits for its handler's calls, and gives the other messages back to the broker. Aborts inside its
 * own handler. NULL is allowed. */
TINE__API void tine_amqp_leave(tine_amqp_consumer *consumer);

/* Its consumers leave, and it closes the connection. No other call may be in progress. NULL is
 * allowed. */
TINE__API void tine_amqp_free(tine_amqp *link);

#endif
