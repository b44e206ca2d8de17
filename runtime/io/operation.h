/* A public call on a descriptor, which may make many requests of the same file. */
#ifndef TINE_IO_OPERATION_H
#define TINE_IO_OPERATION_H

#include <tine/net.h>

#include "io/descriptor.h"

struct operation {
    struct fiber *self;
    struct descriptor *descriptor;
    uint32_t generation; /* under the descriptor's lock, once it has begun */
    enum file_kind kind; /* known after a request has succeeded */
    tine_time deadline;
};

/* Returns as tine__find_descriptor. */
static inline int operation_begin(struct operation *operation, int fd, tine_time deadline) {
    *operation = (struct operation){.self = current_fiber(), .deadline = deadline};
    int error = tine__find_descriptor(fd, &operation->descriptor);
    if (!error) operation->generation = load_relaxed(&operation->descriptor->generation);
    return error;
}

/* Waits until the request can be made. `size` is that of all its parts. Returns its result, which
 * is -EBADF if the file has been closed since the operation began; or -ETIMEDOUT or -ECANCELED. */
ssize_t tine__operate(struct operation *operation, const struct request *request, size_t size);

/* For an operation of one request. */
static inline ssize_t operate_once(const struct request *request, size_t size, tine_time deadline) {
    struct operation operation;
    int error = operation_begin(&operation, request->fd, deadline);
    return error ? error : tine__operate(&operation, request, size);
}

/* tine_accept, as one request of an operation. */
int tine__accept_next(struct operation *operation, int listener, tine_address *peer);

#endif
