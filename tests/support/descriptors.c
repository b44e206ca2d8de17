#include "support/descriptors.h"

#include <netinet/in.h>
#include <pty.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "io/descriptor.h"

static struct pair open_tcp(void) {
    int listener = tine_listen(NULL, 0, NULL, TINE_FOREVER);
    struct pair pair = {.in = tine_connect(NULL, tine_local_port(listener), NULL, TINE_FOREVER)};
    pair.out = tine_accept(listener, NULL, TINE_FOREVER);
    CLOSE(listener);
    return pair;
}

static struct pair open_fifo(void) {
    char path[64];
    snprintf(path, sizeof path, "/tmp/tine-test-fifo-%d", thread_id());
    CHECK_EQUAL(mkfifo(path, 0600), 0);
    struct pair pair = {.out = open(path, O_RDONLY | O_NONBLOCK)};
    pair.in = open(path, O_WRONLY);
    fcntl(pair.out, F_SETFL, 0);
    unlink(path);
    return pair;
}

struct pair open_pair(enum pair_kind kind) {
    int fds[2] = {-1, -1};
    struct termios raw = {.c_cflag = CREAD};
    cfmakeraw(&raw);
    if (kind == UNIX_PAIR || kind == BLOCKING_UNIX_PAIR)
        socketpair(AF_UNIX, SOCK_STREAM | (kind == UNIX_PAIR ? SOCK_NONBLOCK : 0), 0, fds);
    if (kind == PIPE_PAIR || kind == BLOCKING_PIPE_PAIR)
        CHECK_EQUAL(pipe2(fds, kind == PIPE_PAIR ? O_NONBLOCK : 0), 0);
    if (kind == TO_TERMINAL_PAIR) openpty(&fds[1], &fds[0], NULL, &raw, NULL);
    if (kind == FROM_TERMINAL_PAIR) openpty(&fds[0], &fds[1], NULL, &raw, NULL);
    struct pair pair = kind == TCP_PAIR    ? open_tcp()
                       : kind == FIFO_PAIR ? open_fifo()
                                           : (struct pair){fds[1], fds[0]};
    CHECK(pair.in >= 0 && pair.out >= 0);
    return pair;
}

void close_pair(struct pair pair) {
    CLOSE(pair.in);
    CLOSE(pair.out);
}

void expect_text(int fd, const char *text) {
    char got[256] = "";
    CHECK_EQUAL(tine_read_all(fd, got, strlen(text), NULL, TINE_FOREVER), 0);
    CHECK(strcmp(got, text) == 0);
}

size_t fill(int fd) {
    static const char zeros[1 << 16];
    size_t total = 0;
    ssize_t written;
    while ((written = tine_write(fd, zeros, sizeof zeros, TINE_NO_WAIT)) > 0)
        total += (size_t)written;
    CHECK_EQUAL(written, -ETIMEDOUT);
    return total;
}

void await_fd_waiters(int fd, unsigned count) {
    struct descriptor *descriptor;
    CHECK_EQUAL(tine__find_descriptor(fd, &descriptor), 0);
    await_waiters(descriptor, count);
}

/* The C library may have it for a moment: naming a new thread opens a file. */
void reuse_number(int fd, int number) {
    for (int got; (got = fcntl(fd, F_DUPFD, number)) != number;) CHECK_EQUAL(close(got), 0);
}

void exhaust_descriptors(bool exhausts) {
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = exhausts ? 3 : limit.rlim_max;
    CHECK_EQUAL(setrlimit(RLIMIT_NOFILE, &limit), 0);
}

bool has_ipv6(void) {
    struct sockaddr_in6 loopback = {.sin6_family = AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    int fd = socket(AF_INET6, SOCK_STREAM, 0);
    bool works = fd >= 0 && bind(fd, (struct sockaddr *)&loopback, sizeof loopback) == 0;
    if (fd >= 0) close(fd);
    return works;
}
