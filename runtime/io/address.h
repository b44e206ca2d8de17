#ifndef TINE_IO_ADDRESS_H
#define TINE_IO_ADDRESS_H

#include "io/descriptor.h"
#include "os/socket.h"

/* How many of a name's addresses are tried. */
#define MAX_ADDRESSES 8

static inline const tine_socket_options *or_defaults(const tine_socket_options *options) {
    static const tine_socket_options defaults;
    return options ? options : &defaults;
}

/* Passes on a new socket, or an error. */
static inline int adopt_socket(int fd, tine_socket_kind kind) {
    if (fd >= 0) tine__adopt(current_fiber(), fd, kind == TINE_TCP ? TCP_SOCKET : OTHER_SOCKET);
    return fd;
}

#endif
