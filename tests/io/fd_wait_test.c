#include "support/descriptors.h"

static struct pair shared;

static int wait_to_read(tine_time deadline) { return tine_fd_wait(shared.out, POLLIN, deadline); }

static int select_to_read(tine_time deadline) {
    tine_case cases[] = {tine_case_fd(shared.out, POLLIN), tine_case_fd(shared.out, POLLPRI)};
    return tine_select(cases, 2, deadline);
}

TEST(fd_wait_waits) {
    shared = open_pair(BLOCKING_PIPE_PAIR);
    check_waits(wait_to_read);
    check_waits(select_to_read);
}

static void see_levels(void) {
    struct pair pair = open_pair(UNIX_PAIR);
    CHECK_EQUAL(tine_fd_wait(pair.out, POLLIN | POLLOUT, TINE_NO_WAIT), POLLOUT);
    SEND(pair.in, "x");
    for (int i = 0; i < 3; i++) CHECK_EQUAL(tine_fd_wait(pair.out, POLLIN, TINE_FOREVER), POLLIN);
    CHECK_EQUAL(tine_fd_wait(pair.out, POLLIN | POLLOUT, TINE_FOREVER), POLLIN | POLLOUT);
    CHECK_EQUAL(tine_fd_wait(pair.out, 0, TINE_FOREVER), -EINVAL);
    CHECK_EQUAL(tine_fd_wait(pair.out, POLLIN | 1 << 20, TINE_FOREVER), -EINVAL);
    close_pair(pair);

    pair = open_pair(PIPE_PAIR);
    CLOSE(pair.in);
    CHECK_EQUAL(tine_fd_wait(pair.out, POLLIN, TINE_FOREVER), POLLIN);
    CLOSE(pair.out);
}

TEST(fd_wait_is_level_triggered_and_counts_a_hang_up_as_ready) { in_every_context(see_levels); }

static int write_when_awaited(void *unused) {
    await_fd_waiters(shared.out, 1);
    CHECK_EQUAL(write(shared.in, "x", 1), 1);
    return unused != NULL;
}

static void replace_own_socket(void) {
    shared = open_pair(UNIX_PAIR);
    for (int round = 0; round < 10; round++) {
        TINE_SCOPE(scope);
        SPAWN(scope, write_when_awaited, NULL);
        CHECK_EQUAL(wait_to_read(TINE_FOREVER), POLLIN);
        FINISH(scope);
        struct pair next = open_pair(round % 2 ? UNIX_PAIR : BLOCKING_PIPE_PAIR);
        CHECK(dup2(next.in, shared.in) >= 0 && dup2(next.out, shared.out) >= 0);
        close(next.in);
        close(next.out);
    }
    close(shared.in);
    close(shared.out);
}

TEST(library_may_close_and_replace_its_socket_between_waits) {
    in_every_context(replace_own_socket);
}

static int wait_for_events(void *events) {
    CHECK_EQUAL(tine_fd_wait(shared.out, (int)(intptr_t)events, TINE_FOREVER), (intptr_t)events);
    return 0;
}

TEST(each_watcher_is_told_of_its_own_events) {
    shared = open_pair(UNIX_PAIR);
    size_t size = fill(shared.out);
    TINE_SCOPE(writers);
    TINE_SCOPE(readers);
    for (int i = 0; i < 10; i++) SPAWN(readers, wait_for_events, as_pointer(POLLIN));
    for (int i = 0; i < 10; i++) SPAWN(writers, wait_for_events, as_pointer(POLLOUT));
    await_fd_waiters(shared.out, 20);
    SEND(shared.in, "x");
    FINISH(readers);
    await_fd_waiters(shared.out, 10);
    char *bytes = malloc(size);
    CHECK_EQUAL(tine_read_all(shared.in, bytes, size, NULL, TINE_FOREVER), 0);
    free(bytes);
    FINISH(writers);
}

enum { ITEMS = ROUNDS(5000) };

static int send_items(void *chan) {
    for (int i = 0; i < ITEMS; i++) CHECK_EQUAL(tine_chan_send(chan, &i, TINE_FOREVER), 0);
    return 0;
}

static int write_items(void *unused) {
    for (int i = 0; i < ITEMS; i++) {
        SEND(shared.in, "x");
        if (i % 8 == 0) expect_text(shared.in, "k");
    }
    return unused != NULL;
}

static void select_both(void) {
    shared = open_pair(UNIX_PAIR);
    tine_chan *chan = tine_chan_new(sizeof(int), 0);
    TINE_SCOPE(scope);
    SPAWN(scope, send_items, chan);
    SPAWN(scope, write_items, NULL);
    int item, counts[2] = {0};
    tine_case cases[] = {tine_case_recv(chan, &item), tine_case_fd(shared.out, POLLIN)};
    while (counts[0] + counts[1] < 2 * ITEMS) {
        int chosen = tine_select(cases, 2, TINE_FOREVER);
        CHECK(chosen == 0 ? item == counts[0] : chosen == 1 && cases[1].result == POLLIN);
        if (chosen == 1) CHECK_EQUAL(read(shared.out, &item, 1), 1);
        if (chosen == 1 && counts[1] % 8 == 0) SEND(shared.out, "k");
        counts[chosen]++;
    }
    FINISH(scope);
    tine_chan_free(chan);
    close_pair(shared);
}

TEST(select_takes_from_a_channel_and_a_descriptor) { in_every_context(select_both); }
