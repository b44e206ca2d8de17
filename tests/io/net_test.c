#include <netinet/in.h>
#include <netinet/tcp.h>

#include "support/descriptors.h"
#include "support/system.h"

static int listener;

static int listen_on(const char *host, tine_socket_options options) {
    int fd = tine_listen(host, 0, &options, TINE_FOREVER);
    CHECK(fd >= 0);
    return fd;
}

static int call(const char *host, tine_time deadline) {
    return tine_connect(host, tine_local_port(listener), NULL, deadline);
}

static const char *unique_name(char name[static 64], const char *prefix) {
    snprintf(name, 64, "%stine-test-%d", prefix, getpid());
    return name;
}

static void converse(const char *host, const char *caller, tine_socket_kind kind,
                     const char *peer_text) {
    tine_socket_options options = {.kind = kind};
    bool is_local = kind == TINE_UNIX || kind == TINE_UNIX_DATAGRAM;
    int server = listen_on(host, options);
    int client =
        tine_connect(caller, is_local ? 0 : tine_local_port(server), &options, TINE_FOREVER);
    CHECK(fcntl(client, F_GETFL) & O_NONBLOCK && fcntl(client, F_GETFD) == FD_CLOEXEC);
    tine_address peer;
    char text[TINE_ADDRESS_TEXT_SIZE];
    SEND(client, "hello");
    if (kind == TINE_TCP || kind == TINE_UNIX) {
        int accepted = tine_accept(server, &peer, TINE_FOREVER);
        CHECK(fcntl(accepted, F_GETFL) & O_NONBLOCK && fcntl(accepted, F_GETFD) == FD_CLOEXEC);
        CHECK_EQUAL(tine_peer_address(accepted, &peer), 0);
        expect_text(accepted, "hello");
        SEND(accepted, "reply");
        CLOSE(accepted);
    } else {
        CHECK_EQUAL(tine_receive_from(server, text, sizeof text, &peer, TINE_FOREVER), 5);
        CHECK_EQUAL(tine_send_to(server, "reply", 5, &peer, TINE_FOREVER), 5);
    }
    expect_text(client, "reply");
    CHECK(strncmp(tine_address_text(&peer, text), peer_text, strlen(peer_text)) == 0);
    if (!is_local) CHECK_EQUAL(strtol(strrchr(text, ':') + 1, NULL, 10), tine_local_port(client));
    CLOSE(client);
    CLOSE(server);
}

static void converse_in_every_way(void) {
    char path[64];
    for (tine_socket_kind kind = TINE_TCP; kind <= TINE_UDP; kind++) {
        converse(NULL, NULL, kind, "127.0.0.1:");
        converse("localhost", "127.0.0.1", kind, "127.0.0.1:");
        if (has_ipv6()) converse("::1", "::1", kind, "[::1]:");
    }
    converse(NULL, "localhost", TINE_TCP, "127.0.0.1:");
    for (tine_socket_kind kind = TINE_UNIX; kind <= TINE_UNIX_DATAGRAM; kind++) {
        converse(unique_name(path, "@"), path, kind, kind == TINE_UNIX ? "" : "@");
        converse(unique_name(path, "/tmp/"), path, kind, "");
        CHECK_EQUAL(unlink(path), 0);
    }
}

TEST(every_kind_of_socket_carries_a_conversation) { in_every_context(converse_in_every_way); }

TEST_ONCE(tcp_sends_at_once_on_both_sides) {
    struct pair pair = open_pair(TCP_PAIR);
    int on[2] = {0};
    getsockopt(pair.in, IPPROTO_TCP, TCP_NODELAY, &on[0], &(socklen_t){sizeof *on});
    getsockopt(pair.out, IPPROTO_TCP, TCP_NODELAY, &on[1], &(socklen_t){sizeof *on});
    CHECK(on[0] && on[1]);
}

TEST_ONCE(datagrams_keep_their_bounds_and_show_what_did_not_fit) {
    tine_socket_options udp = {.kind = TINE_UDP};
    int server = listen_on(NULL, udp), client = listen_on(NULL, udp);
    tine_address to;
    CHECK_EQUAL(tine_resolve(NULL, tine_local_port(server), &udp, &to, 1, TINE_NO_WAIT), 1);
    static char bytes[70000];
    const ssize_t sizes[] = {3, 0, 100, 4};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        CHECK_EQUAL(tine_send_to(client, bytes, (size_t)sizes[i], &to, TINE_FOREVER), sizes[i]);
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        CHECK_EQUAL(tine_receive_from(server, bytes, 10, NULL, TINE_FOREVER), sizes[i]);
    CHECK_EQUAL(tine_send_to(client, bytes, sizeof bytes, &to, TINE_FOREVER), -EMSGSIZE);
}

