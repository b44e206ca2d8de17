/* Making sockets, and looking up names. Everything returns -errno on failure. */
#ifndef TINE_OS_SOCKET_H
#define TINE_OS_SOCKET_H

#include <netdb.h>
#include <tine/net.h>

#include "base/basics.h"

static inline bool is_datagram(tine_socket_kind kind) {
    return kind == TINE_UDP || kind == TINE_UNIX_DATAGRAM;
}

/* Returns a socket that is bound and, unless it is for datagrams, listening. */
int tine__socket_listen(const tine_address *address, const tine_socket_options *options);

/* Returns a socket that is connected once it is writable; -EAGAIN if a Unix listener is full. */
int tine__socket_connect(const tine_address *address, tine_socket_kind kind);

/* How that went. */
int tine__socket_error(int fd);

int tine__socket_address(int fd, tine_address *out);
int tine__socket_peer(int fd, tine_address *out);

/* Blocks. The result is for freeaddrinfo, and has no ports. */
int tine__look_up(const char *host, struct addrinfo **out);

#endif
