#include "os/request.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/poller.h"
#include "os/system.h"

/* What a pipe or terminal that polls as writable is sure to take. */
#define SURE_ROOM 256

int tine__classify(int fd) {
    int value;
    socklen_t size = sizeof value;
    ssize_t error = SYSTEM(getsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &value, &size));
    if (!error) return TCP_SOCKET;
    if (error == -EBADF) return -EBADF;
    struct stat status;
    if ((error = SYSTEM(fstat(fd, &status)))) return (int)error;
    if (S_ISSOCK(status.st_mode)) return OTHER_SOCKET;
    bool is_stored = S_ISREG(status.st_mode) || S_ISBLK(status.st_mode) || S_ISDIR(status.st_mode);
    return is_stored ? STORED_FILE : STREAM_FILE;
}

/* accept(2) passes on the errors of connections that failed while they were queued. */
static bool is_connections_own(ssize_t error) {
    static const int errors[] = {ECONNABORTED, ENETDOWN, EPROTO,       ENOPROTOOPT,
                                 EHOSTDOWN,    ENONET,   EHOSTUNREACH, ENETUNREACH};
    for (size_t i = 0; i < sizeof errors / sizeof *errors; i++)
        if (error == -errors[i]) return true;
    return false;
}

/* Returns NEEDS_A_THREAD if the descriptor is ready, else -EAGAIN or another error. */
static ssize_t once_ready(const struct request *request) {
    int events = tine__poll_now(request->fd, request->verb == WRITE ? POLLOUT : POLLIN);
    return events > 0 ? NEEDS_A_THREAD : events ? events : -EAGAIN;
}

static ssize_t accept_one(const struct request *request) {
    return SYSTEM(accept4(request->fd, request->address, request->address_size,
                          SOCK_NONBLOCK | SOCK_CLOEXEC));
}

static ssize_t try_accept(const struct request *request) {
    ssize_t result = SYSTEM(fcntl(request->fd, F_GETFL));
    if (result < 0 || !(result & O_NONBLOCK)) {
        int listens = 0;
        SYSTEM(getsockopt(request->fd, SOL_SOCKET, SO_ACCEPTCONN, &listens,
                          &(socklen_t){sizeof listens}));
        if (listens) return once_ready(request);
    }
    while (is_connections_own(result = accept_one(request))) continue;
    return result;
}

static ssize_t try_socket(const struct request *request, enum file_kind kind) {
    int fd = request->fd, flags = SOCKET_FLAGS;
    struct msghdr message = {
        .msg_name = request->address,
        .msg_namelen = request->address ? *request->address_size : 0,
        .msg_iov = (struct iovec *)request->parts,
        .msg_iovlen = request->count,
    };
    if (request->verb == WRITE) return SYSTEM(sendmsg(fd, &message, flags));
    if (request->address && kind != TCP_SOCKET) flags |= MSG_TRUNC; /* TCP would discard the data */
    ssize_t result = SYSTEM(recvmsg(fd, &message, flags));
    if (result >= 0 && request->address) *request->address_size = message.msg_namelen;
    return result;
}

static ssize_t move_bytes(const struct request *request, int fd, int flags) {
    const struct iovec *parts = request->parts;
    int count = (int)request->count;
    if (request->verb == READ)
        return flags ? SYSTEM(preadv2(fd, parts, count, -1, flags))
                     : SYSTEM(readv(fd, parts, count));
    return flags ? SYSTEM(pwritev2(fd, parts, count, -1, flags)) : SYSTEM(writev(fd, parts, count));
}

