/* Both forms share that many connections, made when first needed, and reuse the latest first. */
#include <pthread.h>
#include <string.h>
#include <tine/adapters/postgres.h>

#include "client.h"

#define CONNECTIONS 16
#define STATEMENT "SELECT $1::int + 1"

static const char *const values[] = {"41"};
static const char *url;
static tine_postgres *pool;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_idle = PTHREAD_COND_INITIALIZER;
static PGconn *idle[CONNECTIONS];
static int idle_count = CONNECTIONS;

static PGresult *query_blocking(void) {
    pthread_mutex_lock(&mutex);
    while (!idle_count) pthread_cond_wait(&has_idle, &mutex);
    PGconn *connection = idle[--idle_count];
    pthread_mutex_unlock(&mutex);
    if (!connection) connection = PQconnectdb(url);
    PGresult *result = PQexecParams(connection, STATEMENT, 1, NULL, values, NULL, NULL, 0);
    pthread_mutex_lock(&mutex);
    idle[idle_count++] = connection;
    pthread_mutex_unlock(&mutex);
    pthread_cond_signal(&has_idle);
    return result;
}

static void open_pool(int callers) {
    (void)callers;
    url = server_setting("POSTGRES_URL");
    tine_postgres_options options = {.connections = CONNECTIONS};
    if (!ON_THREADS) expect(tine_postgres_new(url, &options, &pool) == 0);
}

static bool call(void *unused) {
    (void)unused;
    PGresult *result;
    if (ON_THREADS)
        result = query_blocking();
    else
        expect(tine_postgres_query(pool, STATEMENT, 1, values, &result, tine_in(30 * TINE_SEC)) ==
               0);
    bool is_right = PQntuples(result) == 1 && strcmp(PQgetvalue(result, 0, 0), "42") == 0;
    PQclear(result);
    return is_right;
}

static void close_pool(void) {
    tine_postgres_free(pool);
    for (int i = 0; i < CONNECTIONS; i++) PQfinish(idle[i]);
}

const struct client postgres_client = {.open = open_pool, .call = call, .close = close_pool};
