#include <tine/adapters/redis.h>

#include "support/servers.h"

static tine_redis *redis;

static tine_redis_options options(void) {
    return (tine_redis_options){.port = (int)strtol(server_setting("REDIS_PORT"), NULL, 10),
                                .password = server_setting("REDIS_PASSWORD")};
}

static tine_redis *open_with(tine_redis_options settings) {
    tine_redis *opened = NULL;
    OK(tine_redis_new(&settings, &opened));
    return opened;
}

#define CALL(deadline, ...) tine_redis_call(redis, TINE_REDIS(__VA_ARGS__), NULL, deadline)

static long long integer(tine_redis *handle, tine_redis_command command) {
    redisReply *reply = NULL;
    OK(tine_redis_call(handle, command, &reply, ALWAYS));
    long long value = reply->integer;
    freeReplyObject(reply);
    return value;
}

/* Whatever else happens, a reply is to the caller's own command. */
static int echo(const char *text, size_t size, tine_time deadline) {
    redisReply *reply = NULL;
    tine_redis_command command = {(const char *[]){"ECHO", text}, 2, (size_t[]){4, size}};
    int error = tine_redis_call(redis, command, &reply, deadline);
    CHECK(error ? !reply : reply->len == size && memcmp(reply->str, text, size) == 0);
    freeReplyObject(reply);
    return error;
}

static void use_commands(void) {
    redis = open_with(options());
    OK(echo("two\r\nlines\0and %s", 18, ALWAYS));
    OK(CALL(ALWAYS, "SET", "number", "1"));
    redisReply *replies[4];
    CHECK_EQUAL(tine_redis_call(redis, TINE_REDIS("LPOP", "number"), replies, ALWAYS), -EIO);
    CHECK(strstr(replies[0]->str, "WRONGTYPE"));
    freeReplyObject(replies[0]);
    const tine_redis_command transaction[] = {TINE_REDIS("MULTI"), TINE_REDIS("INCR", "number"),
                                              TINE_REDIS("INCR", "number"), TINE_REDIS("EXEC")};
    OK(tine_redis_call_all(redis, transaction, 4, replies, ALWAYS));
    CHECK_EQUAL(replies[3]->element[1]->integer, 3);
    for (int i = 0; i < 4; i++) freeReplyObject(replies[i]);
    OK(tine_redis_call_all(redis, transaction, 4, NULL, ALWAYS));
    CHECK_EQUAL(tine_redis_call_all(redis, transaction, 3, replies, ALWAYS), -EINVAL);
    tine_redis_free(redis);
}

TEST(commands_give_their_replies_and_words_stay_data) { in_every_context(use_commands); }

static atomic_int answered, failed;
static char large[3 << 20];

static int echo_at_random(void *seed) {
    uint64_t state = (uint64_t)seed;
    for (int i = 0; i < 30; i++) {
        char text[32];
        size_t size = (size_t)sprintf(text, "%p %d", seed, i);
        tine_time deadline =
            (intptr_t)seed % 2 ? ALWAYS : tine_in((tine_time)random_below(&state, 2000000));
        int error = random_below(&state, 1000) ? echo(text, size, deadline)
                                               : echo(large, sizeof large, deadline);
        CHECK(!error || (error == -ETIMEDOUT && deadline != ALWAYS));
        answered += !error;
    }
    return 0;
}

static void *echo_on_thread(void *seed) { return as_pointer(echo_at_random(seed)); }

TEST(callers_that_give_up_never_put_the_shared_connection_out_of_step) {
    redis = open_with(options());
    pthread_t thread = start_thread(echo_on_thread, as_pointer(1), 0);
    TINE_SCOPE(scope);
    for (int i = 0; i < 300; i++) SPAWN(scope, echo_at_random, as_pointer(i + 2));
    FINISH(scope);
    pthread_join(thread, NULL);
    CHECK(answered >= 151 * 30);
    tine_redis_free(redis);
}

static int note_connection(void *id) {
    *(long long *)id = integer(redis, TINE_REDIS("CLIENT", "ID"));
    return 0;
}

TEST(many_callers_share_one_connection) {
    redis = open_with(options());
    long long ids[200];
    TINE_SCOPE(scope);
    for (size_t i = 0; i < COUNT_OF(ids); i++) SPAWN(scope, note_connection, &ids[i]);
    FINISH(scope);
    for (size_t i = 0; i < COUNT_OF(ids); i++) CHECK_EQUAL(ids[i], ids[0]);
    tine_redis_free(redis);
}

static int pop_nothing(tine_time deadline) { return CALL(deadline, "BLPOP", "nothing", "0"); }

