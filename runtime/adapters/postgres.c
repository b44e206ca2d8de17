/* The pool is a fixed number of slots, each with at most one connection. A slot is
 *   free: listed, with a permit for it, and its connection is clean or absent; or
 *   held: by a caller, by a chore, or by a caller and the chore that is connecting for it.
 * A chore is a coroutine of the pool's scope, so it outlives a caller that gives up. The last
 * holder to let go frees the slot, or else starts the chore that cleans it.
 *
 * A cancel request names a session and not a statement. So a connection is clean only once the
 * server has acknowledged every request for it; if that takes too long, it is closed. */
#include <libpq-events.h>
#include <openssl/ssl.h>
#include <pthread.h>
#include <stdio.h>
#include <tine/adapters/postgres.h>

#include "base/list.h"

#define DEFAULT_CONNECTIONS 16
#define DEFAULT_PATIENCE (5 * TINE_SEC)
#define DEFAULT_CONNECT_SECONDS "5"
#define FIRST_CANCEL_PAUSE (20 * TINE_MS)
#define MOST_PARAMETERS 65535

struct slot {
    struct link link;
    tine_postgres *pool;
    atomic_int holders;
    /* These belong to the chore while there is one, and otherwise to the caller. */
    PGconn *connection;
    tine_future *cancellation;               /* done when the server has acknowledged it */
    enum { IN_STEP, ABANDONED, TORN } state; /* TORN: half a statement may be in libpq's buffer */
    bool is_lent;
};

struct tine_postgres {
    char *conninfo;
    tine_postgres_options options;
    tine_scope *chores;
    tine_semaphore permits;
    pthread_mutex_t lock; /* for the next two; never held across a call that may wait */
    struct list free;     /* the latest used first, and those without a connection last */
    char connect_error[512];
    struct slot slots[];
};

/* Does nothing, but is the key under which libpq keeps a connection's slot. */
static int slot_key(PGEventId event, void *details, void *unused) {
    (void)event, (void)details, (void)unused;
    return true;
}

static struct slot *lent_slot(const PGconn *connection) {
    struct slot *slot = PQinstanceData(connection, slot_key);
    return slot && slot->is_lent ? slot : NULL;
}

/* libpq may take only part of a large TLS record, and the socket does not show the rest. */
static int await_socket(PGconn *connection, int events, tine_time deadline) {
    const SSL *tls = PQsslStruct(connection, "OpenSSL");
    return tls && SSL_pending(tls) > 0 ? POLLIN
                                       : tine_fd_wait(PQsocket(connection), events, deadline);
}

/* Waits until all is sent and PQgetResult would not block. */
static int exchange(PGconn *connection, tine_time deadline) {
    for (bool is_late = false;; is_late = tine_now() >= deadline) {
        int unsent = PQflush(connection);
        if (unsent < 0) return -ECONNRESET;
        if (!unsent && !PQisBusy(connection)) return 0;
        if (is_late) return -ETIMEDOUT; /* a socket that is always ready never times out */
        int ready = await_socket(connection, POLLIN | (unsent ? POLLOUT : 0), deadline);
        if (ready < 0) return ready;
        if (ready & POLLIN && !PQconsumeInput(connection)) return -ECONNRESET;
    }
}

static bool is_failure(const PGresult *result) {
    ExecStatusType status = PQresultStatus(result);
    return result && (status == PGRES_FATAL_ERROR || status == PGRES_BAD_RESPONSE ||
                      status == PGRES_PIPELINE_ABORTED);
}

/* Whether what follows this result is for the user to deal with. */
static bool is_interim(const PGresult *result) {
    ExecStatusType status = PQresultStatus(result);
    return result && !is_failure(result) && status != PGRES_COMMAND_OK &&
           status != PGRES_TUPLES_OK && status != PGRES_EMPTY_QUERY;
}

static int collect(PGconn *connection, PGresult **result, tine_time deadline) {
    PGresult *kept = NULL;
    int error = 0;
    while (!is_interim(kept) && !(error = exchange(connection, deadline))) {
        PGresult *next = PQgetResult(connection);
        if (!next) break;
        bool replaces = !is_failure(kept);
        PQclear(replaces ? kept : next);
        if (replaces) kept = next;
    }
    if (PQstatus(connection) != CONNECTION_OK) error = -ECONNRESET;
    if (!error && is_failure(kept)) error = -EIO;
    /* Rows come before the commit, so they mean nothing unless the exchange was completed. */
    if (result && (!error || is_failure(kept)))
        *result = kept;
    else
        PQclear(kept);
    return error;
}

