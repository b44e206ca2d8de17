#include "adapters/redis_wire.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>

#define READ_SIZE (8 * KIB) /* on the caller's stack */

/* hiredis counts a command's bytes in an int. */
#define MAX_COMMAND (1024 * MIB)
#define WORD_OVERHEAD 32

int tine__redis_append(struct bytes *bytes, const char *data, size_t size) {
    if (bytes->room - bytes->size < size) {
        size_t room = MAX(2 * bytes->room, bytes->size + size);
        char *larger = reallocate(bytes->data, room, 1);
        if (!larger) return -ENOMEM;
        bytes->data = larger;
        bytes->room = room;
    }
    copy_value(bytes->data + bytes->size, data, size);
    bytes->size += size;
    return 0;
}

int tine__redis_format(struct bytes *bytes, tine_redis_command command) {
    if (!command.words || !command.count) return -EINVAL;
    for (size_t i = 0, total = 0; i < command.count; i++) {
        if (!command.words[i]) return -EINVAL;
        size_t size = command.sizes ? command.sizes[i] : strlen(command.words[i]);
        if (size > MAX_COMMAND || (total += size + WORD_OVERHEAD) > MAX_COMMAND) return -EINVAL;
    }
    char *text;
    int size = redisFormatCommandArgv(&text, (int)command.count, (const char **)command.words,
                                      command.sizes);
    if (size < 0) return -ENOMEM;
    if (!bytes->data) { /* hiredis has it from malloc */
        *bytes = (struct bytes){text, (size_t)size, (size_t)size};
        return 0;
    }
    int error = tine__redis_append(bytes, text, (size_t)size);
    redisFreeCommand(text);
    return error;
}

/* The kernel's own -ETIMEDOUT is the end of the connection. */
static int failure(ssize_t result, tine_time deadline) {
    return result == -ECANCELED || (result == -ETIMEDOUT && tine_now() >= deadline) ? (int)result
                                                                                    : -ECONNRESET;
}

int tine__redis_write(struct wire *wire, const struct bytes *bytes, size_t *sent,
                      tine_time deadline) {
    size_t moved = 0;
    int error =
        tine_write_all(wire->fd, bytes->data + *sent, bytes->size - *sent, &moved, deadline);
    *sent += moved;
    return error ? failure(error, deadline) : 0;
}

static int parsers_error(struct wire *wire) {
    return wire->parser->err == REDIS_ERR_OOM ? -ENOMEM : -EPROTO;
}

int tine__redis_parse(struct wire *wire, redisReply **reply) {
    void *parsed = NULL;
    int status = redisReaderGetReply(wire->parser, &parsed);
    *reply = parsed;
    return status == REDIS_OK ? 0 : parsers_error(wire);
}

int tine__redis_read(struct wire *wire, redisReply **reply, tine_time deadline) {
    int error;
    for (int reads = 0; !(error = tine__redis_parse(wire, reply)) && !*reply; reads++) {
        if (reads && tine_now() >= deadline) return -ETIMEDOUT; /* a long reply never has to wait */
        char buffer[READ_SIZE];
        ssize_t size = tine_read(wire->fd, buffer, sizeof buffer, deadline);
        if (size <= 0) return failure(size, deadline);
        if (redisReaderFeed(wire->parser, buffer, (size_t)size) != REDIS_OK)
            return parsers_error(wire);
    }
    return error;
}

int tine__redis_request(struct wire *wire, const struct bytes *command, size_t count, int refusal,
                        tine_time deadline) {
    int error = tine__redis_write(wire, command, &(size_t){0}, deadline);
    for (redisReply *reply;
         !error && count-- && !(error = tine__redis_read(wire, &reply, deadline));
         freeReplyObject(reply))
        if (reply->type == REDIS_REPLY_ERROR) error = refusal;
    return error;
}

static int greet(struct wire *wire, tine_redis_command command, tine_time deadline) {
    struct bytes bytes = {0};
    int error = tine__redis_format(&bytes, command);
    if (!error) error = tine__redis_request(wire, &bytes, 1, -EACCES, deadline);
    free(bytes.data);
    return error;
}

int tine__redis_open(struct wire *wire, const tine_redis_options *options, tine_time deadline) {
    bool is_path = options->host && *options->host == '/';
    wire->parser = NULL;
    wire->fd =
        tine_connect(options->host, is_path ? 0 : options->port,
                     &(tine_socket_options){.kind = is_path ? TINE_UNIX : TINE_TCP}, deadline);
    if (wire->fd < 0) return wire->fd;
    if (!(wire->parser = redisReaderCreate())) return tine_close(wire->fd), -ENOMEM;
    /* Else a subscriber would never notice that the server's machine is gone. */
    setsockopt(wire->fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    if (!is_path)
        setsockopt(wire->fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){REDIS_KEEPALIVE_INTERVAL},
                   sizeof(int));

    char database[16];
    snprintf(database, sizeof database, "%d", options->database);
    int error = !options->password ? 0
                : options->user
                    ? greet(wire, TINE_REDIS("AUTH", options->user, options->password), deadline)
                    : greet(wire, TINE_REDIS("AUTH", options->password), deadline);
    if (!error && options->database) error = greet(wire, TINE_REDIS("SELECT", database), deadline);
    if (error) tine__redis_close(wire);
    return error;
}

void tine__redis_close(struct wire *wire) {
    if (!wire->parser) return;
    tine_close(wire->fd);
    redisReaderFree(wire->parser);
    wire->parser = NULL;
}
