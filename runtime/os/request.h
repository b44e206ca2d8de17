/* One read, write or accept, on any kind of descriptor, without blocking and without changing flags
 * that other processes share. */
#ifndef TINE_OS_REQUEST_H
#define TINE_OS_REQUEST_H

#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "os/checkers.h"
#include "os/cpu.h"

enum file_kind {
    UNCLASSIFIED,
    TCP_SOCKET, /* the one kind whose short read shows that nothing is left */
    OTHER_SOCKET,
    STREAM_FILE, /* a pipe, a terminal, or anything else that can be polled */
    STORED_FILE, /* always polls as ready, and may block all the same */
};

static inline bool is_socket(enum file_kind kind) {
    return kind == TCP_SOCKET || kind == OTHER_SOCKET;
}

enum verb { READ, WRITE, ACCEPT };

struct request {
    int fd;
    enum verb verb;
    const struct iovec *parts;
    size_t count;
    /* The peer's, or NULL. A read with one gives a datagram's full size, even if that did not fit.
     */
    struct sockaddr *address;
    socklen_t *address_size;
};

#define SOCKET_FLAGS (MSG_DONTWAIT | MSG_NOSIGNAL)

/* No error has this number. */
#define NEEDS_A_THREAD (-4096)

/* Returns a file_kind, or -errno. */
int tine__classify(int fd);

/* Returns a count or a descriptor, -EAGAIN, NEEDS_A_THREAD or another error. */
ssize_t tine__request_try(const struct request *request, enum file_kind kind);

/* The same, with the commonest case in line: the C library's wrappers cost 3% of a small reply.
 * A sanitizer has to see the call, though. */
static ALWAYS_INLINE ssize_t request_try(const struct request *request, enum file_kind kind) {
    if (unlikely(!is_socket(kind) || request->count != 1 || request->address || has_sanitizer()))
        return tine__request_try(request, kind);
    return cpu_system_call(request->verb == READ ? SYS_recvfrom : SYS_sendto, request->fd,
                           request->parts->iov_base, request->parts->iov_len, SOCKET_FLAGS);
}

/* After NEEDS_A_THREAD. For a STORED_FILE it blocks as long as it takes. For any other it does so
 * little that it gives -EAGAIN rather than block, unless another process gets in between its
 * poll and its call; `is_taken` keeps out this one's threads. */
ssize_t tine__request_perform(const struct request *request, enum file_kind kind,
                              atomic_bool *is_taken);

/* Whether closing it may have to wait for a disk, a serial line or a peer. */
bool tine__close_may_block(int fd, enum file_kind kind);

#endif
