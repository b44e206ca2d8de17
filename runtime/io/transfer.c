/* Reads and writes. */
#include <limits.h>
#include <tine/io.h>
#include <tine/net.h>

#include "io/operation.h"

static ssize_t total_size(const struct iovec *parts, size_t count) {
    ssize_t total = 0;
    if (count && !parts) return -EINVAL;
    for (size_t i = 0; i < count; i++)
        if (__builtin_add_overflow(total, parts[i].iov_len, &total)) return -EINVAL;
    return total;
}

static ALWAYS_INLINE ssize_t transfer(struct request request, tine_time deadline) {
    ssize_t size = request.count > IOV_MAX ? -EINVAL : total_size(request.parts, request.count);
    return size < 0 ? size : operate_once(&request, (size_t)size, deadline);
}

static ALWAYS_INLINE struct request request_for(enum verb verb, int fd, const struct iovec *parts,
                                                size_t count) {
    return (struct request){.fd = fd, .verb = verb, .parts = parts, .count = count};
}

ssize_t tine_read(int fd, void *buf, size_t size, tine_time deadline) {
    return transfer(request_for(READ, fd, &(struct iovec){buf, size}, 1), deadline);
}

ssize_t tine_write(int fd, const void *buf, size_t size, tine_time deadline) {
    return transfer(request_for(WRITE, fd, &(struct iovec){(void *)buf, size}, 1), deadline);
}

ssize_t tine_readv(int fd, const struct iovec *parts, size_t count, tine_time deadline) {
    return transfer(request_for(READ, fd, parts, count), deadline);
}

ssize_t tine_writev(int fd, const struct iovec *parts, size_t count, tine_time deadline) {
    return transfer(request_for(WRITE, fd, parts, count), deadline);
}

ssize_t tine_send_to(int fd, const void *buf, size_t size, const tine_address *peer,
                     tine_time deadline) {
    struct iovec part = {(void *)buf, size};
    struct request request = request_for(WRITE, fd, &part, 1);
    if (peer && peer->size > sizeof peer->storage) return -EINVAL;
    request.address = peer ? (struct sockaddr *)&peer->storage : NULL;
    request.address_size = peer ? (socklen_t *)&peer->size : NULL;
    return transfer(request, deadline);
}

ssize_t tine_receive_from(int fd, void *buf, size_t size, tine_address *peer, tine_time deadline) {
    struct iovec part = {buf, size};
    struct request request = request_for(READ, fd, &part, 1);
    tine_address sender = {.size = sizeof sender.storage};
    request.address = (struct sockaddr *)&sender.storage;
    request.address_size = &sender.size;
    ssize_t result = transfer(request, deadline);
    if (result >= 0 && peer) *peer = sender;
    return result;
}

/* The caller's parts are not ours to change, so one that is half done is finished by itself. */
static int transfer_all(struct request request, size_t *moved, tine_time deadline) {
    const struct iovec *part = request.parts;
    size_t parts_left = request.count;
    size_t unwanted, done_of_part = 0;
    *(moved = moved ? moved : &unwanted) = 0;
    struct operation operation;
    int error = total_size(part, request.count) < 0
                    ? -EINVAL
                    : operation_begin(&operation, request.fd, deadline);
    if (error) return error;
    for (;;) {
        for (; parts_left && done_of_part >= part->iov_len; parts_left--)
            done_of_part -= part++->iov_len;
        if (!parts_left) return *moved ? 0 : wait_begin(operation.self);
        struct iovec rest = {(char *)part->iov_base + done_of_part, part->iov_len - done_of_part};
        request.parts = done_of_part ? &rest : part;
        request.count = done_of_part ? 1 : MIN(parts_left, IOV_MAX);
        ssize_t result =
            tine__operate(&operation, &request, (size_t)total_size(request.parts, request.count));
        if (result <= 0) return result ? (int)result : -EPIPE;
        *moved += (size_t)result;
        done_of_part += (size_t)result;
    }
}

int tine_read_all(int fd, void *buf, size_t size, size_t *moved, tine_time deadline) {
    return tine_readv_all(fd, &(struct iovec){buf, size}, 1, moved, deadline);
}

int tine_write_all(int fd, const void *buf, size_t size, size_t *moved, tine_time deadline) {
    return tine_writev_all(fd, &(struct iovec){(void *)buf, size}, 1, moved, deadline);
}

int tine_readv_all(int fd, const struct iovec *parts, size_t count, size_t *moved,
                   tine_time deadline) {
    return transfer_all(request_for(READ, fd, parts, count), moved, deadline);
}

int tine_writev_all(int fd, const struct iovec *parts, size_t count, size_t *moved,
                    tine_time deadline) {
    return transfer_all(request_for(WRITE, fd, parts, count), moved, deadline);
}
