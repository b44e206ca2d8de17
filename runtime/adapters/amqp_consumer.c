/* A consumer as its user sees it: its life, and the calls of its handler. */
#include "adapters/amqp_consumer.h"

#include <inttypes.h>
#include <stdio.h>

#include "adapters/text.h"

#define DEFAULT_PREFETCH 128

static struct arrival *arrival_in(const tine_message *carrier) {
    return *(struct arrival *const *)carrier->data;
}

static tine_message unwrap(const tine_message *carrier) {
    struct arrival *arrival = arrival_in(carrier);
    return (tine_message){carrier->topic,
                          arrival->body,
                          arrival->size,
                          carrier->id,
                          .attempt = carrier->attempt,
                          .origin = arrival->consumer->link};
}

/* The broker will deliver it again, and perhaps has. */
static bool is_stale(tine_amqp_consumer *consumer, const tine_message *carrier) {
    return consumer->options.queue && arrival_in(carrier)->generation != consumer->generation;
}

static uint64_t key_of(const tine_message *carrier, void *raw) {
    const tine_queue_options *handling = &((tine_amqp_consumer *)raw)->options.handling;
    tine_message message = unwrap(carrier);
    return handling->key(&message, handling->ctx);
}

static int handle(const tine_message *carrier, void *raw) {
    tine_amqp_consumer *consumer = raw;
    const tine_amqp_consumer_options *options = &consumer->options;
    if (is_stale(consumer, carrier)) return 0;
    tine_message message = unwrap(carrier);
    size_t reached = 0; /* if any subscriber has it, another attempt would repeat it there */
    int result = options->bus ? tine_bus_send(options->bus, &message, &reached, TINE_FOREVER)
                              : options->handler(&message, options->ctx);
    if (reached) result = 0;
    if (result >= 0) arrival_in(carrier)->verdict = ACCEPT;
    arrival_in(carrier)->failure = tine_cancelled() ? 0 : result;
    return result;
}

static void give_up(const tine_message *carrier, int error, void *raw) {
    tine_amqp_consumer *consumer = raw;
    const tine_queue_options *handling = &consumer->options.handling;
    if (consumer->has_left || is_stale(consumer, carrier)) return;
    if (error != arrival_in(carrier)->failure) {
        /* It had no fair try. After its executor's shutdown, it waits for the channel to close. */
        if (error != -ESHUTDOWN && error != -ECANCELED) arrival_in(carrier)->verdict = REQUEUE;
        return;
    }
    tine_message message = unwrap(carrier);
    if (handling->dead_letter)
        handling->dead_letter(&message, error, handling->ctx);
    else
        fprintf(stderr, "tine: message %016" PRIx64 " from the broker was given up: %s\n",
                message.id, strerror(-error));
    arrival_in(carrier)->verdict = REJECT;
}

static int make_queue(tine_amqp_consumer *consumer) {
    tine_queue_options options = consumer->options.handling;
    options.capacity = SIZE_MAX; /* the prefetch bounds it */
    options.key = options.key ? key_of : NULL;
    options.dead_letter = give_up;
    options.ctx = consumer;
    tine_queue *queue;
    consumer->bus = tine_bus_new(NULL);
    int error = consumer->bus ? tine_queue_new(consumer->bus, "#", &options, &queue) : -ENOMEM;
    tine_consumer_options member = {handle, consumer, .concurrency = consumer->options.concurrency};
    return error ? error : tine_queue_join(queue, &member, &consumer->member);
}

static bool are_valid(const tine_amqp_consumer_options *options) {
    return RESERVED_IS_ZERO(options) && !options->handler != !options->bus &&
           options->prefetch <= UINT16_MAX && (!options->queue || *options->queue) &&
           (!options->exists || (options->queue && !options->pattern)) &&
           !options->handling.capacity && !options->handling.when_full;
}

/* `is_known` says whether the thread may have it. */
static void leave(tine_amqp_consumer *consumer, bool is_known) {
    tine_amqp *link = consumer->link;
    TINE_SHIELD;
    tine_consumer_leave(consumer->member);
    tine_mutex_lock(&consumer->receiving, TINE_FOREVER);
    consumer->has_left = true;
    tine_mutex_unlock(&consumer->receiving);
    tine_bus_free(consumer->bus);
    pthread_mutex_lock(&link->lock);
    list_remove(&link->members, &consumer->membership);
    pthread_mutex_unlock(&link->lock);
    if (is_known)
        tine__amqp_post(link, &consumer->farewell);
    else
        free(consumer);
}

int tine_amqp_consume(tine_amqp *link, const tine_amqp_consumer_options *options,
                      tine_amqp_consumer **out, tine_time deadline) {
    if (!link || !options || !are_valid(options)) return -EINVAL;
    tine_amqp_consumer_options own = *options;
    if (!own.pattern) own.pattern = "#";
    if (!own.prefetch) own.prefetch = MIN(MAX(DEFAULT_PREFETCH, own.concurrency), UINT16_MAX);
    if (strlen(own.pattern) > TINE_TOPIC_MAX ||
        (own.queue && strlen(own.queue) > TINE_TOPIC_MAX - (own.exists ? 0 : strlen(DEAD_SUFFIX))))
        return -ENAMETOOLONG;
    tine_amqp_consumer *consumer =
        allocate_with_texts(sizeof *consumer, (const char **[]){&own.queue, &own.pattern, NULL});
    if (!consumer) return -ENOMEM;
    consumer->farewell.send = tine__amqp_say_farewell;
    consumer->link = link;
    consumer->options = own;
    pthread_mutex_lock(&link->lock);
    list_append(&link->members, &consumer->membership);
    pthread_mutex_unlock(&link->lock);

    int error = make_queue(consumer);
    struct greeting *greeting = error ? NULL : allocate(sizeof *greeting);
    if (greeting) *greeting = (struct greeting){{.send = tine__amqp_greet}, consumer};
    bool is_known = false;
    if (!error)
        error = greeting ? tine__amqp_call(link, &greeting->request, &is_known, deadline) : -ENOMEM;
    if (error) return leave(consumer, is_known), error;
    if (out) *out = consumer;
    return 0;
}

void tine_amqp_leave(tine_amqp_consumer *consumer) {
    if (consumer) leave(consumer, true);
}

void tine__amqp_dismiss_consumers(tine_amqp *link) {
    while (link->members.first)
        tine_amqp_leave(CONTAINER_OF(link->members.first, tine_amqp_consumer, membership));
}
