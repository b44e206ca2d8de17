/* Listening and accepting. */
#include "io/address.h"
#include "io/operation.h"

int tine_listen(const char *host, int port, const tine_socket_options *options,
                tine_time deadline) {
    tine_address addresses[MAX_ADDRESSES];
    int count = tine_resolve(host, port, options, addresses, MAX_ADDRESSES, deadline);
    if (count < 0) return count;
    options = or_defaults(options);
    /* More clients can reach a name's IPv4 address. One that is in use is an error, and no reason
     * to listen beside whoever has it. */
    int fd = -EADDRNOTAVAIL;
    for (int wants_ipv4 = 1; wants_ipv4 >= 0; wants_ipv4--)
        for (int i = 0; i < count && (fd == -EADDRNOTAVAIL || fd == -EAFNOSUPPORT); i++)
            if ((addresses[i].storage.ss_family == AF_INET) == wants_ipv4)
                fd = tine__socket_listen(&addresses[i], options);
    return adopt_socket(fd, options->kind);
}

int tine__accept_next(struct operation *operation, int listener, tine_address *peer) {
    tine_address address = {.size = sizeof address.storage};
    struct request request = {.fd = listener, .verb = ACCEPT};
    if (peer) request.address = (struct sockaddr *)&address.storage;
    if (peer) request.address_size = &address.size;
    int fd = (int)tine__operate(operation, &request, 0);
    if (fd < 0) return fd;
    tine__adopt(operation->self, fd, operation->kind);
    if (peer) *peer = address;
    return fd;
}

int tine_accept(int listener, tine_address *peer, tine_time deadline) {
    struct operation operation;
    int error = operation_begin(&operation, listener, deadline);
    return error ? error : tine__accept_next(&operation, listener, peer);
}
