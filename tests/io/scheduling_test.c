/* Descriptors beside computation, idleness, shortage and fork(). */
#include <sys/wait.h>

#include "support/descriptors.h"
#include "support/system.h"

static struct pair shared;
static atomic_bool is_served;

static int serve(void *unused) {
    expect_text(shared.out, "ping");
    is_served = true;
    return unused != NULL;
}

static int compute_until_served(void *way) {
    while (!is_served)
        if (way)
            fib(25);
        else
            tine_yield();
    return 0;
}

TEST(socket_is_served_while_every_worker_computes) {
    for (int round = 0; round < 4; round++) {
        shared = open_pair(TCP_PAIR);
        is_served = false;
        TINE_SCOPE(scope, .migrate = round / 2);
        SPAWN(scope, serve, NULL);
        await_fd_waiters(shared.out, 1);
        for (unsigned i = 0; i < 2 * tine_workers(); i++)
            SPAWN(scope, compute_until_served, as_pointer(round % 2));
        tine_sleep(5 * TINE_MS);
        SEND(shared.in, "ping");
        FINISH(scope);
        close_pair(shared);
    }
}

enum { BYSTANDERS = 8 };

static struct bystander {
    struct pair pair;
    atomic_int thread;
    atomic_bool is_served;
} bystanders[BYSTANDERS];

static int stand_by(void *raw) {
    struct bystander *self = raw;
    self->thread = thread_id();
    expect_text(self->pair.out, "x");
    CHECK_EQUAL(tine_sleep(TINE_MS), 0);
    self->is_served = true;
    return 0;
}

static int served_elsewhere[2]; /* without and with migration */

/* It never calls tine, so it ends only if the others are served elsewhere. */
static int wake_and_hog(void *migrates) {
    tine_sleep(TINE_MS);
    for (int i = 0; i < BYSTANDERS; i++) CHECK_EQUAL(write(bystanders[i].pair.in, "x", 1), 1);
    for (int i = 0; i < BYSTANDERS; i++) {
        if (!migrates && bystanders[i].thread == thread_id()) continue;
        WAIT_UNTIL(bystanders[i].is_served);
        served_elsewhere[migrates != NULL]++;
    }
    return 0;
}

static int hog_one_worker(void *migrates) {
    TINE_SCOPE(scope, .migrate = migrates);
    for (int i = 0; i < BYSTANDERS; i++) {
        bystanders[i] = (struct bystander){.pair = open_pair(UNIX_PAIR)};
        SPAWN(scope, stand_by, &bystanders[i]);
        await_fd_waiters(bystanders[i].pair.out, 1);
    }
    SPAWN(scope, wake_and_hog, migrates);
    FINISH(scope);
    for (int i = 0; i < BYSTANDERS; i++) close_pair(bystanders[i].pair);
    return 0;
}

/* A worker that the kernel keeps waiting is given no coroutines, so a round may show nothing. */
TEST_ONCE(long_computation_holds_up_no_socket_of_another_worker_and_no_migrant) {
    tine_pool *pool = new_pool((tine_pool_options){.workers = 2});
    for (int migrates = 0; migrates < 2; migrates++)
        while (served_elsewhere[migrates] < 3 * BYSTANDERS)
            tine_pool_run(pool, hog_one_worker, as_pointer(migrates));
    CHECK_EQUAL(tine_pool_free(pool), 0);
}

static int read_for_ever(void *fd) {
    return (int)tine_read((int)(intptr_t)fd, &(char){0}, 1, TINE_FOREVER);
}

static void wait_until_nothing_stirs(void) {
    for (long before = -1, now; (now = threads_named("tine").context_switches -
                                       threads_named("tine_").context_switches) != before;
         before = now)
        usleep(150000);
}

TEST(idle_connections_and_unread_data_wake_nobody) {
    TINE_SCOPE(scope);
    for (int i = 0; i < 50; i++) {
        shared = open_pair(TCP_PAIR);
        SPAWN(scope, read_for_ever, as_pointer(shared.out));
        await_fd_waiters(shared.out, 1);
    }
    SEND(shared.in, "more than it reads");
    wait_until_nothing_stirs();
    wait_until_idle();
    tine_scope_cancel(scope);
    FINISH(scope);
}

static void *use_a_pair(void *unused) {
    struct pair pair = open_pair(UNIX_PAIR);
    CHECK_EQUAL(tine_read(pair.out, &(char){0}, 1, tine_in(100 * TINE_US)), -ETIMEDOUT);
    close_pair(pair);
    return unused;
}

static int block_briefly(void *unused) { return use_a_pair(unused) != NULL; }

static int wait_everywhere(void *unused) {
    TINE_SCOPE(scope);
    SPAWN(scope, serve, NULL);
    for (int i = 0; i < 8; i++) SPAWN(scope, block_briefly, unused);
    await_fd_waiters(shared.out, 1);
    SEND(shared.in, "ping");
    return tine_blocking(block_briefly, NULL);
}

