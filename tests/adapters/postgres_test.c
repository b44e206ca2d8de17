#include <fcntl.h>
#include <openssl/ssl.h>
#include <signal.h>
#include <tine/adapters/postgres.h>

#include "support/servers.h"

#define SLEEP "SELECT pg_sleep(1000)"

static tine_postgres *pool, *observer;

static void open_pools_with(tine_postgres_options options) {
    OK(tine_postgres_new(server_setting("POSTGRES_URL"), &options, &pool));
    OK(tine_postgres_new(server_setting("POSTGRES_URL"), NULL, &observer));
}

/* So patient that a slow machine does not make it close a connection. */
static void open_pools(unsigned connections) {
    open_pools_with((tine_postgres_options){connections, .patience = TINE_FOREVER});
}

static void close_pools(void) {
    tine_postgres_free(pool);
    tine_postgres_free(observer);
}

static long take_number(PGresult *result) {
    CHECK_EQUAL(PQntuples(result), 1);
    long number = strtol(PQgetvalue(result, 0, 0), NULL, 10);
    PQclear(result);
    return number;
}

static long ask(tine_postgres *asked, const char *sql) {
    PGresult *result;
    OK(tine_postgres_query(asked, sql, 0, NULL, &result, ALWAYS));
    return take_number(result);
}

static int run(const char *sql, tine_time deadline) {
    return tine_postgres_query(pool, sql, 0, NULL, NULL, deadline);
}

static int run_on(PGconn *connection, const char *sql) {
    return tine_postgres_query_on(connection, sql, 0, NULL, NULL, ALWAYS);
}

static PGconn *acquire(void) {
    PGconn *connection;
    OK(tine_postgres_acquire(pool, &connection, ALWAYS));
    return connection;
}

static long session(void) { return ask(pool, "SELECT pg_backend_pid()"); }

static void await_sleepers(long count) {
    SLEEP_UNTIL(ask(observer, "SELECT count(*) FROM pg_stat_activity WHERE state = 'active' AND "
                              "query = '" SLEEP "'") == count);
}

static int sleep_and_expect(void *error) {
    CHECK_EQUAL(run(SLEEP, ALWAYS), (intptr_t)error);
    return 0;
}

static void check_echo(const char *value, tine_time deadline) {
    PGresult *result;
    int error = tine_postgres_query(pool, "SELECT $1::text", 1, &value, &result, deadline);
    if (error == -ETIMEDOUT && deadline != ALWAYS && !result) return;
    OK(error);
    CHECK(value ? strcmp(PQgetvalue(result, 0, 0), value) == 0 : PQgetisnull(result, 0, 0));
    PQclear(result);
}

static void echo_awkward_values(void) {
    check_echo("'; DROP TABLE users; -- $1 \\ é", ALWAYS);
    check_echo("", ALWAYS);
    check_echo(NULL, ALWAYS);
}

TEST(parameters_stay_data_in_every_context) {
    open_pools(2);
    in_every_context(echo_awkward_values);
    close_pools();
}

TEST_ONCE(parameters_and_results_may_exceed_the_sockets_buffers) {
    static char large[12 << 20];
    memset(large, 'x', sizeof large - 1);
    open_pools(1);
    check_echo(large, ALWAYS);
    PGresult *result;
    OK(tine_postgres_query(pool, "SELECT generate_series(1, 100000)", 0, NULL, &result, ALWAYS));
    CHECK_EQUAL(PQntuples(result), 100000);
    PQclear(result);
    close_pools();
}

TEST_ONCE(sql_error_is_eio_with_its_result_and_keeps_the_connection) {
    open_pools(1);
    long before = session();
    PGresult *result;
    CHECK_EQUAL(tine_postgres_query(pool, "SELECT 1 / 0", 0, NULL, &result, ALWAYS), -EIO);
    CHECK(strcmp(PQresultErrorField(result, PG_DIAG_SQLSTATE), "22012") == 0);
    PQclear(result);
    CHECK_EQUAL(run("SELECT 1; SELECT 2", ALWAYS), -EIO);
    CHECK_EQUAL(session(), before);
    close_pools();
}

static atomic_long sessions[4];

static int note_session(void *unused) {
    long mine = session();
    for (size_t i = 0;; i++) {
        CHECK(i < COUNT_OF(sessions));
        long seen = 0;
        if (atomic_compare_exchange_strong(&sessions[i], &seen, mine) || seen == mine) break;
    }
    return unused != NULL;
}

TEST(many_callers_share_no_more_connections_than_the_bound) {
    open_pools(COUNT_OF(sessions));
    TINE_SCOPE(scope);
    for (int i = 0; i < CROWD(1000) / 2; i++) SPAWN(scope, note_session, NULL);
    FINISH(scope);
    close_pools();
}

