#include "os/socket.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include "os/system.h"

static void set_option(int fd, int level, int name, int value) {
    SYSTEM(setsockopt(fd, level, name, &value, sizeof value));
}

static int open_socket(const tine_address *address, tine_socket_kind kind) {
    int type = (is_datagram(kind) ? SOCK_DGRAM : SOCK_STREAM) | SOCK_NONBLOCK | SOCK_CLOEXEC;
    int fd = (int)SYSTEM(socket(address->storage.ss_family, type, 0));
    /* Otherwise a reply in two writes stalls for 40 ms. Accepted sockets inherit it. */
    if (fd >= 0 && kind == TINE_TCP) set_option(fd, IPPROTO_TCP, TCP_NODELAY, true);
    return fd;
}

int tine__socket_listen(const tine_address *address, const tine_socket_options *options) {
    int fd = open_socket(address, options->kind);
    if (fd < 0) return fd;
    if (options->kind == TINE_TCP) set_option(fd, SOL_SOCKET, SO_REUSEADDR, true);
    if (options->share_port) set_option(fd, SOL_SOCKET, SO_REUSEPORT, true);
    if (address->storage.ss_family == AF_INET6) set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, false);
    ssize_t error = SYSTEM(bind(fd, (const struct sockaddr *)&address->storage, address->size));
    if (!error && !is_datagram(options->kind))
        error = SYSTEM(listen(fd, options->backlog ? options->backlog : INT32_MAX));
    if (!error) return fd;
    tine__close(fd);
    return (int)error;
}

int tine__socket_connect(const tine_address *address, tine_socket_kind kind) {
    int fd = open_socket(address, kind);
    if (fd < 0) return fd;
    /* No reply can reach a Unix socket without a name; this has the kernel choose one. */
    const struct sockaddr unnamed = {.sa_family = AF_UNIX};
    ssize_t error =
        kind == TINE_UNIX_DATAGRAM ? SYSTEM(bind(fd, &unnamed, sizeof(sa_family_t))) : 0;
    if (!error)
        error = SYSTEM(connect(fd, (const struct sockaddr *)&address->storage, address->size));
    if (!error || error == -EINPROGRESS) return fd;
    tine__close(fd);
    return (int)error;
}

/* With nobody listening on a port in the range for clients, a socket can be given that very port
 * and answer itself. */
static bool is_connected_to_itself(int fd) {
    tine_address own, peer;
    return tine__socket_address(fd, &own) == 0 && own.storage.ss_family != AF_UNIX &&
           tine__socket_peer(fd, &peer) == 0 && memcmp(&own.storage, &peer.storage, own.size) == 0;
}

int tine__socket_error(int fd) {
    int error = 0;
    SYSTEM(getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error}));
    return !error && is_connected_to_itself(fd) ? -ECONNREFUSED : -error;
}

int tine__socket_address(int fd, tine_address *out) {
    *out = (tine_address){.size = sizeof out->storage};
    return (int)SYSTEM(getsockname(fd, (struct sockaddr *)&out->storage, &out->size));
}

int tine__socket_peer(int fd, tine_address *out) {
    *out = (tine_address){.size = sizeof out->storage};
    return (int)SYSTEM(getpeername(fd, (struct sockaddr *)&out->storage, &out->size));
}

int tine__look_up(const char *host, struct addrinfo **out) {
    errno = 0;
    int error = getaddrinfo(host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, out);
    /* glibc says that the name does not exist when it cannot open the files to look in. */
    if (error && (errno == EMFILE || errno == ENFILE)) return -errno;
    switch (error) {
    case 0:
        return 0;
    case EAI_AGAIN:
    case EAI_FAIL:
        return -EHOSTUNREACH;
    case EAI_MEMORY:
        return -ENOMEM;
    case EAI_SYSTEM:
        return errno ? -errno : -EIO;
    default:
        return -ENXIO;
    }
}
