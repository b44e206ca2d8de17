#include "support/descriptors.h"
#include "support/system.h"

static struct pair shared;

static int wait_in_some_way(void *way) {
    char byte = 'u';
    tine_case cases[] = {{{0}, 0}, tine_case_fd(shared.out, POLLIN)};
    switch ((intptr_t)way % 4) {
    case 0:
        CHECK_EQUAL(tine_read(shared.out, &byte, 1, TINE_FOREVER), -EBADF);
        break;
    case 1:
        CHECK_EQUAL(tine_write(shared.out, &byte, 1, TINE_FOREVER), -EBADF);
        break;
    case 2:
        CHECK_EQUAL(tine_fd_wait(shared.out, POLLIN, TINE_FOREVER), -EBADF);
        break;
    default:
        CHECK_EQUAL(tine_select(cases, 2, TINE_FOREVER), 1);
        CHECK_EQUAL(cases[1].result, -EBADF);
    }
    CHECK_EQUAL(byte, 'u');
    return 0;
}

static void *wait_in_thread(void *way) { return wait_in_some_way(way), NULL; }

TEST(close_ends_every_wait_and_none_reaches_the_next_file_of_that_number) {
    for (int round = 0; round < 20; round++) {
        shared = open_pair(UNIX_PAIR);
        struct pair next = open_pair(UNIX_PAIR);
        SEND(next.in, "for the new owner");
        fill(shared.out);
        TINE_SCOPE(scope, .migrate = round % 2);
        for (int i = 0; i < 16; i++) SPAWN(scope, wait_in_some_way, as_pointer(i));
        pthread_t thread = start_thread(wait_in_thread, as_pointer(round), 0);
        await_fd_waiters(shared.out, 17);
        CLOSE(shared.out);
        reuse_number(next.out, shared.out);
        FINISH(scope);
        pthread_join(thread, NULL);
        expect_text(shared.out, "for the new owner");
        close_pair(shared);
        close_pair(next);
    }
}

static int read_once(void *result) {
    *(ssize_t *)result = tine_read(shared.out, &(char){0}, 1, TINE_FOREVER);
    return 0;
}

/* On one worker, so that the reader is ready and cannot run. */
static int close_under_woken_reader(void *unused) {
    (void)unused;
    shared = open_pair(UNIX_PAIR);
    struct pair next = open_pair(UNIX_PAIR);
    ssize_t results[2];
    TINE_SCOPE(scope);
    for (int i = 0; i < 2; i++) SPAWN(scope, read_once, &results[i]);
    await_fd_waiters(shared.out, 2);
    SEND(next.in, "new");
    CHECK_EQUAL(write(shared.in, "xy", 2), 2);
    CLOSE(shared.out);
    reuse_number(next.out, shared.out);
    FINISH(scope);
    CHECK(results[0] == -EBADF && results[1] == -EBADF);
    expect_text(shared.out, "new");
    return 0;
}

static int in_own_coroutine(void *unused) {
    TINE_SCOPE(scope);
    SPAWN(scope, close_under_woken_reader, unused);
    return tine_scope_wait(scope, TINE_FOREVER);
}

TEST_ONCE(event_for_the_old_file_is_not_read_from_the_new) {
    tine_pool *pool = new_pool((tine_pool_options){.workers = 1});
    CHECK_EQUAL(tine_pool_run(pool, in_own_coroutine, NULL), 0);
    tine_pool_free(pool);
}

/* The old file stays in the poller for as long as anybody holds it. */
static void outlive_a_duplicate(void) {
    struct pair old = open_pair(UNIX_PAIR), next = open_pair(UNIX_PAIR);
    CHECK_EQUAL(tine_read(old.out, &(char){0}, 1, tine_in(TINE_MS)), -ETIMEDOUT);
    int duplicate = dup(old.out);
    CLOSE(old.out);
    reuse_number(next.out, old.out);
    SEND(old.in, "stale");
    CHECK_EQUAL(tine_fd_wait(old.out, POLLIN, tine_in(2 * TINE_MS)), -ETIMEDOUT);
    CHECK_EQUAL(tine_read(old.out, &(char){0}, 1, tine_in(2 * TINE_MS)), -ETIMEDOUT);
    SEND(next.in, "fresh");
    expect_text(old.out, "fresh");
    close(duplicate);
    close_pair(old);
    close_pair(next);
}

TEST(stale_event_is_not_taken_for_readiness) { in_every_context(outlive_a_duplicate); }