static int run_trivial(tine_time deadline) { return run("SELECT 1", deadline); }

TEST_ONCE(caller_waits_while_every_connection_is_lent) {
    open_pools(1);
    PGconn *connection = acquire();
    check_waits(run_trivial);
    tine_postgres_release(connection);
    close_pools();
}

TEST(transaction_is_rolled_back_unless_it_was_committed) {
    open_pools(1);
    OK(run("CREATE TEMPORARY TABLE items (n int)", ALWAYS));
    const char *endings[] = {"COMMIT", "SELECT 1", "SELECT 1 / 0"};
    for (int i = 0; i < 3; i++) {
        PGconn *connection = acquire();
        OK(run_on(connection, "BEGIN"));
        OK(run_on(connection, "INSERT INTO items VALUES (1)"));
        CHECK_EQUAL(run_on(connection, endings[i]), i == 2 ? -EIO : 0);
        tine_postgres_release(connection);
        CHECK_EQUAL(ask(pool, "SELECT count(*) FROM items"), 1);
    }
    CHECK_EQUAL(run("INSERT INTO items VALUES (1)", TINE_NO_WAIT), -ETIMEDOUT);
    CHECK_EQUAL(ask(pool, "SELECT count(*) FROM items"), 1);
    close_pools();
}

TEST_ONCE(await_completes_prepared_binary_and_single_row_statements) {
    open_pools(1);
    PGconn *connection = acquire();
    PGresult *result;
    CHECK(PQsendPrepare(connection, "next", "SELECT $1::int2 + 1::int2", 1, NULL));
    CHECK_EQUAL(run_on(connection, "SELECT 1"), -EBUSY);
    OK(tine_postgres_await(connection, NULL, ALWAYS));
    CHECK(PQsendQueryPrepared(connection, "next", 1, (const char *[]){"\0\6"}, (int[]){2},
                              (int[]){1}, 1));
    OK(tine_postgres_await(connection, &result, ALWAYS));
    CHECK(memcmp(PQgetvalue(result, 0, 0), "\0\7", 2) == 0);
    PQclear(result);
    CHECK(PQsendQuery(connection, "VALUES (1), (2)") && PQsetSingleRowMode(connection));
    for (int row = 1; row <= 2; row++) {
        OK(tine_postgres_await(connection, &result, ALWAYS));
        CHECK_EQUAL(take_number(result), row);
    }
    OK(tine_postgres_await(connection, NULL, ALWAYS));
    CHECK_EQUAL(PQtransactionStatus(connection), PQTRANS_IDLE);
    tine_postgres_release(connection);
    close_pools();
}

TEST_ONCE(connection_left_in_a_copy_or_a_pipeline_is_not_lent_again) {
    open_pools(1);
    PGconn *connection = acquire();
    OK(run_on(connection, "CREATE TEMPORARY TABLE items (n int)"));
    OK(run_on(connection, "COPY items FROM STDIN"));
    CHECK(PQputCopyData(connection, "1\n", 2) == 1 && PQputCopyEnd(connection, NULL) == 1);
    OK(tine_postgres_await(connection, NULL, ALWAYS));
    OK(run_on(connection, "COPY items FROM STDIN"));
    tine_postgres_release(connection);
    CHECK_EQUAL(run("COPY (SELECT 1) TO STDOUT", ALWAYS), -ENOTSUP);
    connection = acquire();
    CHECK(PQenterPipelineMode(connection));
    tine_postgres_release(connection);
    echo_awkward_values();
    close_pools();
}

TEST(cancellation_and_deadline_end_the_statement_on_the_server) {
    open_pools(1);
    long before = session();
    TINE_SCOPE(scope);
    SPAWN(scope, sleep_and_expect, as_pointer(-ECANCELED));
    await_sleepers(1);
    tine_scope_cancel(scope);
    FINISH(scope);
    await_sleepers(0);
    CHECK_EQUAL(session(), before);

    PGconn *connection = acquire();
    OK(run_on(connection, "BEGIN"));
    CHECK(PQsendQuery(connection, SLEEP));
    await_sleepers(1);
    CHECK_EQUAL(tine_postgres_await(connection, NULL, tine_in(TINE_MS)), -ETIMEDOUT);
    await_sleepers(0);
    CHECK_EQUAL(run_on(connection, "COMMIT"), -ECONNABORTED);
    tine_postgres_release(connection);
    CHECK_EQUAL(session(), before);
    close_pools();
}

