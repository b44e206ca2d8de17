/* A consumer has a channel of its own, so closing that returns all that it has not acknowledged,
 * and its faults touch no other. amqp_channel.c is its part on the link's thread.
 *
 * Its messages go through a queue on a private bus, which gives them their order, concurrency and
 * retries. When the queue releases one, its verdict goes to the broker. */
#ifndef TINE_ADAPTERS_AMQP_CONSUMER_H
#define TINE_ADAPTERS_AMQP_CONSUMER_H

#include "adapters/amqp_link.h"

#define DEAD_SUFFIX ".dead"

struct arrival {
    struct request request;
    tine_amqp_consumer *consumer;
    uint64_t generation, tag, id;
    enum { UNDECIDED, ACCEPT, REJECT, REQUEUE } verdict;
    int failure; /* of its handler's last call, unless that was cancelled */
    size_t size, received;
    alignas(max_align_t) char body[];
};

struct tine_amqp_consumer {
    struct request farewell; /* which frees it */
    struct link membership;  /* under the link's lock */
    tine_amqp *link;
    tine_amqp_consumer_options options;
    tine_bus *bus;
    tine_consumer *member;
    tine_mutex receiving; /* keeps the thread from the bus once it has left */
    atomic_bool has_left;
    _Atomic uint64_t generation; /* changes when its channel is lost */

    /* The thread's. */
    struct link place; /* in `consumers`, by channel */
    amqp_channel_t channel;
    char tag[ID_SIZE]; /* empty while it has no channel */
    int last_error;

    /* A message comes as a method, a header, and pieces of its body. */
    uint64_t coming_tag; /* 0 unless a header is due */
    size_t topic_size;
    char topic[TINE_TOPIC_MAX + 1];
    struct arrival *partial;
};

struct greeting {
    struct request request;
    tine_amqp_consumer *consumer;
};

/* What those two kinds of request send. */
int tine__amqp_greet(tine_amqp *link, struct request *request);
int tine__amqp_say_farewell(tine_amqp *link, struct request *request);

#endif