struct cancel_request {
    PGcancel *target;
    tine_future *outcome;
};

static void end_cancel(struct cancel_request *request, bool is_acknowledged) {
    tine_future *outcome = request->outcome;
    PQfreeCancel(request->target);
    free(request);
    if (is_acknowledged)
        tine_future_complete(outcome, NULL);
    else
        tine_future_fail(outcome, -ECONNRESET);
    tine_future_free(outcome);
}

static void *send_cancel(void *raw) {
    struct cancel_request *request = raw;
    char reason[256];
    end_cancel(request, PQcancel(request->target, reason, sizeof reason));
    return NULL;
}

/* PQcancel blocks for as long as the server is frozen, and somebody must wait for a call of
 * tine_blocking. So it gets a detached thread, which shares only a future with the pool. */
static tine_future *start_cancel(PGconn *connection) {
    struct cancel_request *request = allocate(sizeof *request);
    if (!request) return NULL;
    tine_future *outcome = tine_promise(0, NULL);
    *request = (struct cancel_request){PQgetCancel(connection), tine_future_retain(outcome)};
    pthread_t thread;
    if (outcome && request->target && pthread_create(&thread, NULL, send_cancel, request) == 0)
        pthread_detach(thread);
    else
        end_cancel(request, false);
    return outcome;
}

static void disconnect(struct slot *slot) {
    PQfinish(slot->connection);
    tine_future_free(slot->cancellation);
    slot->connection = NULL;
    slot->cancellation = NULL;
    slot->state = IN_STEP;
}

static bool is_in_usual_mode(const PGconn *connection) {
    return PQisnonblocking(connection) && PQpipelineStatus(connection) == PQ_PIPELINE_OFF;
}

static bool is_clean(const struct slot *slot) {
    return slot->state == IN_STEP && PQtransactionStatus(slot->connection) == PQTRANS_IDLE &&
           is_in_usual_mode(slot->connection);
}

/* The server ignores a request that comes before the statement has begun, hence the repeats. */
static int stop_statement(struct slot *slot, tine_time deadline) {
    for (tine_time pause = FIRST_CANCEL_PAUSE; tine_now() < deadline; pause *= 2) {
        if (!slot->cancellation) slot->cancellation = start_cancel(slot->connection);
        int error = tine_future_await(slot->cancellation, NULL, deadline);
        if (error) return error;
        tine_future_free(slot->cancellation);
        slot->cancellation = NULL;
        if (!is_in_usual_mode(slot->connection)) return -ENOTSUP;
        tine_time pause_end = tine_in(pause);
        error = collect(slot->connection, NULL, MIN(pause_end, deadline));
        if (error != -ETIMEDOUT) return error == -EIO ? 0 : error;
    }
    return -ETIMEDOUT;
}

static int clean(void *unused, void *raw) {
    (void)unused;
    struct slot *slot = raw;
    PGconn *connection = slot->connection;
    tine_time deadline = tine_in(slot->pool->options.patience);
    if (slot->state == TORN) return -ECONNRESET;
    int error = 0;
    if (slot->state == ABANDONED || PQtransactionStatus(connection) == PQTRANS_ACTIVE)
        error = stop_statement(slot, deadline);
    slot->state = IN_STEP;
    PGTransactionStatusType status = PQtransactionStatus(connection);
    if (!error && (status == PQTRANS_INTRANS || status == PQTRANS_INERROR) &&
        is_in_usual_mode(connection) && PQsendQuery(connection, "ROLLBACK"))
        error = collect(connection, NULL, deadline);
    return !error && is_clean(slot) ? 0 : -ECONNRESET;
}

