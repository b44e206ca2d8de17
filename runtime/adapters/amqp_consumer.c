/* A consumer has a channel of its own, so closing that returns all that it has not acknowledged.
 * Its messages go through a queue on a private bus, which gives them their order, concurrency and
 * retries. When the queue releases one, its verdict goes to the broker. */
#include <inttypes.h>
#include <stdio.h>

#include "adapters/amqp_link.h"
#include "adapters/text.h"

#define DEFAULT_PREFETCH 128
#define DEAD_SUFFIX ".dead"

struct tine_amqp_consumer {
    struct request farewell; /* which frees it */
    struct link membership;  /* under the link's lock */
    tine_amqp *link;
    tine_amqp_consumer_options options;
    tine_bus *bus;
    tine_consumer *member;
    tine_mutex receiving; /* keeps the thread from the bus once it has left */
    atomic_bool has_left;

    /* The thread's. */
    struct link place; /* in `consumers`, by channel */
    amqp_channel_t channel;
    char tag[ID_SIZE];
};

struct greeting {
    struct request request;
    tine_amqp_consumer *consumer;
};

struct arrival {
    struct request request;
    tine_amqp_consumer *consumer;
    uint64_t generation, tag;
    enum { UNDECIDED, ACCEPT, REJECT, REQUEUE } verdict;
    size_t size;
    alignas(max_align_t) char body[];
};

static tine_amqp_consumer *consumer_at(struct link *place) {
    return CONTAINER_OF(place, tine_amqp_consumer, place);
}

/* These run on the link's thread. */

static amqp_table_entry_t text_entry(const char *name, const char *text) {
    return (amqp_table_entry_t){amqp_cstring_bytes(name),
                                {AMQP_FIELD_KIND_UTF8, .value.bytes = amqp_cstring_bytes(text)}};
}

/* What is given up goes to a second queue, rather than nowhere. With a key, only one process at a
 * time gets messages, since order could not hold between several. */
static int declare_shared_queue(tine_amqp *link, tine_amqp_consumer *consumer) {
    char dead[TINE_TOPIC_MAX + 1];
    snprintf(dead, sizeof dead, "%s" DEAD_SUFFIX, consumer->options.queue);
    amqp_table_entry_t arguments[] = {text_entry("x-dead-letter-exchange", ""),
                                      text_entry("x-dead-letter-routing-key", dead),
                                      {amqp_cstring_bytes("x-single-active-consumer"),
                                       {AMQP_FIELD_KIND_BOOLEAN, .value.boolean = true}}};
    amqp_queue_declare(link->state, consumer->channel, amqp_cstring_bytes(dead), false, true, false,
                       false, amqp_empty_table);
    int error = check_call(link);
    if (error) return error;
    amqp_queue_declare(link->state, consumer->channel, amqp_cstring_bytes(consumer->options.queue),
                       false, true, false, false,
                       (amqp_table_t){consumer->options.handling.key ? 3 : 2, arguments});
    return check_call(link);
}

/* `name` has room for any. */
static int declare_queue(tine_amqp *link, tine_amqp_consumer *consumer, char *name) {
    const tine_amqp_consumer_options *options = &consumer->options;
    const amqp_queue_declare_ok_t *private =
        options->queue ? NULL
                       : amqp_queue_declare(link->state, consumer->channel, amqp_empty_bytes, false,
                                            false, true, true, amqp_empty_table);
    if (private) copy_value(name, private->queue.bytes, private->queue.len);
    int error = options->queue ? declare_shared_queue(link, consumer) : check_call(link);
    if (error) return error;
    amqp_queue_bind(link->state, consumer->channel, amqp_cstring_bytes(name),
                    amqp_cstring_bytes(link->options.exchange),
                    amqp_cstring_bytes(options->pattern), amqp_empty_table);
    return check_call(link);
}

