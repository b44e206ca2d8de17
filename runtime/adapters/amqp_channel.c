/* A consumer's channel, on the link's thread. */
#include <inttypes.h>
#include <stdio.h>

#include "adapters/amqp_consumer.h"

#define RESUME_PAUSE TINE_SEC

static tine_amqp_consumer *consumer_at(struct link *place) {
    return CONTAINER_OF(place, tine_amqp_consumer, place);
}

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
    int error = check_call(link, consumer->channel);
    if (error) return error;
    amqp_queue_declare(link->state, consumer->channel, amqp_cstring_bytes(consumer->options.queue),
                       false, true, false, false,
                       (amqp_table_t){consumer->options.handling.key ? 3 : 2, arguments});
    return check_call(link, consumer->channel);
}

/* `name` has room for any. */
static int declare_queue(tine_amqp *link, tine_amqp_consumer *consumer, char *name) {
    const tine_amqp_consumer_options *options = &consumer->options;
    const amqp_queue_declare_ok_t *private =
        options->queue ? NULL
                       : amqp_queue_declare(link->state, consumer->channel, amqp_empty_bytes, false,
                                            false, true, true, amqp_empty_table);
    if (private) copy_value(name, private->queue.bytes, private->queue.len);
    int error =
        options->queue ? declare_shared_queue(link, consumer) : check_call(link, consumer->channel);
    if (error) return error;
    amqp_queue_bind(link->state, consumer->channel, amqp_cstring_bytes(name),
                    amqp_cstring_bytes(link->options.exchange),
                    amqp_cstring_bytes(options->pattern), amqp_empty_table);
    return check_call(link, consumer->channel);
}

static int start_consuming(tine_amqp *link, tine_amqp_consumer *consumer) {
    const tine_amqp_consumer_options *options = &consumer->options;
    amqp_channel_t channel = consumer->channel;
    snprintf(consumer->tag, ID_SIZE, "%" PRIx64, link->next_consumer++);
    amqp_channel_open(link->state, channel);
    int error = check_call(link, consumer->channel);
    char name[TINE_TOPIC_MAX + 1] = "";
    if (options->queue) memcpy(name, options->queue, strlen(options->queue));
    if (!error && !options->exists) error = declare_queue(link, consumer, name);
    if (error) return error;
    amqp_basic_qos(link->state, channel, 0, (uint16_t)options->prefetch, false);
    if ((error = check_call(link, consumer->channel))) return error;
    amqp_basic_consume(link->state, channel, amqp_cstring_bytes(name),
                       amqp_cstring_bytes(consumer->tag), false, false, false, amqp_empty_table);
    return check_call(link, consumer->channel);
}

static void forget_channel(tine_amqp_consumer *consumer) {
    consumer->generation++;
    consumer->tag[0] = '\0';
    consumer->coming_tag = 0;
    free(consumer->partial);
    consumer->partial = NULL;
}

static int close_channel(tine_amqp *link, tine_amqp_consumer *consumer) {
    if (!consumer->tag[0]) return 0;
    forget_channel(consumer);
    return tine__amqp_check_reply(
        link, consumer->channel,
        amqp_channel_close(link->state, consumer->channel, AMQP_REPLY_SUCCESS));
}

/* Its channel is closed. It tries again later. */
static void suspend(tine_amqp *link, tine_amqp_consumer *consumer, int error) {
    forget_channel(consumer);
    if (link->failure) return;
    tine__amqp_tell(link, error, error != consumer->last_error);
    consumer->last_error = error;
    if (link->resume_at == TINE_FOREVER) link->resume_at = tine_in(RESUME_PAUSE);
}

void tine__amqp_suspend_consumers(tine_amqp *link) {
    for (struct link *at = link->consumers.first; at; at = list_after(&link->consumers, at))
        forget_channel(consumer_at(at));
}

void tine__amqp_resume_consumers(tine_amqp *link) {
    link->resume_at = TINE_FOREVER;
    for (struct link *at = link->consumers.first; at && !link->failure;
         at = list_after(&link->consumers, at)) {
        tine_amqp_consumer *consumer = consumer_at(at);
        int error = consumer->has_left || consumer->tag[0] ? 0 : start_consuming(link, consumer);
        if (error) suspend(link, consumer, error);
        consumer->last_error = error;
    }
}

int tine__amqp_greet(tine_amqp *link, struct request *request) {
    tine_amqp_consumer *consumer = ((struct greeting *)request)->consumer;
    struct link *next = link->consumers.first;
    for (consumer->channel = PUBLISHING_CHANNEL + 1;
         next && consumer_at(next)->channel == consumer->channel; consumer->channel++)
        next = list_after(&link->consumers, next);
    int error = start_consuming(link, consumer);
    if (error && !link->failure) tine__amqp_tell(link, error, true);
    if (error) return error;
    if (next == link->consumers.first)
        list_prepend(&link->consumers, &consumer->place);
    else
        list_append(next ? &(struct list){next} : &link->consumers, &consumer->place);
    return 0;
}