/* PQconnectPoll would block too, to look up names, and it ignores connect_timeout. */
static int connect_blocking(void *raw) {
    struct slot *slot = raw;
    tine_postgres *pool = slot->pool;
    const char *keywords[] = {"connect_timeout", "dbname", NULL}; /* the later overrides */
    const char *values[] = {getenv("PGCONNECT_TIMEOUT") ? NULL : DEFAULT_CONNECT_SECONDS,
                            pool->conninfo, NULL};
    PGconn *connection = slot->connection = PQconnectdbParams(keywords, values, true);
    if (!connection) return -ENOMEM;
    if (PQstatus(connection) != CONNECTION_OK || PQsetnonblocking(connection, true) != 0) {
        pthread_mutex_lock(&pool->lock);
        snprintf(pool->connect_error, sizeof pool->connect_error, "%s", PQerrorMessage(connection));
        pthread_mutex_unlock(&pool->lock);
        return -ECONNREFUSED;
    }
    if (!PQregisterEventProc(connection, slot_key, "tine", NULL)) return -ENOMEM;
    PQsetInstanceData(connection, slot_key, slot);
    return 0;
}

static int connect_aside(void *unused, void *slot) {
    (void)unused;
    return tine_blocking(connect_blocking, slot);
}

static void let_go(struct slot *slot);

static void after_success(const void *unused, void *slot) {
    (void)unused;
    let_go(slot);
}

static void after_failure(int error, void *slot) {
    (void)error;
    disconnect(slot);
    let_go(slot);
}

/* Listeners let go of the slot, since a chore for which there is no stack never runs. */
static tine_future *start_chore(struct slot *slot, int (*chore)(void *, void *)) {
    slot->holders++;
    tine_future *future = tine_async(slot->pool->chores, 0, NULL, chore, slot);
    if (!future || tine_future_listen(future, after_success, after_failure, slot) != 0) {
        TINE_SHIELD;
        if (tine_future_await(future, NULL, TINE_FOREVER) != 0) disconnect(slot);
        let_go(slot);
    }
    return future;
}

static void let_go(struct slot *slot) {
    if (--slot->holders > 0) return;
    if (slot->connection && !is_clean(slot)) {
        tine_future_free(start_chore(slot, clean));
        return;
    }
    for (PGnotify *news; (news = PQnotifies(slot->connection));) PQfreemem(news);
    tine_postgres *pool = slot->pool;
    pthread_mutex_lock(&pool->lock);
    (slot->connection ? list_prepend : list_append)(&pool->free, &slot->link);
    pthread_mutex_unlock(&pool->lock);
    tine_semaphore_release(&pool->permits, 1);
}

/* A server has nothing to say to an idle session but goodbye, or news for an earlier borrower. */
static bool is_quiet(const PGconn *connection) {
    return poll(&(struct pollfd){.fd = PQsocket(connection), .events = POLLIN}, 1, 0) == 0;
}

int tine_postgres_acquire(tine_postgres *pool, PGconn **out, tine_time deadline) {
    if (out) *out = NULL;
    if (!pool || !out) return -EINVAL;
    int error = tine_semaphore_acquire(&pool->permits, 1, deadline);
    if (error) return error;
    pthread_mutex_lock(&pool->lock);
    struct slot *slot = CONTAINER_OF(list_take(&pool->free), struct slot, link);
    pthread_mutex_unlock(&pool->lock);
    slot->holders++;
    if (!slot->connection || !is_quiet(slot->connection)) {
        disconnect(slot);
        tine_future *connected = start_chore(slot, connect_aside);
        error = tine_future_await(connected, NULL, deadline);
        tine_future_free(connected);
    }
    if (error) return let_go(slot), error;
    slot->is_lent = true;
    *out = slot->connection;
    return 0;
}

void tine_postgres_release(PGconn *connection) {
    if (!connection) return;
    struct slot *slot = lent_slot(connection);
    if (!slot) tine__die("tine_postgres_release", "the connection is not lent");
    slot->is_lent = false;
    let_go(slot);
}

static int check_usable(PGconn *connection) {
    struct slot *slot = lent_slot(connection);
    if (!slot) return -EINVAL;
    if (PQstatus(connection) != CONNECTION_OK) return -ECONNRESET;
    if (slot->state != IN_STEP) return -ECONNABORTED;
    return PQisnonblocking(connection) ? 0 : -EINVAL;
}

int tine_postgres_await(PGconn *connection, PGresult **result, tine_time deadline) {
    if (result) *result = NULL;
    int error = check_usable(connection);
    if (error) return error;
    error = tine_cancelled() ? -ECANCELED : collect(connection, result, deadline);
    if (error && error != -EIO && PQtransactionStatus(connection) == PQTRANS_ACTIVE) {
        struct slot *slot = lent_slot(connection);
        slot->state = ABANDONED;
        slot->cancellation = start_cancel(connection);
    }
    return error;
}

