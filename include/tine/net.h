/* Sockets. They are plain descriptors, non-blocking and close-on-exec, to close with tine_close.
 *
 * A host is a name, an IPv4 or IPv6 address, or NULL for loopback. For the two Unix kinds it is a
 * path, or "@name" in the abstract namespace, and the port is 0. A name that does not exist gives
 * -ENXIO, and a name server that does not answer -EHOSTUNREACH. */
#ifndef TINE_NET_H
#define TINE_NET_H

#include <sys/socket.h>

#include "scope.h"

typedef enum tine_socket_kind {
    TINE_TCP,
    TINE_UDP,
    TINE_UNIX,
    TINE_UNIX_DATAGRAM
} tine_socket_kind;

/* Zero means the default. */
typedef struct tine_socket_options {
    tine_socket_kind kind;
    int backlog;     /* of a listener; default: as long as the system allows */
    bool share_port; /* with other listeners that say the same, as SO_REUSEPORT */
    uint64_t reserved[4];
} tine_socket_options;

typedef struct tine_address {
    struct sockaddr_storage storage;
    socklen_t size;
} tine_address;

#define TINE_ADDRESS_TEXT_SIZE 112

/* Each returns a socket or -errno. `options` may be NULL. A listener of a datagram kind is only
 * bound. Port 0 asks for a free one; "0.0.0.0" is every IPv4 address, and "::" every address. */
TINE__API int tine_listen(const char *host, int port, const tine_socket_options *options,
                          tine_time deadline);
TINE__API int tine_connect(const char *host, int port, const tine_socket_options *options,
                           tine_time deadline);

/* Returns the next connection or -errno, and sets *peer unless that is NULL. While descriptors or
 * memory are short, it waits. */
TINE__API int tine_accept(int listener, tine_address *peer, tine_time deadline);

/* Accepts connections, and for each runs `handler` as a coroutine of the scope and then closes it,
 * unless tine_close has. Returns why it stopped: -EBADF (the listener was closed), -ECANCELED (the
 * scope or the caller was), -ETIMEDOUT, or another error of tine_accept. */
TINE__API int tine_serve(tine_scope *scope, int listener, void (*handler)(int fd, void *ctx),
                         void *ctx, tine_time deadline);

/* One datagram. `peer` may be NULL. Each returns its size or -errno. If a received one is larger
 * than `size`, the result shows that, and the excess is lost. */
TINE__API ssize_t tine_send_to(int fd, const void *buf, size_t size, const tine_address *peer,
                               tine_time deadline);
TINE__API ssize_t tine_receive_from(int fd, void *buf, size_t size, tine_address *peer,
                                    tine_time deadline);

/* Stores up to `capacity` addresses, best first. Returns how many, or -errno. */
TINE__API int tine_resolve(const char *host, int port, const tine_socket_options *options,
                           tine_address *out, size_t capacity, tine_time deadline);

/* Of the other end of a connection. Returns 0 or -errno. */
TINE__API int tine_peer_address(int fd, tine_address *out);

/* The port that a socket is bound to, or -errno. */
TINE__API int tine_local_port(int fd);

/* Writes "127.0.0.1:80", "[::1]:80", a path or "@name", and returns `text`. */
TINE__API char *tine_address_text(const tine_address *address, char text[TINE_ADDRESS_TEXT_SIZE]);

#endif