int tine__amqp_say_farewell(tine_amqp *link, struct request *request) {
    tine_amqp_consumer *consumer = (tine_amqp_consumer *)request;
    if (!link_is_listed(&consumer->place)) return 0;
    list_remove(&link->consumers, &consumer->place);
    return close_channel(link, consumer);
}

/* It comes before its consumer's farewell. */
static int send_verdict(tine_amqp *link, struct request *request) {
    struct arrival *arrival = (struct arrival *)request;
    amqp_channel_t channel = arrival->consumer->channel;
    if (arrival->generation != arrival->consumer->generation) return 0;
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

/* A bus that shares its topics has had the events that it forwarded. */
static bool is_echo(tine_amqp_consumer *consumer, const amqp_basic_properties_t *properties) {
    return consumer->options.bus && !consumer->options.queue &&
           properties->_flags & AMQP_BASIC_APP_ID_FLAG &&
           are_equal(properties->app_id, amqp_cstring_bytes(consumer->link->name));
}

static void begin_message(tine_amqp_consumer *consumer, const amqp_basic_deliver_t *deliver) {
    /* Else it was for an earlier channel with this number. */
    if (!are_equal(deliver->consumer_tag, amqp_cstring_bytes(consumer->tag))) return;
    consumer->coming_tag = deliver->delivery_tag;
    consumer->topic_size = deliver->routing_key.len;
    copy_value(consumer->topic, deliver->routing_key.bytes, consumer->topic_size);
    consumer->topic[consumer->topic_size] = '\0';
}

/* amqp_read_message would do this and the next, but it refuses some headers that brokers pass on.
 */
static int take_header(tine_amqp_consumer *consumer, uint64_t size,
                       const amqp_basic_properties_t *properties) {
    struct arrival *arrival = size < PTRDIFF_MAX ? allocate(sizeof *arrival + size) : NULL;
    if (!arrival) return -ENOMEM;
    *arrival = (struct arrival){{.send = send_verdict}, consumer,          consumer->generation,
                                consumer->coming_tag,   id_of(properties), .size = size};
    if (strlen(consumer->topic) != consumer->topic_size)
        arrival->verdict = REJECT; /* it has a zero */
    if (is_echo(consumer, properties)) arrival->verdict = ACCEPT;
    consumer->coming_tag = 0;
    consumer->partial = arrival;
    return 0;
}

static void take_piece(struct arrival *arrival, amqp_bytes_t piece) {
    size_t size = MIN(piece.len, arrival->size - arrival->received);
    copy_value(arrival->body + arrival->received, piece.bytes, size);
    arrival->received += size;
}

static int pass_to_queue(tine_amqp_consumer *consumer) {
    struct arrival *arrival = consumer->partial;
    consumer->partial = NULL;
    tine_message carrier = {consumer->topic, &arrival, sizeof(void *), arrival->id,
                            .release = release_arrival};
    int result = 0;
    tine_mutex_lock(&consumer->receiving, TINE_FOREVER);
    if (consumer->has_left)
        free(arrival);
    else if (arrival->verdict != UNDECIDED)
        release_arrival(&arrival);
    else
        result = tine_bus_send(consumer->bus, &carrier, NULL, TINE_FOREVER);
    tine_mutex_unlock(&consumer->receiving);
    return MIN(result, 0);
}

void tine__amqp_receive(tine_amqp *link, const amqp_frame_t *frame) {
    struct link *at = link->consumers.first;
    while (at && consumer_at(at)->channel != frame->channel) at = list_after(&link->consumers, at);
    if (!at || !consumer_at(at)->tag[0]) return;
    tine_amqp_consumer *consumer = consumer_at(at);
    amqp_method_number_t method =
        frame->frame_type == AMQP_FRAME_METHOD ? frame->payload.method.id : 0;
    if (method == AMQP_CHANNEL_CLOSE_METHOD) {
        suspend(link, consumer,
                tine__amqp_check_closing(link, frame->channel, frame->payload.method));
        return;
    }
    int error = method == AMQP_BASIC_CANCEL_METHOD ? -ENOENT : 0; /* its queue is gone */
    if (method == AMQP_BASIC_DELIVER_METHOD) begin_message(consumer, frame->payload.method.decoded);
    if (frame->frame_type == AMQP_FRAME_HEADER && consumer->coming_tag)
        error = take_header(consumer, frame->payload.properties.body_size,
                            frame->payload.properties.decoded);
    if (frame->frame_type == AMQP_FRAME_BODY && consumer->partial)
        take_piece(consumer->partial, frame->payload.body_fragment);
    if (consumer->partial && consumer->partial->received == consumer->partial->size)
        error = pass_to_queue(consumer);
    if (!error) return;
    close_channel(link, consumer);
    if (!link->failure)
        snprintf(link->why, sizeof link->why, "a consumer has stopped: %s", strerror(-error));
    suspend(link, consumer, error);
}
