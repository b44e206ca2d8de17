/* Pipelines the commands of many callers, with no coroutine of its own.
 *
 * A caller adds its commands to the connection's backlog. One caller at a time is the *writer*, and
 * sends all that has gathered; and one whose commands have been sent is the *reader*, and hands out
 * replies until it has its own. Whoever gives up a role wakes a caller that needs it. So a lone
 * caller does its own I/O, and a crowd shares each system call.
 *
 * Replies are numbered, and one whose caller has left is dropped; so leaving never puts the
 * connection out of step. */
#include <pthread.h>

#include "adapters/redis_wire.h"
#include "adapters/text.h"
#include "base/list.h"

#define DEFAULT_PORT 6379
#define KEPT_ROOM (64 * KIB)

/* Once callers have given up on this much in a row, new ones wait until an earlier one is answered,
 * or all have left. Else a slow server's queue would only grow. */
#define MAX_ABANDONED MIB

/* After this, a connection is checked before use, since the server may have been restarted. */
#define LONG_IDLE (2 * TINE_MS)

struct request {
    struct link link;
    uint64_t end;         /* of its commands, among the connection's bytes */
    uint64_t first_reply; /* its number */
    redisReply **replies;
    size_t count, received;
    int error;
    tine_event has_news;
};

/* Under the handle's lock; but `wire` and `writing` belong to the roles. */
struct connection {
    struct wire wire;
    struct list requests; /* in order */
    struct bytes backlog, writing;
    size_t written; /* of `writing` */
    uint64_t bytes_added, bytes_sent, replies_due, replies_read;
    size_t callers, abandoned_bytes;
    bool has_writer, has_reader, is_crowded;
    tine_time idle_since;
};

struct tine_redis {
    tine_redis_options options;
    tine_mutex connecting;
    pthread_mutex_t lock;
    struct connection *connection; /* or NULL; one that is broken lasts while it has callers */
};

int tine_redis_new(const tine_redis_options *options, tine_redis **out) {
    tine_redis_options own = options ? *options : (tine_redis_options){0};
    if (!out || !RESERVED_IS_ZERO(&own) || own.port < 0 || own.port > UINT16_MAX ||
        own.database < 0 || (own.user && !own.password))
        return -EINVAL;
    if (!own.port) own.port = DEFAULT_PORT;
    tine_redis *redis = allocate_with_texts(
        sizeof *redis, (const char **[]){&own.host, &own.user, &own.password, NULL});
    if (!redis) return -ENOMEM;
    *redis = (tine_redis){own, .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP};
    *out = redis;
    return 0;
}

const tine_redis_options *tine__redis_options(tine_redis *redis) { return &redis->options; }

static void destroy(struct connection *connection) {
    if (!connection) return;
    tine__redis_close(&connection->wire);
    free(connection->backlog.data);
    free(connection->writing.data);
    free(connection);
}

void tine_redis_free(tine_redis *redis) {
    if (!redis) return;
    destroy(redis->connection);
    free(redis);
}

static bool has_hung_up(struct connection *connection) {
    return !connection->callers && tine_now() - connection->idle_since > LONG_IDLE &&
           poll(&(struct pollfd){connection->wire.fd, POLLIN, 0}, 1, 0) > 0;
}

static int connect_once(tine_redis *redis, tine_time deadline) {
    pthread_mutex_lock(&redis->lock);
    bool is_needed = !redis->connection;
    pthread_mutex_unlock(&redis->lock);
    if (!is_needed) return 0;
    struct connection *connection = allocate_lines(sizeof *connection);
    int error =
        connection ? tine__redis_open(&connection->wire, &redis->options, deadline) : -ENOMEM;
    if (error) return free(connection), error;
    connection->idle_since = TINE_FOREVER;
    pthread_mutex_lock(&redis->lock);
    redis->connection = connection;
    pthread_mutex_unlock(&redis->lock);
    return 0;
}

static int is_unclogged(void *raw) {
    tine_redis *redis = raw;
    pthread_mutex_lock(&redis->lock);
    bool is = !redis->connection || redis->connection->abandoned_bytes <= MAX_ABANDONED;
    pthread_mutex_unlock(&redis->lock);
    return is;
}

