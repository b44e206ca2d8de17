/* A link as its callers see it: its life, its requests, and publishing. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "adapters/amqp_link.h"
#include "adapters/text.h"

#define DEFAULT_HEARTBEAT (10 * TINE_SEC)
#define FORWARDING_PATIENCE (30 * TINE_SEC)
#define CLOSING_PATIENCE (2 * TINE_SEC)

/* RabbitMQ takes no more, however it is set; and by default a quarter of it. */
#define MAX_BODY (512 * MIB)

static bool are_valid(const tine_amqp_options *options) {
    return RESERVED_IS_ZERO(options) && (unsigned)options->kind <= TINE_FANOUT &&
           *options->exchange && strlen(options->exchange) <= TINE_TOPIC_MAX &&
           options->heartbeat >= TINE_SEC && options->heartbeat <= UINT16_MAX * TINE_SEC &&
           !options->certificate == !options->key;
}

static void destroy(tine_amqp *link) {
    tine_executor_free(link->thread);
    for (struct request *request; (request = tine__amqp_take(link));) free(request);
    if (link->bell >= 0) close(link->bell);
    free(link);
}

static int start(tine_amqp *link) {
    if ((link->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0) return -errno;
    TINE_SHIELD;
    int error = tine_executor_new(
        &(tine_executor_options){.name = "amqp", .limit = 1, .on_threads = true}, &link->thread);
    tine_future *running = NULL;
    if (!error)
        error = tine_executor_submit(link->thread, &(tine_job){.run = tine__amqp_run, .arg = link},
                                     &running, TINE_FOREVER);
    /* It can only be over already if there was no thread for it. */
    if (!error && tine_future_is_done(running))
        error = tine_future_await(running, NULL, TINE_NO_WAIT);
    tine_future_free(running);
    return error;
}

int tine_amqp_new(const char *url, const tine_amqp_options *options, tine_amqp **out) {
    tine_amqp_options own = options ? *options : (tine_amqp_options){0};
    if (!own.exchange) own.exchange = "tine";
    if (!own.heartbeat) own.heartbeat = DEFAULT_HEARTBEAT;
    if (!own.authorities) own.authorities = "/etc/ssl/certs/ca-certificates.crt";
    if (!url || !out || !are_valid(&own)) return -EINVAL;
    tine_amqp *link =
        allocate_with_texts(sizeof *link, (const char **[]){&url, &own.exchange, &own.authorities,
                                                            &own.certificate, &own.key, NULL});
    if (!link) return -ENOMEM;
    *link = (tine_amqp){own, .bell = -1, .lock = PTHREAD_MUTEX_INITIALIZER, .socket = -1};
    link->next_id = random_number() / 2 + 1;
    snprintf(link->name, sizeof link->name, "%016" PRIx64, random_number());
    bool is_valid = amqp_parse_url((char *)url, &link->address) == AMQP_STATUS_OK &&
                    (link->address.ssl || !options || (!options->authorities && !own.key));
    static char default_host[] = "/"; /* which people mean by a slash at the end */
    if (is_valid && !*link->address.vhost) link->address.vhost = default_host;
    int error = is_valid ? start(link) : -EINVAL;
    if (error) return destroy(link), error;
    *out = link;
    return 0;
}

static void ring_and_unlock(tine_amqp *link) {
    bool was_rung = link->is_rung;
    link->is_rung = true;
    pthread_mutex_unlock(&link->lock);
    if (!was_rung) eventfd_write(link->bell, 1);
}

void tine_amqp_free(tine_amqp *link) {
    if (!link) return;
    TINE_SHIELD;
    tine__amqp_dismiss_consumers(link);
    pthread_mutex_lock(&link->lock);
    link->is_stopping = true;
    ring_and_unlock(link);
    for (tine_time patience = CLOSING_PATIENCE;
         tine_executor_drain(link->thread, tine_in(patience)); patience = 10 * TINE_MS) {
        pthread_mutex_lock(&link->lock);
        if (link->socket >= 0) shutdown(link->socket, SHUT_RDWR);
        pthread_mutex_unlock(&link->lock);
    }
    destroy(link);
}

static void enqueue(tine_amqp *link, struct request *request) {
    pthread_mutex_lock(&link->lock);
    request->is_queued = true;
    list_append(&link->requests, &request->link);
    ring_and_unlock(link);
}

void tine__amqp_post(tine_amqp *link, struct request *request) {
    request->is_abandoned = true;
    enqueue(link, request);
}

int tine__amqp_call(tine_amqp *link, struct request *request, bool *was_taken, tine_time deadline) {
    *was_taken = false;
    int error = tine_cancelled() ? -ECANCELED : tine_now() >= deadline ? -ETIMEDOUT : 0;
    if (error) return free(request), error;
    enqueue(link, request);
    error = tine_event_wait(&request->has_result, deadline);
    pthread_mutex_lock(&link->lock);
    *was_taken = request->was_taken;
    if (request->is_done) error = request->result;
    if (request->is_queued) list_remove(&link->requests, &request->link);
    bool is_threads = request->is_abandoned = !request->is_done && !request->is_queued;
    pthread_mutex_unlock(&link->lock);
    if (!is_threads) free(request);
    return error;
}

struct request *tine__amqp_take(tine_amqp *link) {
    pthread_mutex_lock(&link->lock);
    struct request *request = (struct request *)list_take(&link->requests);
    if (request) request->is_queued = false, request->was_taken = true;
    pthread_mutex_unlock(&link->lock);
    return request;
}

/* With the lock. */
static void complete(struct request *request, int result) {
    request->is_queued = false;
    request->is_done = true;
    request->result = result;
    if (request->is_abandoned)
        free(request);
    else
        tine_event_set(&request->has_result);
}

void tine__amqp_complete(tine_amqp *link, struct request *request, int result) {
    pthread_mutex_lock(&link->lock);
    complete(request, result);
    pthread_mutex_unlock(&link->lock);
}

void tine__amqp_fail_callers(tine_amqp *link, int error) {
    pthread_mutex_lock(&link->lock);
    struct list all = link->requests;
    link->requests.first = NULL;
    for (struct request *request; (request = (struct request *)list_take(&all));)
        if (request->is_abandoned)
            list_append(&link->requests, &request->link);
        else
            complete(request, error);
    pthread_mutex_unlock(&link->lock);
}

static int send_publication(tine_amqp *link, struct request *request) {
    struct publication *publication = (struct publication *)request;
    const amqp_basic_properties_t properties = {
        ._flags = AMQP_BASIC_DELIVERY_MODE_FLAG | AMQP_BASIC_MESSAGE_ID_FLAG |
                  (publication->is_forwarded ? AMQP_BASIC_APP_ID_FLAG : 0),
        .delivery_mode =
            link->options.transient ? AMQP_DELIVERY_NONPERSISTENT : AMQP_DELIVERY_PERSISTENT,
        .message_id = amqp_cstring_bytes(publication->id),
        .app_id = amqp_cstring_bytes(link->name),
    };
    publication->tag = link->next_tag++;
    int status = amqp_basic_publish(
        link->state, PUBLISHING_CHANNEL, amqp_cstring_bytes(link->options.exchange),
        publication->topic, !link->options.allow_unroutable, false, &properties, publication->body);
    return tine__amqp_check_status(link, status) ? -ECONNRESET : AWAITS_CONFIRMATION;
}

static int publish(tine_amqp *link, const tine_message *message, bool is_forwarded,
                   tine_time deadline) {
    if (!link || !message->topic || (!message->data && message->size) || message->size > MAX_BODY ||
        !RESERVED_IS_ZERO(message))
        return -EINVAL;
    size_t length = strnlen(message->topic, TINE_TOPIC_MAX + 1);
    if (length > TINE_TOPIC_MAX) return -ENAMETOOLONG;
    /* A copy, since the thread may still be sending it when the caller has left. */
    struct publication *publication = allocate(sizeof *publication + length + message->size);
    if (!publication) return -ENOMEM;
    char *bytes = (char *)(publication + 1);
    *publication = (struct publication){{.send = send_publication},
                                        .is_forwarded = is_forwarded,
                                        .topic = {length, bytes},
                                        .body = {message->size, bytes + length}};
    copy_value(bytes, message->topic, length);
    copy_value(bytes + length, message->data, message->size);
    snprintf(publication->id, ID_SIZE, "%016" PRIx64, message->id ? message->id : link->next_id++);
    return tine__amqp_call(link, &publication->request, &(bool){false}, deadline);
}

int tine_amqp_publish(tine_amqp *link, const tine_message *message, tine_time deadline) {
    if (!message) return -EINVAL;
    int error = publish(link, message, false, deadline);
    if (message->release) message->release((void *)message->data);
    return error;
}

int tine_amqp_forward(const tine_message *message, void *link) {
    return message->origin == link ? 0 : publish(link, message, true, tine_in(FORWARDING_PATIENCE));
}