static int echo_one(void *fd) {
    char byte;
    CHECK_EQUAL(tine_read((int)(intptr_t)fd, &byte, 1, TINE_FOREVER), 1);
    CHECK_EQUAL(tine_write((int)(intptr_t)fd, &byte, 1, TINE_FOREVER), 1);
    return tine_close((int)(intptr_t)fd);
}

static int churn(void *seed) {
    for (int round = 0; round < ROUNDS(1500); round++) {
        /* Few of TCP, since each keeps a port for a minute. */
        struct pair pair = open_pair(round % 128 ? UNIX_PAIR : TCP_PAIR);
        char text[] = {(char)('a' + ((intptr_t)seed + round) % 26), '\0'};
        TINE_SCOPE(scope);
        SPAWN(scope, echo_one, as_pointer(pair.out));
        if (round % 2) tine_yield();
        SEND(pair.in, text);
        expect_text(pair.in, text);
        CHECK_EQUAL(tine_read(pair.in, text, 1, TINE_FOREVER), 0);
        CLOSE(pair.in);
        FINISH(scope);
    }
    return 0;
}

TEST(numbers_are_reused_while_others_are_still_closing_them) {
    TINE_SCOPE(scope);
    for (int i = 0; i < 6; i++) SPAWN(scope, churn, as_pointer(i));
    churn(NULL);
    FINISH(scope);
}

static int read_until_closed(void *unused) {
    static char bytes[1 << 24];
    size_t moved;
    CHECK_EQUAL(tine_read_all(shared.out, bytes, sizeof bytes, &moved, TINE_FOREVER), -EBADF);
    CHECK(!memchr(bytes, '!', moved));
    return unused != NULL;
}

TEST(close_races_with_a_transfer_in_progress) {
    struct pair next = open_pair(PIPE_PAIR);
    SEND(next.in, "!");
    uint64_t seed = 1;
    for (int round = 0; round < ROUNDS(300); round++) {
        shared = open_pair(UNIX_PAIR);
        TINE_SCOPE(scope);
        SPAWN(scope, read_until_closed, NULL);
        await_fd_waiters(shared.out, 1);
        for (uint64_t i = random_below(&seed, 30); i > 0; i--) SEND(shared.in, "0123456789");
        CLOSE(shared.out);
        int reused = dup(next.out);
        FINISH(scope);
        CLOSE(reused);
        CLOSE(shared.in);
    }
    expect_text(next.out, "!");
}

static int close_lingering(void *is_done) {
    CLOSE(shared.in);
    *(atomic_bool *)is_done = true;
    return 0;
}

static int drain(void *is_done) {
    static char bytes[1 << 16];
    SLEEP_UNTIL(threads_named("tine:wait").count > 0);
    CHECK(!*(atomic_bool *)is_done);
    while (tine_read(shared.out, bytes, sizeof bytes, TINE_FOREVER) > 0) continue;
    return 0;
}

TEST(close_that_lingers_does_not_hold_the_worker) {
    shared = open_pair(TCP_PAIR);
    fill(shared.in);
    setsockopt(shared.in, SOL_SOCKET, SO_LINGER, &(struct linger){1, 1000}, sizeof(struct linger));
    atomic_bool is_done = false;
    TINE_SCOPE(scope);
    SPAWN(scope, close_lingering, &is_done);
    SPAWN(scope, drain, &is_done);
    FINISH(scope);
}

static atomic_bool is_aside, is_queued;

static int close_once_queued(void *unused) {
    is_aside = true;
    WAIT_UNTIL(is_queued);
    return tine_close(shared.out) + (unused != NULL);
}

static int close_aside(void *unused) { return tine_blocking(close_once_queued, unused); }

static int queue_a_read(void *unused) {
    ssize_t result = 0;
    shared.out = open("/proc/self/exe", O_RDONLY);
    TINE_SCOPE(scope);
    SPAWN(scope, close_aside, unused);
    SLEEP_UNTIL(is_aside);
    SPAWN(scope, read_once, &result);
    tine_sleep(5 * TINE_MS);
    is_queued = true;
    FINISH(scope);
    CHECK_EQUAL(result, -EBADF);
    return 0;
}

TEST_ONCE(close_does_not_wait_for_a_transfer_that_is_only_queued) {
    tine_pool *pool = new_pool((tine_pool_options){.workers = 1, .spare_threads = 1});
    tine_pool_run(pool, queue_a_read, NULL);
    tine_pool_free(pool);
}