/* Returns with the lock and a connection, unless it fails. */
static int lock_connected(tine_redis *redis, tine_time deadline) {
    for (;;) {
        pthread_mutex_lock(&redis->lock);
        struct connection *stale = redis->connection;
        if (unlikely(stale && stale->abandoned_bytes > MAX_ABANDONED)) {
            pthread_mutex_unlock(&redis->lock);
            int error = tine_wait_until(is_unclogged, redis, deadline);
            if (error < 0) return error;
            continue;
        }
        if (likely(stale && !has_hung_up(stale))) return 0;
        redis->connection = NULL;
        pthread_mutex_unlock(&redis->lock);
        destroy(stale);
        int error = tine_mutex_lock(&redis->connecting, deadline);
        if (error) return error;
        error = connect_once(redis, deadline);
        tine_mutex_unlock(&redis->connecting);
        if (error) return error;
    }
}

/* These begin and end with the lock. */

static bool is_pending(struct request *request) { return link_is_listed(&request->link); }

static void break_off(tine_redis *redis, struct connection *connection, int error) {
    if (redis->connection != connection) return;
    redis->connection = NULL;
    shutdown(connection->wire.fd, SHUT_RDWR); /* which ends the waits of both roles */
    for (struct request *request; (request = (struct request *)list_take(&connection->requests));) {
        request->error = error;
        error = -ECONNRESET; /* the reply that could not be parsed was the first one's */
        tine_event_set(&request->has_news);
    }
}

static void hand_out(struct connection *connection, redisReply *reply) {
    struct request *request = (struct request *)connection->requests.first;
    uint64_t number = connection->replies_read++;
    if (!request || number < request->first_reply) {
        freeReplyObject(reply);
        return;
    }
    connection->abandoned_bytes = 0;
    request->replies[request->received++] = reply;
    if (request->received < request->count) return;
    list_remove(&connection->requests, &request->link);
    tine_event_set(&request->has_news);
}

static int read_replies(tine_redis *redis, struct connection *connection, tine_time deadline) {
    connection->has_reader = true;
    pthread_mutex_unlock(&redis->lock);
    redisReply *reply;
    int error = tine__redis_read(&connection->wire, &reply, deadline);
    pthread_mutex_lock(&redis->lock);
    for (; !error && reply; error = tine__redis_parse(&connection->wire, &reply))
        hand_out(connection, reply);
    connection->has_reader = false;
    return error;
}

static int write_backlog(tine_redis *redis, struct connection *connection, tine_time deadline) {
    connection->has_writer = true;
    if (connection->is_crowded) { /* the others that were woken with us are about to add theirs */
        pthread_mutex_unlock(&redis->lock);
        tine_yield();
        pthread_mutex_lock(&redis->lock);
    }
    if (connection->written == connection->writing.size) {
        struct bytes spent = {connection->writing.data, 0, connection->writing.room};
        connection->writing = connection->backlog;
        connection->backlog = spent;
        connection->written = 0;
    }
    size_t before = connection->written;
    pthread_mutex_unlock(&redis->lock);
    int error =
        tine__redis_write(&connection->wire, &connection->writing, &connection->written, deadline);
    pthread_mutex_lock(&redis->lock);
    connection->bytes_sent += connection->written - before;
    if (!error && connection->writing.room > KEPT_ROOM) {
        free(connection->writing.data);
        connection->writing = (struct bytes){0};
        connection->written = 0;
    }
    connection->is_crowded = connection->callers > 1;
    connection->has_writer = false;
    return error;
}

static void pass_on_roles(struct connection *connection) {
    struct link *link = connection->requests.first;
    if (!link) return;
    struct request *first = (struct request *)link, *last = (struct request *)link->previous;
    if (!connection->has_reader && first->end <= connection->bytes_sent)
        tine_event_set(&first->has_news);
    if (!connection->has_writer && last->end > connection->bytes_sent)
        tine_event_set(&last->has_news);
}

static int see_through(tine_redis *redis, struct connection *connection, struct request *request,
                       tine_time deadline) {
    int error = 0;
    while (is_pending(request) && !error) {
        bool is_sent = request->end <= connection->bytes_sent;
        if (!is_sent && !connection->has_writer) {
            error = write_backlog(redis, connection, deadline);
            if (!error) pass_on_roles(connection);
        } else if (is_sent && !connection->has_reader) {
            error = read_replies(redis, connection, deadline);
            /* Replies to others may keep coming. */
            if (!error && is_pending(request) && tine_now() >= deadline) error = -ETIMEDOUT;
        } else {
            request->has_news = (tine_event){0};
            pthread_mutex_unlock(&redis->lock);
            error = tine_event_wait(&request->has_news, deadline);
            pthread_mutex_lock(&redis->lock);
        }
    }
    if (error && !is_callers_own(error)) break_off(redis, connection, error);
    return is_pending(request) ? error : request->error;
}

