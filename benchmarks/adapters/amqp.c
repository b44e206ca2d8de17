/* Publishes 64 bytes to a queue that keeps only the latest few, and waits for the confirmation.
 * Each thread has a connection of its own. */
#include <amqp.h>
#include <amqp_tcp_socket.h>
#include <pthread.h>
#include <stdio.h>
#include <tine/adapters/amqp.h>

#include "client.h"

#define EXCHANGE "benchmark"

static char url[256], body[64];
static struct amqp_connection_info address;
static amqp_connection_state_t queues_owner;
static tine_amqp *shared;

static void expect_success(amqp_connection_state_t state) {
    expect(amqp_get_rpc_reply(state).reply_type == AMQP_RESPONSE_NORMAL);
}

static void *connect_thread(void) {
    static pthread_mutex_t one_at_a_time =
        PTHREAD_MUTEX_INITIALIZER; /* the broker's backlog is short */
    pthread_mutex_lock(&one_at_a_time);
    amqp_connection_state_t state = amqp_new_connection();
    expect(amqp_socket_open(amqp_tcp_socket_new(state), address.host, address.port) == 0);
    amqp_login(state, "/", 0, AMQP_DEFAULT_FRAME_SIZE, 0, AMQP_SASL_METHOD_PLAIN, address.user,
               address.password);
    pthread_mutex_unlock(&one_at_a_time);
    amqp_channel_open(state, 1);
    amqp_confirm_select(state, 1);
    expect_success(state);
    return state;
}

static void disconnect_thread(void *state) {
    amqp_connection_close(state, AMQP_REPLY_SUCCESS);
    amqp_destroy_connection(state);
}

static void open_broker(int callers) {
    (void)callers;
    snprintf(url, sizeof url, "%s", server_setting("AMQP_URL"));
    expect(ON_THREADS ||
           tine_amqp_new(url, &(tine_amqp_options){EXCHANGE, .transient = true}, &shared) == 0);
    expect(amqp_parse_url(url, &address) == 0);
    queues_owner = connect_thread();
    amqp_table_entry_t length = {amqp_cstring_bytes("x-max-length"),
                                 {AMQP_FIELD_KIND_I32, .value.i32 = 100}};
    amqp_exchange_declare(queues_owner, 1, amqp_cstring_bytes(EXCHANGE),
                          amqp_cstring_bytes("topic"), 0, 1, 0, 0, amqp_empty_table);
    amqp_queue_declare(queues_owner, 1, amqp_empty_bytes, 0, 0, 1, 1, (amqp_table_t){1, &length});
    amqp_queue_bind(queues_owner, 1, amqp_empty_bytes, amqp_cstring_bytes(EXCHANGE),
                    amqp_cstring_bytes("event"), amqp_empty_table);
    expect_success(queues_owner);
}

static bool publish(void *state) {
    if (!ON_THREADS)
        return tine_amqp_publish(shared, &(tine_message){"event", body, .size = sizeof body},
                                 TINE_FOREVER) == 0;
    const amqp_basic_properties_t properties = {
        ._flags = AMQP_BASIC_MESSAGE_ID_FLAG, .message_id = amqp_cstring_bytes("0123456789abcdef")};
    amqp_method_t confirmation;
    amqp_maybe_release_buffers(state);
    return amqp_basic_publish(state, 1, amqp_cstring_bytes(EXCHANGE), amqp_cstring_bytes("event"),
                              1, 0, &properties, (amqp_bytes_t){sizeof body, body}) == 0 &&
           amqp_simple_wait_method(state, 1, AMQP_BASIC_ACK_METHOD, &confirmation) == 0;
}

static void close_broker(void) {
    tine_amqp_free(shared);
    disconnect_thread(queues_owner);
}

const struct client amqp_client = {open_broker, ON_THREADS ? connect_thread : NULL, publish,
                                   ON_THREADS ? disconnect_thread : NULL, close_broker};