/* Only sockets have a flag against SIGPIPE. So it is blocked, and taken if this write raised it. */
static ssize_t move_bytes_quietly(const struct request *request, int fd, int flags) {
    if (request->verb == READ) return move_bytes(request, fd, flags);
    sigset_t only_pipe, before, pending;
    sigemptyset(&only_pipe);
    sigemptyset(&pending);
    sigaddset(&only_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &only_pipe, &before);
    if (sigismember(&before, SIGPIPE)) sigpending(&pending);
    ssize_t result = move_bytes(request, fd, flags);
    if (result == -EPIPE && !sigismember(&pending, SIGPIPE))
        SYSTEM(sigtimedwait(&only_pipe, NULL, &(struct timespec){0}));
    if (!sigismember(&before, SIGPIPE)) pthread_sigmask(SIG_SETMASK, &before, NULL);
    return result;
}

/* Opening a pipe or terminal again gives it flags of our own. That would make a new device of a
 * pseudo-terminal's master, and may of anything else. */
static int open_twin(int fd, int flags) {
    struct stat status;
    if (SYSTEM(fstat(fd, &status)) < 0) return -1;
    unsigned number;
    bool is_terminal = SYSTEM(isatty(fd)) == 1 && SYSTEM(ioctl(fd, TIOCGPTN, &number)) < 0;
    if (!S_ISFIFO(status.st_mode) && !is_terminal) return -1;
    char path[40];
    snprintf(path, sizeof path, "/proc/thread-self/fd/%d", fd);
    return (int)SYSTEM(open(path, (flags & O_ACCMODE) | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
}

static ssize_t try_stream(const struct request *request) {
    int fd = request->fd;
    /* Pipes take this flag since Linux 6.4; terminals never do. */
    ssize_t result = move_bytes_quietly(request, fd, RWF_NOWAIT);
    if (result != -EOPNOTSUPP) return result;
    int flags = (int)SYSTEM(fcntl(fd, F_GETFL));
    if (flags < 0 || flags & O_NONBLOCK) return move_bytes_quietly(request, fd, 0);
    int twin = open_twin(fd, flags);
    if (twin < 0) return once_ready(request);
    result = move_bytes_quietly(request, twin, 0);
    tine__close(twin);
    return result;
}

ssize_t tine__request_try(const struct request *request, enum file_kind kind) {
    if (is_socket(kind))
        return request->verb == ACCEPT ? try_accept(request) : try_socket(request, kind);
    if (request->verb == ACCEPT || request->address) return -ENOTSOCK;
    return kind == STREAM_FILE ? try_stream(request) : NEEDS_A_THREAD;
}

static ssize_t perform_if_ready(const struct request *request) {
    ssize_t result;
    while ((result = once_ready(request)) == NEEDS_A_THREAD && request->verb == ACCEPT)
        if (!is_connections_own(result = accept_one(request))) return result;
    if (result != NEEDS_A_THREAD) return result;
    if (request->verb == READ) return move_bytes(request, request->fd, 0);
    const struct iovec *part = request->parts, *end = part + request->count;
    while (part != end && !part->iov_len) part++;
    if (part == end) return 0;
    struct iovec little = {part->iov_base, MIN(part->iov_len, SURE_ROOM)};
    return move_bytes_quietly(&(struct request){.verb = WRITE, .parts = &little, .count = 1},
                              request->fd, 0);
}

ssize_t tine__request_perform(const struct request *request, enum file_kind kind,
                              atomic_bool *is_taken) {
    if (kind == STORED_FILE) return move_bytes(request, request->fd, 0);
    ssize_t result;
    for (; atomic_exchange(is_taken, true); sched_yield())
        if ((result = once_ready(request)) != NEEDS_A_THREAD) return result;
    result = perform_if_ready(request);
    *is_taken = false;
    return result;
}

bool tine__close_may_block(int fd, enum file_kind kind) {
    if (kind == STORED_FILE) return true;
    if (kind == STREAM_FILE) return SYSTEM(isatty(fd)) == 1;
    struct linger linger = {0};
    SYSTEM(getsockopt(fd, SOL_SOCKET, SO_LINGER, &linger, &(socklen_t){sizeof linger}));
    return linger.l_onoff && linger.l_linger;
}