TEST_ONCE(pools_and_threads_leave_no_descriptor_and_a_socket_outlives_them) {
    shared = open_pair(UNIX_PAIR);
    unsigned descriptors = count_entries("/proc/self/fd");
    for (int round = 0; round < ROUNDS(200); round++) {
        tine_pool *pool = new_pool((tine_pool_options){.workers = 3, .name = "brief"});
        CHECK_EQUAL(tine_pool_run(pool, wait_everywhere, NULL), 0);
        CHECK_EQUAL(tine_pool_free(pool), 0);
        pthread_join(start_thread(use_a_pair, NULL, 0), NULL);
    }
    CHECK_EQUAL(count_entries("/proc/self/fd"), descriptors);
    WAIT_UNTIL(threads_named("brief").count == 0);
}

static int watch_and_serve(void *unused) {
    CHECK_EQUAL(tine_fd_wait(shared.in, POLLIN, TINE_FOREVER), POLLIN);
    return unused != NULL;
}

static void wait_both_ways(void) {
    TINE_SCOPE(scope);
    SPAWN(scope, serve, NULL);
    SPAWN(scope, watch_and_serve, NULL);
    await_fd_waiters(shared.out, 1);
    await_fd_waiters(shared.in, 1);
    SEND(shared.in, "ping");
    SEND(shared.out, "pong");
    FINISH(scope);
    expect_text(shared.in, "pong");
}

TEST(waits_work_when_no_descriptor_is_left_for_a_poller) {
    shared = open_pair(UNIX_PAIR);
    exercise(NULL);
    exhaust_descriptors(true);
    wait_both_ways();
    CHECK_EQUAL(tine_read(shared.out, &(char){0}, 1, tine_in(3 * TINE_MS)), -ETIMEDOUT);
    exhaust_descriptors(false);
    wait_both_ways();
}

static void use_inherited_and_new(void) {
    CHECK_EQUAL(tine_read(shared.out, &(char){0}, 1, tine_in(TINE_MS)), -ETIMEDOUT);
    close_pair(shared);
    shared = open_pair(TCP_PAIR);
    wait_both_ways();
}

TEST(child_of_fork_gets_its_own_pollers) {
    shared = open_pair(TCP_PAIR);
    use_a_pair(NULL);
    TINE_SCOPE(scope);
    SPAWN(scope, serve, NULL);
    await_fd_waiters(shared.out, 1);
    wait_until_idle();
    CHECK_EQUAL(run_in_child(use_inherited_and_new).status, 0);
    SEND(shared.in, "ping");
    FINISH(scope);
    use_a_pair(NULL);
}

static void *read_then_notice_cancellation(void *unused) {
    serve(unused);
    pthread_testcancel();
    return NULL;
}

TEST_ONCE(pthread_cancel_waits_until_the_call_is_over) {
    shared = open_pair(UNIX_PAIR);
    pthread_t thread = start_thread(read_then_notice_cancellation, NULL, 0);
    await_fd_waiters(shared.out, 1);
    pthread_cancel(thread);
    SEND(shared.in, "ping");
    void *result;
    pthread_join(thread, &result);
    CHECK(is_served && result == PTHREAD_CANCELED);
    close_pair(shared);
}

static int accepts_shortage(void *unused) {
    int listener = tine_listen("localhost", 0, NULL, TINE_FOREVER);
    if (listener < 0) return CHECK(listener == -ENOMEM || listener == -EAGAIN), 0;
    struct pair pair = {.in = tine_connect(NULL, tine_local_port(listener), NULL, TINE_FOREVER)};
    if (pair.in >= 0) pair.out = tine_accept(listener, NULL, TINE_FOREVER);
    CHECK(pair.in >= 0 && pair.out >= 0);
    tine_reader *reader = tine_reader_new(pair.out, 0);
    const char *line;
    ssize_t result = reader ? tine_reader_line(reader, &line, tine_in(TINE_MS)) : -ENOMEM;
    CHECK(result == -ENOMEM || result == -ETIMEDOUT);
    SEND(pair.in, "whole\n");
    if (reader)
        CHECK((result = tine_reader_line(reader, &line, TINE_FOREVER)) == 5 || result == -ENOMEM);
    tine_reader_free(reader);
    close_pair(pair);
    CLOSE(listener);
    return unused != NULL;
}

static int run_short(void *k) {
    fake.failures = 0;
    fake.fail_at = (intptr_t)k;
    accepts_shortage(NULL);
    fake.fail_at = 0;
    return 0;
}

static void *run_short_in_new_pool(void *k) {
    tine_pool *pool = new_pool((tine_pool_options){.workers = 1});
    tine_pool_run(pool, run_short, k);
    CHECK_EQUAL(tine_pool_free(pool), 0);
    return NULL;
}

static int find_loopback(const char *host, struct addrinfo **out) {
    *out = addresses_of((const char *[]){"127.0.0.1", NULL});
    return !host;
}

TEST_ONCE(kth_allocation_of_a_connection_fails_cleanly) {
    close_pair(open_pair(UNIX_PAIR));
    fake.look_up = find_loopback;
    unsigned descriptors = count_entries("/proc/self/fd");
    intptr_t k = 0;
    do pthread_join(start_thread(run_short_in_new_pool, as_pointer(++k), 0), NULL);
    while (fake.failures);
    CHECK(k > 5);
    CHECK_EQUAL(count_entries("/proc/self/fd"), descriptors);
}
