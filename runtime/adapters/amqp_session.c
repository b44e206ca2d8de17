/* A link's thread. It connects; then sends requests and reads frames until that fails; and again.
 */
#include <amqp_ssl_socket.h>
#include <amqp_tcp_socket.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "adapters/amqp_link.h"

#define FIRST_PAUSE (50 * TINE_MS)
#define LONGEST_PAUSE (5 * TINE_SEC)
#define CONNECT_SECONDS 5
#define ROUND 256 /* requests or frames, before the others have their turn */

static void explain(tine_amqp *link, const char *text, size_t size) {
    snprintf(link->why, sizeof link->why, "%.*s", (int)size, text);
    for (char *at = link->why; *at; at++)
        if ((unsigned char)*at < ' ') *at = '?';
}

static int fail_with(tine_amqp *link, int error, const char *text) {
    explain(link, text, strlen(text));
    return link->failure = error;
}

int tine__amqp_check_status(tine_amqp *link, int status) {
    if (status == AMQP_STATUS_OK) return 0;
    bool is_untrusted = status == AMQP_STATUS_SSL_HOSTNAME_VERIFY_FAILED ||
                        status == AMQP_STATUS_SSL_PEER_VERIFY_FAILED;
    return fail_with(link, is_untrusted ? -EKEYREJECTED : -ECONNRESET, amqp_error_string2(status));
}

int tine__amqp_check_closing(tine_amqp *link, amqp_channel_t channel, amqp_method_t closing) {
    const amqp_connection_close_t *whole = closing.decoded;
    const amqp_channel_close_t *part = closing.decoded;
    bool is_whole = closing.id == AMQP_CONNECTION_CLOSE_METHOD;
    unsigned code = is_whole ? whole->reply_code : part->reply_code;
    amqp_bytes_t text = is_whole ? whole->reply_text : part->reply_text;
    int error = code == AMQP_ACCESS_REFUSED || code == AMQP_NOT_ALLOWED         ? -EACCES
                : code == AMQP_CONNECTION_FORCED || code == AMQP_INTERNAL_ERROR ? -ECONNRESET
                                                                                : -EPROTO;
    explain(link, text.bytes, text.len);
    /* After the name of the code, these can name the user. */
    if (error != -EPROTO) link->why[strcspn(link->why, " ")] = '\0';
    if (is_whole || channel == PUBLISHING_CHANNEL) return link->failure = error;
    tine__amqp_check_status(link,
                            amqp_send_method(link->state, channel, AMQP_CHANNEL_CLOSE_OK_METHOD,
                                             &(amqp_channel_close_ok_t){0}));
    return error;
}

int tine__amqp_check_reply(tine_amqp *link, amqp_channel_t channel, amqp_rpc_reply_t reply) {
    return reply.reply_type == AMQP_RESPONSE_NORMAL ? 0
           : reply.reply_type == AMQP_RESPONSE_SERVER_EXCEPTION
               ? tine__amqp_check_closing(link, channel, reply.reply)
           : reply.library_error ? tine__amqp_check_status(link, reply.library_error)
                                 : fail_with(link, -ECONNRESET, "the broker did not answer");
}

static void set_socket(tine_amqp *link, int socket) {
    pthread_mutex_lock(&link->lock);
    if (link->socket >= 0) close(link->socket);
    link->socket = socket;
    pthread_mutex_unlock(&link->lock);
}

static int open_socket(tine_amqp *link) {
    const tine_amqp_options *options = &link->options;
    bool is_secure = link->address.ssl;
    amqp_socket_t *socket = !link->state ? NULL
                            : is_secure  ? amqp_ssl_socket_new(link->state)
                                         : amqp_tcp_socket_new(link->state);
    if (!socket) return fail_with(link, -ENOMEM, "out of memory");
    /* It verifies the peer and the host's name by default. */
    if (is_secure &&
        (amqp_ssl_socket_set_cacert(socket, options->authorities) ||
         (options->key && amqp_ssl_socket_set_key(socket, options->certificate, options->key))))
        return fail_with(link, -EKEYREJECTED, "a certificate or key could not be read");
    int error = tine__amqp_check_status(
        link, amqp_socket_open_noblock(socket, link->address.host, link->address.port,
                                       &(struct timeval){CONNECT_SECONDS, 0}));
    if (error) return error;
    int duplicate = fcntl(amqp_get_sockfd(link->state), F_DUPFD_CLOEXEC, 0);
    set_socket(link, duplicate);
    return duplicate < 0 ? fail_with(link, -EMFILE, "too many open files") : 0;
}