static bool is_valid_statement(const char *sql, int count, const char *const *values) {
    return sql && count >= 0 && count <= MOST_PARAMETERS && (values || !count);
}

int tine_postgres_query_on(PGconn *connection, const char *sql, int count,
                           const char *const *values, PGresult **result, tine_time deadline) {
    if (result) *result = NULL;
    int error = is_valid_statement(sql, count, values) ? check_usable(connection) : -EINVAL;
    if (error) return error;
    if (PQtransactionStatus(connection) == PQTRANS_ACTIVE || !is_in_usual_mode(connection))
        return -EBUSY;
    if (tine_cancelled()) return -ECANCELED;
    if (tine_now() >= deadline) return -ETIMEDOUT;
    if (!PQsendQueryParams(connection, sql, count, NULL, values, NULL, NULL, 0)) {
        lent_slot(connection)->state = TORN;
        return PQstatus(connection) == CONNECTION_OK ? -ENOMEM : -ECONNRESET;
    }
    return tine_postgres_await(connection, result, deadline);
}

int tine_postgres_query(tine_postgres *pool, const char *sql, int count, const char *const *values,
                        PGresult **result, tine_time deadline) {
    if (result) *result = NULL;
    if (!is_valid_statement(sql, count, values)) return -EINVAL;
    PGconn *connection;
    int error = tine_postgres_acquire(pool, &connection, deadline);
    if (error) return error;
    error = tine_postgres_query_on(connection, sql, count, values, result, deadline);
    if (!error && PQtransactionStatus(connection) == PQTRANS_ACTIVE) error = -ENOTSUP;
    tine_postgres_release(connection);
    return error;
}

char *tine_postgres_connect_error(tine_postgres *pool, char *text, size_t size) {
    if (!pool || !text) tine__die("tine_postgres_connect_error", "an argument is NULL");
    pthread_mutex_lock(&pool->lock);
    snprintf(text, size, "%s", pool->connect_error);
    pthread_mutex_unlock(&pool->lock);
    return text;
}

/* Checked in advance, because libpq's complaint about a malformed one quotes the password. */
static int check_conninfo(const char *conninfo) {
    char *complaint;
    PQconninfoOption *parsed = PQconninfoParse(conninfo, &complaint);
    int error = parsed ? 0 : complaint ? -EINVAL : -ENOMEM;
    PQconninfoFree(parsed);
    PQfreemem(complaint);
    return error;
}

int tine_postgres_new(const char *conninfo, const tine_postgres_options *given,
                      tine_postgres **out) {
    tine_postgres_options options = given ? *given : (tine_postgres_options){0};
    if (!conninfo || !out || options.patience < 0 || !RESERVED_IS_ZERO(&options)) return -EINVAL;
    int error = check_conninfo(conninfo);
    if (error) return error;
    if (!options.connections) options.connections = DEFAULT_CONNECTIONS;
    if (!options.patience) options.patience = DEFAULT_PATIENCE;
    tine_postgres *pool = allocate_lines(sizeof *pool + options.connections * sizeof *pool->slots);
    if (!pool) return -ENOMEM;
    pthread_mutex_init(&pool->lock, NULL);
    pool->conninfo = strdup(conninfo);
    tine_scope_options scope_options = {.name = "postgres", .keep_going = true};
    error = pool->conninfo ? tine_scope_new(&scope_options, &pool->chores) : -ENOMEM;
    if (error) return tine_postgres_free(pool), error;
    pool->options = options;
    for (unsigned i = 0; i < options.connections; i++) {
        pool->slots[i].pool = pool;
        list_append(&pool->free, &pool->slots[i].link);
    }
    tine_semaphore_release(&pool->permits, options.connections);
    *out = pool;
    return 0;
}

void tine_postgres_free(tine_postgres *pool) {
    if (!pool) return;
    tine_scope_free(pool->chores);
    for (unsigned i = 0; i < pool->options.connections; i++) {
        if (pool->slots[i].holders) tine__die("tine_postgres_free", "a connection is still lent");
        disconnect(&pool->slots[i]);
    }
    pthread_mutex_destroy(&pool->lock);
    free(pool->conninfo);
    free(pool);
}
