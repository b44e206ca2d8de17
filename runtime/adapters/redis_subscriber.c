/* Redis's publish and subscribe. A connection that has subscribed can do nothing else. */
#include "adapters/redis_wire.h"

struct tine_redis_subscriber {
    const tine_redis_options *options;
    struct bytes command;
    size_t channels;
    struct wire wire;
};

static int subscribe(tine_redis_subscriber *subscriber, tine_time deadline) {
    struct wire *wire = &subscriber->wire;
    int error = tine__redis_open(wire, subscriber->options, deadline);
    if (!error)
        error = tine__redis_request(wire, &subscriber->command, subscriber->channels, -EACCES,
                                    deadline);
    if (error) tine__redis_close(wire);
    return error;
}

int tine_redis_subscribe(tine_redis *redis, tine_redis_command command, tine_redis_subscriber **out,
                         tine_time deadline) {
    if (!redis || !out || command.count < 2) return -EINVAL;
    tine_redis_subscriber *subscriber = allocate(sizeof *subscriber);
    if (!subscriber) return -ENOMEM;
    *subscriber =
        (tine_redis_subscriber){tine__redis_options(redis), .channels = command.count - 1};
    int error = tine__redis_format(&subscriber->command, command);
    if (!error && !word_is(command, 0, "SUBSCRIBE") && !word_is(command, 0, "PSUBSCRIBE"))
        error = -EINVAL;
    if (!error) error = subscribe(subscriber, deadline);
    if (error) return tine_redis_unsubscribe(subscriber), error;
    *out = subscriber;
    return 0;
}

int tine_redis_receive(tine_redis_subscriber *subscriber, redisReply **message,
                       tine_time deadline) {
    if (!subscriber || !message) return -EINVAL;
    *message = NULL;
    int error = tine_cancelled()          ? -ECANCELED
                : subscriber->wire.parser ? 0
                                          : subscribe(subscriber, deadline);
    if (!error) error = tine__redis_read(&subscriber->wire, message, deadline);
    if (error && !is_callers_own(error)) tine__redis_close(&subscriber->wire);
    return error;
}

void tine_redis_unsubscribe(tine_redis_subscriber *subscriber) {
    if (!subscriber) return;
    tine__redis_close(&subscriber->wire);
    free(subscriber->command.data);
    free(subscriber);
}