static int log_in(tine_amqp *link) {
    /* Or else the broker would say nothing when it deletes a consumer's queue. */
    amqp_table_entry_t capability = {amqp_cstring_bytes("consumer_cancel_notify"),
                                     {AMQP_FIELD_KIND_BOOLEAN, .value.boolean = true}};
    amqp_table_entry_t property = {amqp_cstring_bytes("capabilities"),
                                   {AMQP_FIELD_KIND_TABLE, .value.table = {1, &capability}}};
    return tine__amqp_check_reply(
        link, PUBLISHING_CHANNEL,
        amqp_login_with_properties(
            link->state, link->address.vhost, AMQP_DEFAULT_MAX_CHANNELS, AMQP_DEFAULT_FRAME_SIZE,
            (int)(link->options.heartbeat / TINE_SEC), &(amqp_table_t){1, &property},
            AMQP_SASL_METHOD_PLAIN, link->address.user, link->address.password));
}

static int connect_link(tine_amqp *link) {
    static const char *const kinds[] = {"topic", "direct", "fanout"};
    link->state = amqp_new_connection();
    link->next_tag = 1;
    link->failure = 0;
    int error = open_socket(link);
    if (error || (error = log_in(link))) return error;
    amqp_channel_open(link->state, PUBLISHING_CHANNEL);
    if ((error = check_call(link, PUBLISHING_CHANNEL))) return error;
    amqp_exchange_declare(
        link->state, PUBLISHING_CHANNEL, amqp_cstring_bytes(link->options.exchange),
        amqp_cstring_bytes(kinds[link->options.kind]), false, true, false, false, amqp_empty_table);
    if ((error = check_call(link, PUBLISHING_CHANNEL))) return error;
    amqp_confirm_select(link->state, PUBLISHING_CHANNEL);
    if (!check_call(link, PUBLISHING_CHANNEL)) tine__amqp_resume_consumers(link);
    return link->failure;
}

/* For the publication with that tag; and for all before it, if `is_multiple`. */
static void confirm(tine_amqp *link, uint64_t tag, bool is_multiple, int result) {
    struct list *list = &link->unconfirmed;
    for (struct link *at = list->first, *next; at && ((struct publication *)at)->tag <= tag;
         at = next) {
        struct publication *publication = (struct publication *)at;
        next = list_after(list, at);
        if (!is_multiple && publication->tag != tag) continue;
        list_remove(list, at);
        tine__amqp_complete(link, &publication->request,
                            publication->was_returned ? -ENXIO : result);
    }
}

/* A return comes before its message's confirmation, and has no tag. */
static void note_return(tine_amqp *link, const amqp_basic_return_t *returned) {
    amqp_message_t message;
    int error = tine__amqp_check_reply(
        link, PUBLISHING_CHANNEL, amqp_read_message(link->state, PUBLISHING_CHANNEL, &message, 0));
    if (error) return;
    for (struct link *at = link->unconfirmed.first; at; at = list_after(&link->unconfirmed, at)) {
        struct publication *publication = (struct publication *)at;
        if (publication->was_returned || !are_equal(publication->topic, returned->routing_key) ||
            !are_equal(amqp_cstring_bytes(publication->id), message.properties.message_id))
            continue;
        publication->was_returned = true;
        break;
    }
    amqp_destroy_message(&message);
}

static void handle(tine_amqp *link, const amqp_frame_t *frame) {
    if (frame->channel > PUBLISHING_CHANNEL) tine__amqp_receive(link, frame);
    if (frame->channel > PUBLISHING_CHANNEL || frame->frame_type != AMQP_FRAME_METHOD) return;
    amqp_method_t method = frame->payload.method;
    const amqp_basic_ack_t *ack = method.decoded;
    const amqp_basic_nack_t *nack = method.decoded;
    if (method.id == AMQP_BASIC_ACK_METHOD) confirm(link, ack->delivery_tag, ack->multiple, 0);
    if (method.id == AMQP_BASIC_NACK_METHOD)
        confirm(link, nack->delivery_tag, nack->multiple, -EIO);
    if (method.id == AMQP_BASIC_RETURN_METHOD) note_return(link, method.decoded);
    if (method.id == AMQP_CHANNEL_CLOSE_METHOD || method.id == AMQP_CONNECTION_CLOSE_METHOD)
        tine__amqp_check_closing(link, frame->channel, method);
}

/* These two return 0 if there are no more, ROUND if there may be, or an error. */