TEST_ONCE(cancel_request_is_repeated_until_it_takes_effect) {
    open_pools(1);
    PGconn *connection = acquire();
    CHECK(PQsendQuery(connection, "DO $$ BEGIN PERFORM pg_sleep(1000); EXCEPTION WHEN "
                                  "query_canceled THEN PERFORM pg_sleep(1000); END $$"));
    tine_postgres_release(connection);
    OK(run_trivial(ALWAYS));
    close_pools();
}

static int give_up_and_go_on(void *seed) {
    uint64_t state = (uintptr_t)seed;
    for (int i = 0; i < 25; i++) {
        check_echo("hasty", tine_in((tine_time)random_below(&state, 200 * TINE_US)));
        OK(run("SELECT pg_sleep(0.001)", ALWAYS));
        check_echo("patient", ALWAYS);
    }
    return 0;
}

TEST(abandoned_call_never_disturbs_a_later_one) {
    open_pools(4);
    TINE_SCOPE(scope, .migrate = true);
    for (int i = 0; i < 4; i++) SPAWN(scope, give_up_and_go_on, as_pointer(i));
    FINISH(scope);
    close_pools();
}

TEST(killed_server_fails_calls_in_flight_and_service_resumes) {
    open_pools(3);
    PGconn *connection = acquire();
    TINE_SCOPE(scope);
    for (int i = 0; i < 2; i++) SPAWN(scope, sleep_and_expect, as_pointer(-ECONNRESET));
    await_sleepers(2);
    control_server("kill", "postgres");
    FINISH(scope);
    CHECK_EQUAL(run_trivial(ALWAYS), -ECONNREFUSED);
    CHECK_EQUAL(run_on(connection, "SELECT 1"), -ECONNRESET);
    tine_postgres_release(connection);
    control_server("start", "postgres");
    OK(run_trivial(ALWAYS));
    CHECK_EQUAL(ask(observer, "SELECT 7"), 7); /* whose connection died while idle */
    close_pools();
}

TEST_ONCE(session_ended_by_the_server_is_econnreset_with_its_reason) {
    open_pools(1);
    PGresult *result;
    CHECK_EQUAL(tine_postgres_query(pool, "SELECT pg_terminate_backend(pg_backend_pid())", 0, NULL,
                                    &result, ALWAYS),
                -ECONNRESET);
    CHECK(strcmp(PQresultErrorField(result, PG_DIAG_SQLSTATE), "57P01") == 0);
    PQclear(result);
    OK(run_trivial(ALWAYS));
    close_pools();
}

static void time_out(void) { CHECK_EQUAL(run_trivial(tine_in(10 * TINE_MS)), -ETIMEDOUT); }

TEST(paused_server_holds_no_caller_and_service_resumes) {
    open_pools(2);
    OK(run_trivial(ALWAYS));
    control_server("pause", "postgres");
    for (int i = 0; i < 3; i++) in_coroutine(time_out); /* querying, connecting and queueing */
    control_server("resume", "postgres");
    echo_awkward_values();
    close_pools();
}

TEST_ONCE(free_outwaits_a_paused_server_for_no_longer_than_its_patience) {
    open_pools_with((tine_postgres_options){.patience = 10 * TINE_MS});
    OK(run_trivial(ALWAYS));
    control_server("pause", "postgres");
    time_out();
    close_pools();
    control_server("resume", "postgres");
}

TEST_ONCE(wrong_password_is_explained_and_not_quoted) {
    char url[256], reason[256];
    snprintf(url, sizeof url, "%s?password=sesame", server_setting("POSTGRES_URL"));
    OK(tine_postgres_new(url, NULL, &pool));
    CHECK(!*tine_postgres_connect_error(pool, reason, sizeof reason));
    CHECK_EQUAL(run_trivial(ALWAYS), -ECONNREFUSED);
    tine_postgres_connect_error(pool, reason, sizeof reason);
    CHECK(strstr(reason, "password authentication failed") && !strstr(reason, "sesame"));
    close_pools();
}

static void release_twice(void) {
    open_pools(1);
    PGconn *connection = acquire();
    tine_postgres_release(connection);
    tine_postgres_release(connection);
}

static void free_while_lent(void) {
    open_pools(1);
    acquire();
    close_pools();
}