static int start_consuming(tine_amqp *link, tine_amqp_consumer *consumer) {
    const tine_amqp_consumer_options *options = &consumer->options;
    amqp_channel_t channel = consumer->channel;
    amqp_channel_open(link->state, channel);
    int error = check_call(link);
    char name[TINE_TOPIC_MAX + 1] = "";
    if (options->queue) memcpy(name, options->queue, strlen(options->queue));
    if (!error && !options->exists) error = declare_queue(link, consumer, name);
    if (error) return error;
    amqp_basic_qos(link->state, channel, 0, (uint16_t)options->prefetch, false);
    if ((error = check_call(link))) return error;
    amqp_basic_consume(link->state, channel, amqp_cstring_bytes(name),
                       amqp_cstring_bytes(consumer->tag), false, false, false, amqp_empty_table);
    return check_call(link);
}

int tine__amqp_resume_consumers(tine_amqp *link) {
    int error = 0;
    for (struct link *at = link->consumers.first; at && !error;
         at = list_after(&link->consumers, at)) {
        tine_amqp_consumer *consumer = consumer_at(at);
        if (consumer->has_left) consumer->tag[0] = '\0'; /* it has no channel to close */
        if (consumer->tag[0]) error = start_consuming(link, consumer);
    }
    return error;
}

static int greet(tine_amqp *link, struct request *request) {
    tine_amqp_consumer *consumer = ((struct greeting *)request)->consumer;
    struct link *next = link->consumers.first;
    for (consumer->channel = PUBLISHING_CHANNEL + 1;
         next && consumer_at(next)->channel == consumer->channel; consumer->channel++)
        next = list_after(&link->consumers, next);
    snprintf(consumer->tag, ID_SIZE, "%" PRIx64, link->next_consumer++);
    int error = start_consuming(link, consumer);
    if (error) return error;
    if (next == link->consumers.first)
        list_prepend(&link->consumers, &consumer->place);
    else
        list_append(next ? &(struct list){next} : &link->consumers, &consumer->place);
    return 0;
}

static int say_farewell(tine_amqp *link, struct request *request) {
    tine_amqp_consumer *consumer = (tine_amqp_consumer *)request;
    if (!link_is_listed(&consumer->place)) return 0;
    list_remove(&link->consumers, &consumer->place);
    return consumer->tag[0]
               ? tine__amqp_check_reply(
                     link, amqp_channel_close(link->state, consumer->channel, AMQP_REPLY_SUCCESS))
               : 0;
}

/* It comes before its consumer's farewell. */
static int send_verdict(tine_amqp *link, struct request *request) {
    struct arrival *arrival = (struct arrival *)request;
    amqp_channel_t channel = arrival->consumer->channel;
    if (arrival->generation != link->generation) return 0;
    return tine__amqp_check_status(
        link, arrival->verdict == ACCEPT ? amqp_basic_ack(link->state, channel, arrival->tag, false)
                                         : amqp_basic_reject(link->state, channel, arrival->tag,
                                                             arrival->verdict == REQUEUE));
}

static void release_arrival(void *data) {
    struct arrival *arrival = *(struct arrival **)data;
    if (arrival->verdict == UNDECIDED)
        free(arrival);
    else
        tine__amqp_post(arrival->consumer->link, &arrival->request);
}

/* Another client's id is any text. */
static uint64_t id_of(const amqp_basic_properties_t *properties) {
    if (!(properties->_flags & AMQP_BASIC_MESSAGE_ID_FLAG) || !properties->message_id.len) return 0;
    char text[UINT8_MAX + 1] = "";
    size_t length = properties->message_id.len;
    memcpy(text, properties->message_id.bytes, length);
    if (length == ID_SIZE - 1 && strspn(text, "0123456789abcdef") == length)
        return strtoull(text, NULL, 16);
    uint64_t hash = 0xcbf29ce484222325; /* FNV-1a */
    for (size_t i = 0; i < length; i++) hash = (hash ^ (unsigned char)text[i]) * 0x100000001b3;
    return hash;
}

/* A bus that shares its topics has had its own events already. */
static bool is_echo(tine_amqp_consumer *consumer, const amqp_basic_properties_t *properties) {
    return consumer->options.bus && !consumer->options.queue &&
           properties->_flags & AMQP_BASIC_APP_ID_FLAG &&
           are_equal(properties->app_id, amqp_cstring_bytes(consumer->link->name));
}