static int accept_one(tine_time deadline) { return tine_accept(listener, NULL, deadline); }

static void accept_a_call(void) {
    int client = call(NULL, TINE_FOREVER);
    close_pair((struct pair){client, accept_one(TINE_FOREVER)});
}

TEST(accept_waits_also_on_a_blocking_listener) {
    listener = listen_on(NULL, (tine_socket_options){0});
    for (int blocks = 0; blocks < 2; blocks++) {
        if (blocks) fcntl(listener, F_SETFL, 0);
        check_waits(accept_one);
        in_every_context(accept_a_call);
    }
    CHECK(!(fcntl(listener, F_GETFL) & O_NONBLOCK));
}

/* A listener whose queue is full drops what comes, as a dead route does. */
static int black_hole(const char *host, int port) {
    int fd = tine_listen(host, port, &(tine_socket_options){.backlog = 1}, TINE_FOREVER), client;
    while ((client = tine_connect(host, tine_local_port(fd), NULL, tine_in(100 * TINE_MS))) >= 0)
        continue;
    CHECK_EQUAL(client, -ETIMEDOUT);
    return fd;
}

static int call_loopback(tine_time deadline) { return call(NULL, deadline); }

static char local_name[64];

static int call_local(tine_time deadline) {
    return tine_connect(local_name, 0, &(tine_socket_options){.kind = TINE_UNIX}, deadline);
}

static int count_sockets(void) {
    int count = 0;
    for (int fd = 0, type; fd < 1024; fd++)
        count += getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) == 0;
    return count;
}

TEST(connect_waits_and_leaves_no_socket_behind) {
    listener = black_hole(NULL, 0);
    int local = listen_on(unique_name(local_name, "@"),
                          (tine_socket_options){.kind = TINE_UNIX, .backlog = 1});
    while (call_local(TINE_NO_WAIT) >= 0) continue;
    int sockets = count_sockets();
    check_waits(call_loopback);
    check_waits(call_local);
    CHECK_EQUAL(count_sockets(), sockets);
    CLOSE(tine_accept(local, NULL, TINE_FOREVER));
    CLOSE(call_local(TINE_FOREVER));
}

static tine_event name_server_answers;

static int look_up(const char *host, struct addrinfo **out) {
    if (strcmp(host, "slow.test") == 0) tine_event_wait(&name_server_answers, TINE_FOREVER);
    if (strcmp(host, "missing.test") == 0) return EAI_NONAME;
    if (strcmp(host, "unanswered.test") == 0) return EAI_AGAIN;
    *out = addresses_of((const char *[]){"127.0.0.2", "127.0.0.3", "127.0.0.1", NULL});
    return 0;
}

TEST(connect_gets_past_addresses_that_refuse_or_never_answer) {
    fake.look_up = look_up;
    listener = listen_on(NULL, (tine_socket_options){0});
    black_hole("127.0.0.3", tine_local_port(listener));
    int sockets = count_sockets(), client = call("three.test", TINE_FOREVER);
    CHECK_EQUAL(count_sockets(), sockets + 1);
    close_pair((struct pair){client, accept_one(TINE_FOREVER)});
}

static int resolve_slowly(tine_time deadline) {
    return tine_resolve("slow.test", 80, NULL, &(tine_address){.size = 0}, 1, deadline);
}

static int abandon_look_ups(void *unused) {
    check_waits(resolve_slowly);
    tine_event_set(&name_server_answers);
    return unused != NULL;
}

TEST_ONCE(look_up_ends_at_its_deadline_and_leaks_nothing) {
    fake.look_up = look_up;
    tine_pool *pool = new_pool((tine_pool_options){.workers = 2, .spare_threads = 3});
    tine_pool_run(pool, abandon_look_ups, NULL);
    CHECK_EQUAL(tine_pool_free(pool), 0);
}

