/* One connection to Redis. hiredis formats the commands and parses the replies. */
#ifndef TINE_ADAPTERS_REDIS_WIRE_H
#define TINE_ADAPTERS_REDIS_WIRE_H

#include <tine/adapters/redis.h>

#include "base/basics.h"

/* Commands as they are sent. All-zero is empty. */
struct bytes {
    char *data;
    size_t size, room;
};

struct wire {
    int fd;
    redisReader *parser; /* NULL while it is closed */
};

/* Each returns 0 or -errno. */
int tine__redis_append(struct bytes *bytes, const char *data, size_t size);
int tine__redis_format(struct bytes *bytes, tine_redis_command command);

/* Connects, logs in, and selects the database. */
int tine__redis_open(struct wire *wire, const tine_redis_options *options, tine_time deadline);
void tine__redis_close(struct wire *wire);

/* Writes from *sent on, and advances that. */
int tine__redis_write(struct wire *wire, const struct bytes *bytes, size_t *sent,
                      tine_time deadline);

/* Sets *reply to the next that has arrived in full, or to NULL. */
int tine__redis_parse(struct wire *wire, redisReply **reply);

/* Waits for the next. If that is cut short, another call can go on. */
int tine__redis_read(struct wire *wire, redisReply **reply, tine_time deadline);

/* Sends one command, and frees its `count` replies. An error reply gives `refusal`. */
int tine__redis_request(struct wire *wire, const struct bytes *command, size_t count, int refusal,
                        tine_time deadline);

const tine_redis_options *tine__redis_options(tine_redis *redis);

/* Whether it leaves the connection in step. */
static inline bool is_callers_own(int error) { return error == -ETIMEDOUT || error == -ECANCELED; }

static inline bool word_is(tine_redis_command command, size_t index, const char *name) {
    if (index >= command.count) return false;
    size_t size = command.sizes ? command.sizes[index] : strlen(command.words[index]);
    return size == strlen(name) && strncasecmp(command.words[index], name, size) == 0;
}

#endif
