/* Listening, accepting and serving. */
#include <tine/io.h>

#include "io/address.h"
#include "io/operation.h"
#include "sched/placement.h"

int tine_listen(const char *host, int port, const tine_socket_options *options,
                tine_time deadline) {
    tine_address addresses[MAX_ADDRESSES];
    int count = tine_resolve(host, port, options, addresses, MAX_ADDRESSES, deadline);
    if (count < 0) return count;
    options = or_defaults(options);
    /* More clients can reach a name's IPv4 address. One that is in use is an error, and no reason
     * to listen beside whoever has it. */
    int fd = -EADDRNOTAVAIL;
    for (int i = 0; i < 2 * count && (fd == -EADDRNOTAVAIL || fd == -EAFNOSUPPORT); i++)
        if ((addresses[i % count].storage.ss_family == AF_INET) == (i < count))
            fd = tine__socket_listen(&addresses[i % count], options);
    return adopt_socket(fd, options->kind);
}

static int accept_next(struct operation *operation, int listener, tine_address *peer) {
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
    return error ? error : accept_next(&operation, listener, peer);
}

struct connection {
    void (*fallback)(void *); /* the job's argument points here */
    void (*handler)(int, void *);
    void *ctx;
    int fd;
};

static void hang_up(void *connection) {
    tine_close(((struct connection *)connection)->fd);
    free(connection);
}

static int run_handler(void *raw) {
    struct connection *connection = raw;
    connection->handler(connection->fd, connection->ctx);
    hang_up(connection);
    return 0;
}

int tine_serve(tine_scope *scope, int listener, void (*handler)(int, void *), void *ctx,
               tine_time deadline) {
    struct operation operation;
    int error = scope && handler ? operation_begin(&operation, listener, deadline) : -EINVAL;
    while (!error) {
        int fd = accept_next(&operation, listener, NULL);
        if (fd < 0) return fd;
        struct connection *connection = allocate(sizeof *connection);
        if (connection) *connection = (struct connection){hang_up, handler, ctx, fd};
        struct job job = {
            .fn = run_handler, .arg = connection, .scope = scope, .has_fallback = true};
        int refusal = connection ? submit(operation.self, job) : -ENOMEM;
        if (refusal) tine_close(fd);
        if (refusal) free(connection);
        if (refusal == -EINVAL) error = refusal;
        /* A stream of connections would never let a wait see these. */
        if (tine_scope_is_cancelled(scope)) error = -ECANCELED;
        if (has_expired(deadline)) error = -ETIMEDOUT;
    }
    return error;
}
