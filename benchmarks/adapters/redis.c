/* A GET of a short value. Each thread has a connection of its own. */
#include <stdlib.h>
#include <tine/adapters/redis.h>

#include "client.h"

static tine_redis_options options;
static tine_redis *redis;

static void open_redis(int callers) {
    (void)callers;
    options.port = (int)strtol(server_setting("REDIS_PORT"), NULL, 10);
    options.password = server_setting("REDIS_PASSWORD");
    expect(tine_redis_new(&options, &redis) == 0);
    expect(tine_redis_call(redis, TINE_REDIS("SET", "greeting", "hello"), NULL, TINE_FOREVER) == 0);
}

static void *connect_thread(void) {
    redisContext *context = redisConnect("127.0.0.1", options.port);
    expect(context && !context->err);
    freeReplyObject(redisCommand(context, "AUTH %s", options.password));
    return context;
}

static bool get(void *context) {
    const char *words[] = {"GET", "greeting"};
    redisReply *reply = ON_THREADS ? redisCommandArgv(context, 2, words, NULL) : NULL;
    if (!ON_THREADS)
        tine_redis_call(redis, (tine_redis_command){words, 2, NULL}, &reply, TINE_FOREVER);
    bool is_right = reply && reply->type == REDIS_REPLY_STRING && reply->len == 5;
    freeReplyObject(reply);
    return is_right;
}

static void disconnect_thread(void *context) { redisFree(context); }
static void close_redis(void) { tine_redis_free(redis); }

const struct client redis_client = {open_redis, ON_THREADS ? connect_thread : NULL, get,
                                    ON_THREADS ? disconnect_thread : NULL, close_redis};
