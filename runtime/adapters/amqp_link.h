/* The inside of a link. librabbitmq blocks without limit and is not thread-safe, so one thread
 * makes all its calls; see amqp_session.c. Others leave *requests* for that thread, in order. A
 * caller that stops waiting abandons its request, and whichever of the two is later frees it. */
#ifndef TINE_ADAPTERS_AMQP_LINK_H
#define TINE_ADAPTERS_AMQP_LINK_H

#include <amqp.h>
#include <pthread.h>
#include <sys/random.h>
#include <tine/adapters/amqp.h>

#include "base/list.h"

#define PUBLISHING_CHANNEL 1
#define ID_SIZE 17 /* in hexadecimal */
#define AWAITS_CONFIRMATION 1

/* The start of an allocation. */
struct request {
    struct link link;
    /* On the thread, while it is connected. Returns the request's result or AWAITS_CONFIRMATION. */
    int (*send)(tine_amqp *link, struct request *request);
    /* Under the lock. */
    bool is_queued, was_taken, is_done, is_abandoned;
    int result;
    tine_event has_result;
};

struct publication {
    struct request request;
    uint64_t tag; /* by which the broker confirms it */
    bool is_forwarded, was_returned;
    char id[ID_SIZE];
    amqp_bytes_t topic, body; /* which follow */
};

struct tine_amqp {
    tine_amqp_options options; /* with the defaults filled in */
    struct amqp_connection_info address;
    char name[ID_SIZE]; /* tells the events that it forwards from those of other links */
    _Atomic uint64_t next_id;
    tine_executor *thread;
    int bell; /* an eventfd */

    pthread_mutex_t lock; /* for the next few */
    struct list requests;
    struct list members; /* the consumers that have not left */
    bool is_rung, is_stopping;
    int socket; /* a duplicate of the connection's, or -1; shutting it down ends any call */

    /* The thread's. */
    amqp_connection_state_t state;
    struct list unconfirmed, consumers;
    uint64_t next_tag, next_consumer;
    int failure;         /* that ends the connection */
    tine_time resume_at; /* for consumers that lost their channel; TINE_FOREVER if none has */
    char why[384];       /* the latest failure, in words */
};

static inline uint64_t random_number(void) {
    uint64_t number = 0;
    while (getrandom(&number, sizeof number, 0) < 0 && errno == EINTR) continue;
    return number;
}

static inline bool are_equal(amqp_bytes_t first, amqp_bytes_t second) {
    return first.len == second.len && (!first.len || !memcmp(first.bytes, second.bytes, first.len));
}

/* The thread frees it afterwards. */
void tine__amqp_post(tine_amqp *link, struct request *request);

/* Frees it, or abandons it. Returns its result, -ETIMEDOUT or -ECANCELED. *was_taken is whether the
 * thread got to it. */
int tine__amqp_call(tine_amqp *link, struct request *request, bool *was_taken, tine_time deadline);

/* The rest run on the thread. */

/* NULL if there is none. */
struct request *tine__amqp_take(tine_amqp *link);
void tine__amqp_complete(tine_amqp *link, struct request *request, int result);

/* Fails the queued requests that somebody waits for. */
void tine__amqp_fail_callers(tine_amqp *link, int error);

/* The thread's one job. `raw` is the link. */
int tine__amqp_run(void *unused, void *raw);

/* These return 0 or -errno. An error sets `why`; and `failure`, unless only a consumer's channel is
 * lost. */
int tine__amqp_check_status(tine_amqp *link, int status);
int tine__amqp_check_closing(tine_amqp *link, amqp_channel_t channel, amqp_method_t closing);
int tine__amqp_check_reply(tine_amqp *link, amqp_channel_t channel, amqp_rpc_reply_t reply);

/* For the latest synchronous call. */
static inline int check_call(tine_amqp *link, amqp_channel_t channel) {
    return tine__amqp_check_reply(link, channel, amqp_get_rpc_reply(link->state));
}

/* Gives `why` to on_change; or to stderr, if it is news. */
void tine__amqp_tell(tine_amqp *link, int error, bool is_news);

/* In amqp_channel.c. */
void tine__amqp_resume_consumers(tine_amqp *link);
void tine__amqp_suspend_consumers(tine_amqp *link);
void tine__amqp_receive(tine_amqp *link, const amqp_frame_t *frame);

/* But this one runs in tine_amqp_free. */
void tine__amqp_dismiss_consumers(tine_amqp *link);

#endif