TEST_ONCE(bad_addresses_get_errors_that_name_the_cause) {
    fake.look_up = look_up;
    char long_name[400] = "";
    memset(long_name, 'a', sizeof long_name - 1);
    tine_socket_options local = {.kind = TINE_UNIX};
    const struct {
        const char *host;
        int port;
        tine_socket_options options;
        int error;
    } cases[] = {
        {"missing.test", 1, {0}, ENXIO},
        {"unanswered.test", 1, {0}, EHOSTUNREACH},
        {long_name, 1, {0}, ENAMETOOLONG},
        {long_name, 0, local, ENAMETOOLONG},
        {"", 1, {0}, EINVAL},
        {NULL, -1, {0}, EINVAL},
        {NULL, 65536, {0}, EINVAL},
        {NULL, 0, local, EINVAL},
        {"/tmp/x", 1, local, EINVAL},
        {"/tine-missing/x", 0, local, ENOENT},
        {NULL, 1, {.kind = (tine_socket_kind)4}, EINVAL},
        {NULL, 1, {.backlog = -1}, EINVAL},
        {NULL, 1, {.reserved[3] = 1}, EINVAL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CHECK_EQUAL(tine_connect(cases[i].host, cases[i].port, &cases[i].options, TINE_FOREVER),
                    -cases[i].error);
        CHECK_EQUAL(tine_listen(cases[i].host, cases[i].port, &cases[i].options, TINE_FOREVER),
                    -cases[i].error);
    }
    listener = listen_on(NULL, (tine_socket_options){.share_port = true});
    int port = tine_local_port(listener);
    CHECK_EQUAL(tine_listen(NULL, port, NULL, TINE_FOREVER), -EADDRINUSE);
    CLOSE(tine_listen(NULL, port, &(tine_socket_options){.share_port = true}, TINE_FOREVER));
    CHECK_EQUAL(tine_connect("127.0.0.2", port, NULL, TINE_FOREVER), -ECONNREFUSED);
}

TEST_ONCE(peers_name_cannot_forge_a_line) {
    tine_address address;
    char text[TINE_ADDRESS_TEXT_SIZE];
    CHECK_EQUAL(tine_resolve("@a\nb\33", 0, &(tine_socket_options){.kind = TINE_UNIX}, &address, 1,
                             TINE_FOREVER),
                1);
    CHECK(strcmp(tine_address_text(&address, text), "@a?b?") == 0);
}

static void answer_with_thread(int fd, void *unused) {
    pid_t id = thread_id();
    CHECK_EQUAL(tine_write_all(fd, &id, sizeof id, NULL, TINE_FOREVER), 0);
    CHECK_EQUAL(tine_read(fd, &unused, 1, TINE_FOREVER), 0);
}

static int serve(void *expected) {
    TINE_SCOPE(connections);
    CHECK_EQUAL(tine_serve(connections, listener, answer_with_thread, NULL, TINE_FOREVER),
                (intptr_t)expected);
    return 0;
}

static pid_t thread_of_server(int client) {
    pid_t id;
    CHECK_EQUAL(tine_read_all(client, &id, sizeof id, NULL, TINE_FOREVER), 0);
    return id;
}

static int connect_many(void *unused) {
    enum { CLIENTS = 200 };
    listener = listen_on(NULL, (tine_socket_options){0});
    TINE_SCOPE(scope);
    SPAWN(scope, serve, as_pointer(-EBADF));
    int clients[CLIENTS];
    pid_t ids[CLIENTS];
    for (int i = 0; i < CLIENTS; i++)
        ids[i] = thread_of_server(clients[i] = call(NULL, TINE_FOREVER));
    CLOSE(listener);
    for (int i = 0; i < CLIENTS; i++) {
        int beside = 0;
        for (int j = 0; j < CLIENTS; j++) beside += ids[j] == ids[i];
        CHECK(beside <= CLIENTS / 4 * 3 / 2);
        CLOSE(clients[i]);
    }
    return unused != NULL;
}

TEST_ONCE(accepted_connections_spread_over_the_workers) {
    tine_pool *pool = new_pool((tine_pool_options){.workers = 4});
    tine_pool_run(pool, connect_many, NULL);
    CHECK_EQUAL(tine_pool_free(pool), 0);
}

TEST(server_out_of_descriptors_backs_off_and_recovers) {
    listener = listen_on(NULL, (tine_socket_options){0});
    int clients[] = {call(NULL, TINE_FOREVER), call(NULL, TINE_FOREVER)};
    TINE_SCOPE(scope);
    exhaust_descriptors(true);
    CHECK_EQUAL(accept_one(tine_in(5 * TINE_MS)), -ETIMEDOUT);
    SPAWN(scope, serve, as_pointer(-EBADF));
    SPAWN(scope, serve, as_pointer(-EBADF));
    await_fd_waiters(listener, 2); /* which a spinning server would never be */
    exhaust_descriptors(false);
    for (int i = 0; i < 2; i++) CHECK(thread_of_server(clients[i]) > 0);
    close_pair((struct pair){clients[0], clients[1]});
    await_fd_waiters(listener, 2);
    CLOSE(listener);
    FINISH(scope);
}

static int serve_until(tine_time deadline) {
    TINE_SCOPE(connections);
    return tine_serve(connections, listener, answer_with_thread, NULL, deadline);
}

TEST(serve_waits) {
    listener = listen_on(NULL, (tine_socket_options){0});
    check_waits(serve_until);
}

static void say_nothing(int fd, void *unused) { (void)fd, (void)unused; }

static int serve_while_short(void *k) {
    listener = listen_on(NULL, (tine_socket_options){0});
    int client = call(NULL, TINE_FOREVER);
    CHECK_EQUAL(tine_fd_wait(listener, POLLIN, TINE_FOREVER), POLLIN);
    TINE_SCOPE(connections);
    fake.failures = 0;
    fake.fail_at = (intptr_t)k;
    int error;
    while ((error = tine_serve(connections, listener, say_nothing, NULL, TINE_NO_WAIT)) == -ENOMEM)
        continue;
    CHECK_EQUAL(error, -ETIMEDOUT);
    CHECK_EQUAL(tine_read(client, &k, 1, TINE_FOREVER), 0);
    CHECK_EQUAL(tine_scope_wait(connections, TINE_FOREVER), 0);
    fake.fail_at = 0;
    close_pair((struct pair){client, listener});
    return 0;
}

TEST_ONCE(connection_that_gets_no_coroutine_is_closed) {
    intptr_t k = 0;
    do {
        tine_pool *pool = new_pool((tine_pool_options){.workers = 1});
        tine_pool_run(pool, serve_while_short, as_pointer(++k));
        tine_pool_free(pool);
    } while (fake.failures);
    CHECK(k > 3);
}

static int cancel_when_accepting(void *scope) {
    await_fd_waiters(listener, 1);
    tine_scope_cancel(scope);
    return 0;
}

static void serve_until_scope_is_cancelled(void) {
    TINE_SCOPE(connections);
    SPAWN(connections, cancel_when_accepting, connections);
    CHECK_EQUAL(tine_serve(connections, listener, say_nothing, NULL, TINE_FOREVER), -ECANCELED);
}

TEST(cancelling_its_scope_stops_a_server_that_is_no_member) {
    listener = listen_on(NULL, (tine_socket_options){0});
    in_every_context(serve_until_scope_is_cancelled);
}

static void close_and_reuse(int fd, void *reused) {
    CLOSE(fd);
    *(int *)reused = fcntl(listener, F_DUPFD, fd);
    CLOSE(listener);
}

TEST(handler_may_close_its_connection) {
    listener = listen_on(NULL, (tine_socket_options){0});
    int client = call(NULL, TINE_FOREVER), reused = -1;
    TINE_SCOPE(connections);
    CHECK_EQUAL(tine_serve(connections, listener, close_and_reuse, &reused, TINE_FOREVER), -EBADF);
    FINISH(connections);
    close_pair((struct pair){client, reused});
}

static int resolve_name(void *unused) {
    return tine_resolve("three.test", 80, NULL, &(tine_address){.size = 0}, 1, TINE_FOREVER) +
           (unused != NULL);
}

static int resolve_aside(void *unused) { return tine_blocking(resolve_name, unused); }

TEST_ONCE(last_spare_thread_can_look_up_a_name) {
    fake.look_up = look_up;
    tine_pool *pool = new_pool((tine_pool_options){.workers = 1, .spare_threads = 1});
    CHECK_EQUAL(tine_pool_run(pool, resolve_aside, NULL), 1);
    tine_pool_free(pool);
}

static int send_until_full(void *fds) {
    struct pair *pair = fds;
    tine_address to;
    tine_resolve(local_name, 0, &(tine_socket_options){.kind = TINE_UNIX_DATAGRAM}, &to, 1,
                 TINE_FOREVER);
    while (tine_send_to(pair->in, "x", 1, &to, TINE_NO_WAIT) == 1) continue;
    CHECK_EQUAL(tine_send_to(pair->in, "x", 1, &to, TINE_FOREVER), 1);
    return 0;
}

TEST_ONCE(datagram_for_a_full_unix_socket_waits_without_spinning) {
    tine_socket_options options = {.kind = TINE_UNIX_DATAGRAM};
    char own_name[64];
    struct pair pair = {listen_on(unique_name(own_name, "@own-"), options),
                        listen_on(unique_name(local_name, "@"), options)};
    TINE_SCOPE(scope);
    SPAWN(scope, send_until_full, &pair);
    await_fd_waiters(pair.in, 1);
    wait_until_idle();
    while (tine_read(pair.out, own_name, 1, TINE_NO_WAIT) == 1) continue;
    FINISH(scope);
}