static int exchange(tine_redis *redis, const struct bytes *commands, struct request *request,
                    tine_time deadline) {
    int error = lock_connected(redis, deadline);
    if (error) return error;
    struct connection *connection = redis->connection;
    if ((error = tine__redis_append(&connection->backlog, commands->data, commands->size)))
        return pthread_mutex_unlock(&redis->lock), error;
    request->end = connection->bytes_added += commands->size;
    request->first_reply = connection->replies_due;
    connection->replies_due += request->count;
    list_append(&connection->requests, &request->link);
    connection->callers++;

    error = see_through(redis, connection, request, deadline);

    if (is_pending(request)) {
        list_remove(&connection->requests, &request->link);
        connection->abandoned_bytes +=
            MIN(MAX(commands->size, MAX_ABANDONED / 4096), MAX_ABANDONED / 16);
    }
    /* With nobody else on it, a new connection is better than one behind a slow command. */
    if (!connection->requests.first && connection->replies_read != connection->replies_due)
        break_off(redis, connection, -ECONNRESET);
    pass_on_roles(connection);
    bool is_last = --connection->callers == 0, is_broken = redis->connection != connection;
    if (is_last) connection->idle_since = tine_now();
    pthread_mutex_unlock(&redis->lock);
    if (is_last && is_broken) destroy(connection);
    return error;
}

/* Whether they leave a shared connection as they found it, and get one reply each. */
static bool can_be_shared(const tine_redis_command *commands, size_t count) {
    static const char *const unfit[] = {"AUTH",  "HELLO",        "MONITOR",     "PSUBSCRIBE",
                                        "PSYNC", "PUNSUBSCRIBE", "QUIT",        "REPLCONF",
                                        "RESET", "SELECT",       "SSUBSCRIBE",  "SUBSCRIBE",
                                        "SYNC",  "SUNSUBSCRIBE", "UNSUBSCRIBE", "WATCH"};
    bool is_in_transaction = false;
    for (const tine_redis_command *command = commands; command < commands + count; command++) {
        for (size_t i = 0; i < sizeof unfit / sizeof *unfit; i++)
            if (word_is(*command, 0, unfit[i])) return false;
        if (word_is(*command, 0, "CLIENT") && word_is(*command, 1, "REPLY")) return false;
        if (word_is(*command, 0, "SCRIPT") && word_is(*command, 1, "DEBUG")) return false;
        if (word_is(*command, 0, "MULTI")) is_in_transaction = true;
        if (command->count == 1 &&
            (word_is(*command, 0, "EXEC") || word_is(*command, 0, "DISCARD")))
            is_in_transaction = false;
    }
    return !is_in_transaction;
}

static int call_all(tine_redis *redis, const tine_redis_command *commands, size_t count,
                    redisReply **replies, tine_time deadline) {
    struct bytes bytes = {0};
    struct request request = {.replies = replies, .count = count};
    int error = !redis || !commands ? -EINVAL : tine_cancelled() ? -ECANCELED : 0;
    for (size_t i = 0; i < count && !error; i++) error = tine__redis_format(&bytes, commands[i]);
    if (!error && !can_be_shared(commands, count)) error = -EINVAL;
    if (!error && count && deadline != TINE_FOREVER && tine_now() >= deadline) error = -ETIMEDOUT;
    if (!error && count) error = exchange(redis, &bytes, &request, deadline);
    free(bytes.data);
    for (size_t i = 0; error && i < count; i++) {
        if (i < request.received) freeReplyObject(replies[i]);
        replies[i] = NULL;
    }
    for (size_t i = 0; !error && i < count; i++)
        if (replies[i]->type == REDIS_REPLY_ERROR) error = -EIO;
    return error;
}

int tine_redis_call_all(tine_redis *redis, const tine_redis_command *commands, size_t count,
                        redisReply **replies, tine_time deadline) {
    if (replies) return call_all(redis, commands, count, replies, deadline);
    redisReply **unwanted = reallocate(NULL, MAX(count, 1), sizeof(void *));
    if (!unwanted) return -ENOMEM;
    int error = call_all(redis, commands, count, unwanted, deadline);
    for (size_t i = 0; i < count; i++) freeReplyObject(unwanted[i]);
    free(unwanted);
    return error;
}

int tine_redis_call(tine_redis *redis, tine_redis_command command, redisReply **reply,
                    tine_time deadline) {
    return tine_redis_call_all(redis, &command, 1, reply, deadline);
}