static int send_requests(tine_amqp *link) {
    for (int i = 0; i < ROUND; i++) {
        struct request *request = tine__amqp_take(link);
        if (!request) return 0;
        int result = request->send(link, request);
        if (result == AWAITS_CONFIRMATION)
            list_append(&link->unconfirmed, &request->link);
        else
            tine__amqp_complete(link, request, result);
        if (link->failure) return link->failure;
    }
    return ROUND;
}

/* This also sends and checks the heartbeats. */
static int read_frames(tine_amqp *link) {
    for (int i = 0; i < ROUND; i++) {
        amqp_frame_t frame;
        amqp_maybe_release_buffers(link->state);
        int status = amqp_simple_wait_frame_noblock(link->state, &frame, &(struct timeval){0});
        if (status == AMQP_STATUS_TIMEOUT) return 0;
        if (!tine__amqp_check_status(link, status)) handle(link, &frame);
        if (link->failure) return link->failure;
    }
    return ROUND;
}

/* Waits for the bell or the socket, which may be -1. Returns whether the link is stopping. */
static bool rest(tine_amqp *link, int socket, tine_time duration) {
    struct pollfd waits[] = {{link->bell, POLLIN, 0}, {socket, POLLIN, 0}};
    poll(waits, 2, (int)((duration + TINE_MS - 1) / TINE_MS));
    if (waits[0].revents) eventfd_read(link->bell, &(eventfd_t){0});
    pthread_mutex_lock(&link->lock);
    if (waits[0].revents) link->is_rung = false;
    bool is_stopping = link->is_stopping;
    pthread_mutex_unlock(&link->lock);
    return is_stopping;
}

/* Returns 0 if the link is stopping. */
static int serve(tine_amqp *link) {
    for (bool is_stopping = false;;) {
        if (tine_now() >= link->resume_at) tine__amqp_resume_consumers(link);
        int sent = link->failure ? link->failure : send_requests(link),
            read = sent < 0 ? sent : read_frames(link);
        if (read < 0) return read;
        if (is_stopping && !sent) break;
        tine_time until_resuming = link->resume_at - tine_now(),
                  pause = MIN(link->options.heartbeat / 2, until_resuming);
        is_stopping = rest(link, link->socket, sent || read || is_stopping ? 0 : MAX(pause, 0));
    }
    /* Closing the channel first makes sure that the broker has seen all before. */
    amqp_channel_close(link->state, PUBLISHING_CHANNEL, AMQP_REPLY_SUCCESS);
    amqp_connection_close(link->state, AMQP_REPLY_SUCCESS);
    return 0;
}

void tine__amqp_tell(tine_amqp *link, int error, bool is_news) {
    char text[sizeof link->why + 300];
    snprintf(text, sizeof text, "%.255s:%d: %s", link->address.host, link->address.port,
             error ? link->why : "connected");
    if (link->options.on_change)
        link->options.on_change(error, text, link->options.ctx);
    else if (error && is_news)
        fprintf(stderr, "tine: trouble with the broker at %s\n", text);
}

/* Returns whether the link is stopping. Links that lost one broker must not all come back at once.
 */
static bool back_off(tine_amqp *link, tine_time pause) {
    tine_time end = tine_in(pause / 2 + (tine_time)(random_number() % (uint64_t)(pause / 2)));
    bool is_stopping = rest(link, -1, 0);
    for (tine_time left; !is_stopping && (left = end - tine_now()) > 0;)
        is_stopping = rest(link, -1, left);
    return is_stopping;
}

int tine__amqp_run(void *unused, void *raw) {
    (void)unused;
    tine_amqp *link = raw;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL); /* as a worker, it takes none of the program's */
    int last_error = 0;
    for (tine_time pause = FIRST_PAUSE;; pause = MIN(2 * pause, LONGEST_PAUSE)) {
        int error = connect_link(link);
        if (!error) {
            tine__amqp_tell(link, last_error = 0, false);
            tine_time began = tine_now();
            error = serve(link);
            if (tine_now() - began > pause) pause = FIRST_PAUSE;
        } else if (error == -EACCES || error == -EKEYREJECTED || error == -EPROTO) {
            tine__amqp_fail_callers(link, error); /* waiting is not likely to help */
        }
        tine__amqp_suspend_consumers(link);
        if (error) tine__amqp_tell(link, error, error != last_error);
        last_error = error;
        confirm(link, UINT64_MAX, true, error == -EACCES ? error : -ECONNRESET);
        set_socket(link, -1);
        if (link->state) amqp_destroy_connection(link->state);
        if (!error || back_off(link, pause)) return 0;
    }
}