static int pass_to_queue(tine_amqp_consumer *consumer, const amqp_basic_deliver_t *deliver,
                         const amqp_message_t *message) {
    tine_amqp *link = consumer->link;
    struct arrival *arrival = allocate(sizeof *arrival + message->body.len);
    if (!arrival) return -ENOMEM;
    *arrival = (struct arrival){{.send = send_verdict},
                                consumer,
                                link->generation,
                                deliver->delivery_tag,
                                .size = message->body.len};
    copy_value(arrival->body, message->body.bytes, message->body.len);
    char topic[TINE_TOPIC_MAX + 1] = "";
    copy_value(topic, deliver->routing_key.bytes, deliver->routing_key.len);
    if (strlen(topic) != deliver->routing_key.len)
        arrival->verdict = REJECT; /* no topic has a zero */
    if (is_echo(consumer, &message->properties)) arrival->verdict = ACCEPT;
    if (arrival->verdict != UNDECIDED) return release_arrival(&arrival), 0;
    tine_message carrier = {topic, &arrival, sizeof(void *), id_of(&message->properties),
                            .release = release_arrival};
    int result = tine_bus_send(consumer->bus, &carrier, NULL, TINE_FOREVER);
    return MIN(result, 0);
}

int tine__amqp_receive(tine_amqp *link, amqp_channel_t channel,
                       const amqp_basic_deliver_t *deliver) {
    amqp_message_t message;
    int error = tine__amqp_check_reply(link, amqp_read_message(link->state, channel, &message, 0));
    if (error) return error;
    for (struct link *at = link->consumers.first; at; at = list_after(&link->consumers, at)) {
        tine_amqp_consumer *consumer = consumer_at(at);
        if (consumer->channel != channel ||
            !are_equal(deliver->consumer_tag, amqp_cstring_bytes(consumer->tag)))
            continue;
        tine_mutex_lock(&consumer->receiving, TINE_FOREVER);
        if (!consumer->has_left) error = pass_to_queue(consumer, deliver, &message);
        tine_mutex_unlock(&consumer->receiving);
    }
    amqp_destroy_message(&message);
    /* Ending the connection returns the message to the broker. */
    if (error)
        snprintf(link->why, sizeof link->why, "a message could not be queued: %s",
                 strerror(-error));
    return error;
}

/* These are the private queue's callbacks. */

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
    return consumer->options.queue && arrival_in(carrier)->generation != consumer->link->generation;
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
    int result = options->bus ? tine_bus_send(options->bus, &message, NULL, TINE_FOREVER)
                              : options->handler(&message, options->ctx);
    if (result >= 0) arrival_in(carrier)->verdict = ACCEPT;
    return result;
}

static void give_up(const tine_message *carrier, int error, void *raw) {
    tine_amqp_consumer *consumer = raw;
    const tine_queue_options *handling = &consumer->options.handling;
    /* One that had no fair try stays the broker's, until the channel closes. */
    if (consumer->has_left || error == -ESHUTDOWN || error == -ECANCELED ||
        is_stale(consumer, carrier))
        return;
    tine_message message = unwrap(carrier);
    if (handling->dead_letter)
        handling->dead_letter(&message, error, handling->ctx);
    else
        fprintf(stderr, "tine: message %016" PRIx64 " from the broker was given up: %s\n",
                message.id, strerror(-error));
    arrival_in(carrier)->verdict = carrier->attempt ? REJECT : REQUEUE;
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
    consumer->farewell.send = say_farewell;
    consumer->link = link;
    consumer->options = own;
    pthread_mutex_lock(&link->lock);
    list_append(&link->members, &consumer->membership);
    pthread_mutex_unlock(&link->lock);

    int error = make_queue(consumer);
    struct greeting *greeting = error ? NULL : allocate(sizeof *greeting);
    if (greeting) *greeting = (struct greeting){{.send = greet}, consumer};
    if (!error) error = greeting ? tine__amqp_call(link, &greeting->request, deadline) : -ENOMEM;
    if (error) return tine_amqp_leave(consumer), error;
    if (out) *out = consumer;
    return 0;
}

void tine_amqp_leave(tine_amqp_consumer *consumer) {
    if (!consumer) return;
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
    tine__amqp_post(link, &consumer->farewell);
}

void tine__amqp_dismiss_consumers(tine_amqp *link) {
    while (link->members.first)
        tine_amqp_leave(CONTAINER_OF(link->members.first, tine_amqp_consumer, membership));
}