TEST(call_honours_deadlines_and_cancellation_and_the_next_is_not_held_up) {
    redis = open_with(options());
    check_waits(pop_nothing);
    OK(echo("next", 4, ALWAYS));
    tine_redis_free(redis);
}

static int echo_until_cancelled(void *unused) {
    for (int error; (error = echo("text", 4, tine_in(20 * TINE_MS))) != -ECANCELED;
         tine_sleep(TINE_MS)) {
        CHECK(!error || error == -ETIMEDOUT || error == -ECONNRESET || error == -ECONNREFUSED);
        ++*(error ? &failed : &answered);
    }
    return unused != NULL;
}

static void await_more(atomic_int *count) {
    int before = *count;
    SLEEP_UNTIL(*count > before + 100);
}

TEST(callers_get_errors_while_the_server_is_dead_or_frozen_and_then_go_on) {
    redis = open_with(options());
    tine_redis *idle = open_with(options());
    OK(tine_redis_call(idle, TINE_REDIS("PING"), NULL, ALWAYS));
    TINE_SCOPE(scope);
    for (int i = 0; i < 50; i++) SPAWN(scope, echo_until_cancelled, NULL);
    const char *actions[] = {"kill", "start", "pause", "resume"};
    await_more(&answered);
    for (int i = 0; i < 4; i++) {
        control_server(actions[i], "redis");
        await_more(i % 2 ? &answered : &failed);
    }
    tine_scope_cancel(scope);
    FINISH(scope);
    OK(tine_redis_call(idle, TINE_REDIS("PING"), NULL, ALWAYS));
    tine_redis_free(idle);
    tine_redis_free(redis);
}

static tine_redis_subscriber *subscriber;

static int receive_nothing(tine_time deadline) {
    return tine_redis_receive(subscriber, &(redisReply *){NULL}, deadline);
}

static void expect_message(const char *channel, const char *text) {
    redisReply *message = NULL;
    OK(tine_redis_receive(subscriber, &message, ALWAYS));
    CHECK(!strcmp(message->element[2]->str, channel) && !strcmp(message->element[3]->str, text));
    freeReplyObject(message);
}

TEST(subscriber_gets_messages_and_is_told_of_a_gap) {
    redis = open_with(options());
    OK(tine_redis_subscribe(redis, TINE_REDIS("PSUBSCRIBE", "a.*", "b"), &subscriber, ALWAYS));
    check_waits(receive_nothing);
    OK(CALL(ALWAYS, "PUBLISH", "a.1", "first"));
    OK(CALL(ALWAYS, "PUBLISH", "b", "second"));
    expect_message("a.1", "first");
    expect_message("b", "second");
    control_server("kill", "redis");
    CHECK_EQUAL(receive_nothing(ALWAYS), -ECONNRESET);
    CHECK_EQUAL(receive_nothing(ALWAYS), -ECONNREFUSED);
    control_server("start", "redis");
    do CHECK_EQUAL(receive_nothing(tine_in(20 * TINE_MS)), -ETIMEDOUT);
    while (!integer(redis, TINE_REDIS("PUBLISH", "b", "third")));
    expect_message("b", "third");
    tine_redis_unsubscribe(subscriber);
    tine_redis_free(redis);
}

TEST_ONCE(login_and_database_are_used_and_unfit_commands_are_refused) {
    tine_redis_options settings = options();
    redis = open_with(settings);
    settings.user = "default";
    settings.database = 3;
    tine_redis *other = open_with(settings);
    OK(CALL(ALWAYS, "SET", "here", "1"));
    CHECK_EQUAL(integer(other, TINE_REDIS("EXISTS", "here")), 0);
    tine_redis_free(other);
    settings.password = "wrong";
    other = open_with(settings);
    CHECK_EQUAL(tine_redis_call(other, TINE_REDIS("PING"), NULL, ALWAYS), -EACCES);
    tine_redis_free(other);

    CHECK(CALL(ALWAYS, "subscribe", "a") == -EINVAL &&
          CALL(ALWAYS, "Client", "reply", "off") == -EINVAL);
    CHECK(CALL(ALWAYS, "SELECT", "1") == -EINVAL && CALL(ALWAYS, "GET", NULL) == -EINVAL);
    CHECK_EQUAL(CALL(ALWAYS, "SCRIPT", "DEBUG", "YES"), -EINVAL);
    CHECK_EQUAL(tine_redis_subscribe(redis, TINE_REDIS("GET", "a"), &subscriber, ALWAYS), -EINVAL);
    CHECK_EQUAL(tine_redis_new(&(tine_redis_options){.port = 70000}, &other), -EINVAL);
    tine_redis_free(redis);
}
