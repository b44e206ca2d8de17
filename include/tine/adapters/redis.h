/* Redis through hiredis. The commands of all callers are pipelined on one connection, which is made
 * when a call needs it. A reply is the caller's, for freeReplyObject. */
#ifndef TINE_ADAPTERS_REDIS_H
#define TINE_ADAPTERS_REDIS_H

#include <hiredis.h>
#include <tine.h>

typedef struct tine_redis tine_redis;
typedef struct tine_redis_subscriber tine_redis_subscriber;

/* Zero means the default. The strings are copied. */
typedef struct tine_redis_options {
    const char *host; /* default loopback; one that begins with / is a Unix socket */
    int port;         /* default 6379 */
    const char *user, *password;
    int database;
    uint64_t reserved[4];
} tine_redis_options;

typedef struct tine_redis_command {
    const char *const *words;
    size_t count;
    const size_t *sizes; /* of the words; NULL if they are all strings */
} tine_redis_command;

/* In C, TINE_REDIS("SET", key, value) is a command of those strings. */
#define TINE_REDIS(...)                                       \
    ((tine_redis_command){(const char *const[]){__VA_ARGS__}, \
                          sizeof((const char *[]){__VA_ARGS__}) / sizeof(const char *), NULL})

/* `options` may be NULL. Returns 0, -EINVAL or -ENOMEM. */
TINE__API int tine_redis_new(const tine_redis_options *options, tine_redis **out);

/* Sets *reply, unless that is NULL. May wait. Returns 0, or -EIO with an error reply. Otherwise
 * there is no reply. After -ETIMEDOUT, -ECANCELED, -ECONNRESET, -EPROTO or -ENOMEM, the command may
 * have run. It has not after -EINVAL, -EACCES (the login was refused) or an error of tine_connect.
 */
TINE__API int tine_redis_call(tine_redis *redis, tine_redis_command command, redisReply **reply,
                              tine_time deadline);

/* The same for commands that go out together, with no other caller's between them. There is a reply
 * for each, or for none. */
TINE__API int tine_redis_call_all(tine_redis *redis, const tine_redis_command *commands,
                                  size_t count, redisReply **replies, tine_time deadline);

/* No call may be in progress, and no subscriber left. NULL is allowed. */
TINE__API void tine_redis_free(tine_redis *redis);

/* Sends a SUBSCRIBE or PSUBSCRIBE on a connection of its own, and waits until it holds.
 * Returns as a call does. */
TINE__API int tine_redis_subscribe(tine_redis *redis, tine_redis_command command,
                                   tine_redis_subscriber **out, tine_time deadline);

/* Sets *message to an array that ends with the channel and the payload. It has one caller at a
 * time. May wait. Returns as a call does. After any error but -ETIMEDOUT and -ECANCELED, messages
 * may be missed until the next call, which subscribes again. */
TINE__API int tine_redis_receive(tine_redis_subscriber *subscriber, redisReply **message,
                                 tine_time deadline);

/* NULL is allowed. */
TINE__API void tine_redis_unsubscribe(tine_redis_subscriber *subscriber);

#endif