TEST_ONCE(misuse_is_reported) {
    check_aborts(release_twice, "not lent");
    check_aborts(free_while_lent, "still lent");
    const char *url = server_setting("POSTGRES_URL");
    CHECK_EQUAL(tine_postgres_new(NULL, NULL, &pool), -EINVAL);
    CHECK_EQUAL(tine_postgres_new(url, NULL, NULL), -EINVAL);
    CHECK_EQUAL(tine_postgres_new("no such = 'keyword", NULL, &pool), -EINVAL);
    CHECK_EQUAL(tine_postgres_new(url, &(tine_postgres_options){.patience = -1}, &pool), -EINVAL);
    CHECK_EQUAL(tine_postgres_new(url, &(tine_postgres_options){.reserved = {1}}, &pool), -EINVAL);
    CHECK_EQUAL(run_trivial(ALWAYS), -EINVAL);
    open_pools(1);
    CHECK_EQUAL(run(NULL, ALWAYS), -EINVAL);
    CHECK_EQUAL(tine_postgres_query(pool, "SELECT $1", 1, NULL, NULL, ALWAYS), -EINVAL);
    CHECK_EQUAL(tine_postgres_query(pool, "SELECT $1", -1, &url, NULL, ALWAYS), -EINVAL);
    CHECK_EQUAL(tine_postgres_query(pool, "SELECT $1", 65536, &url, NULL, ALWAYS), -EINVAL);
    CHECK_EQUAL(tine_postgres_acquire(pool, NULL, ALWAYS), -EINVAL);
    CHECK_EQUAL(tine_postgres_await(NULL, NULL, ALWAYS), -EINVAL);
    CHECK_EQUAL(run_on(NULL, "SELECT 1"), -EINVAL);
    tine_postgres_release(NULL);
    close_pools();
}

static void use_pool(void) {
    if (tine_postgres_new(server_setting("POSTGRES_URL"), NULL, &pool) != 0) return;
    int error = run("BEGIN", ALWAYS);
    CHECK(!error || error == -ENOMEM || error == -EAGAIN);
    tine_postgres_free(pool);
}

TEST_ONCE(lack_of_memory_loses_no_connection) { with_each_allocation_failing(use_pool); }

TEST_ONCE(notifications_reach_no_later_borrower) {
    open_pools(1);
    OK(run("LISTEN news", ALWAYS));
    OK(run("NOTIFY news", ALWAYS));
    PGconn *connection = acquire();
    CHECK(!PQnotifies(connection));
    tine_postgres_release(connection);
    close_pools();
}

/* Ends TLS for one connection, as a pooler does, and writes records as large as they can be. */
static void *proxy(void *listener) {
    static char bytes[1 << 16];
    int port = (int)strtol(strrchr(server_setting("POSTGRES_URL"), ':') + 1, NULL, 10);
    int front = tine_accept(*(int *)listener, NULL, ALWAYS),
        back = tine_connect("127.0.0.1", port, NULL, ALWAYS);
    CHECK(fcntl(front, F_SETFL, 0) == 0 && read(front, bytes, 8) == 8 && write(front, "S", 1) == 1);
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    SSL_CTX_use_certificate_file(context, server_setting("TLS_CERTIFICATE"), SSL_FILETYPE_PEM);
    SSL_CTX_use_PrivateKey_file(context, server_setting("TLS_KEY"), SSL_FILETYPE_PEM);
    SSL *tls = SSL_new(context);
    CHECK(SSL_set_fd(tls, front) == 1 && SSL_accept(tls) == 1);
    for (struct pollfd waits[] = {{front, POLLIN, 0}, {back, POLLIN, 0}}; poll(waits, 2, -1) > 0;) {
        if (waits[1].revents) usleep(20000);
        int size = waits[0].revents ? SSL_read(tls, bytes, sizeof bytes)
                                    : (int)read(back, bytes, sizeof bytes);
        if (size <= 0) break;
        CHECK_EQUAL(waits[0].revents ? write(back, bytes, (size_t)size)
                                     : SSL_write(tls, bytes, size),
                    size);
    }
    SSL_set_quiet_shutdown(tls, true);
    SSL_free(tls);
    SSL_CTX_free(context);
    OK(tine_close(front) + tine_close(back));
    return NULL;
}

TEST_ONCE(reply_that_ends_inside_a_large_tls_record_is_read) {
    CHECK(signal(SIGPIPE, SIG_IGN) != SIG_ERR);
    int listener = tine_listen("127.0.0.1", 0, NULL, ALWAYS);
    pthread_t thread = start_thread(proxy, &listener, 0);
    char url[256];
    sprintf(url, "%s?port=%d&sslmode=require&gssencmode=disable", server_setting("POSTGRES_URL"),
            tine_local_port(listener));
    OK(tine_postgres_new(url, NULL, &pool));
    OK(run("SELECT repeat('x', 6000) FROM generate_series(1, 5)", ALWAYS));
    tine_postgres_free(pool);
    pthread_join(thread, NULL);
    OK(tine_close(listener));
}
