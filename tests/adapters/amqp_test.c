#include <amqp_tcp_socket.h>
#include <signal.h>
#include <sys/wait.h>
#include <tine/adapters/amqp.h>

#include "support/servers.h"

#define MOST 100000
#define KEYS 5

static atomic_int connections, losses, has_missed_heartbeats;

static void note_change(int error, const char *text, void *unused) {
    CHECK(!strstr(text, "tine:") && !unused);
    has_missed_heartbeats |= strstr(text, "heartbeat") != NULL;
    ++*(error ? &losses : &connections);
}

/* The tests share a broker, so each has names of its own. */
static const char *own_name(const char *what) {
    static char names[4][64];
    static int next;
    static pid_t test;
    if (!test) test = getpid();
    char *name = names[next++ % 4];
    sprintf(name, "%s-%d", what, test);
    return name;
}

static tine_amqp *link_to(const char *url, tine_amqp_options options) {
    tine_amqp *link = NULL;
    if (!options.exchange) options.exchange = own_name("exchange");
    options.on_change = note_change;
    OK(tine_amqp_new(url, &options, &link));
    return link;
}

static tine_amqp *new_link(tine_amqp_options options) {
    return link_to(server_setting("AMQP_URL"), options);
}

static tine_amqp_consumer *consume(tine_amqp *link, tine_amqp_consumer_options options) {
    tine_amqp_consumer *consumer = NULL;
    OK(tine_amqp_consume(link, &options, &consumer, ALWAYS));
    return consumer;
}

static int send_number(tine_amqp *link, const char *topic, long number, tine_time deadline) {
    return tine_amqp_publish(
        link, &(tine_message){topic, &number, sizeof number, .id = (uint64_t)number + 1}, deadline);
}

static long number_in(const tine_message *message) {
    long number = *(const long *)message->data;
    CHECK(message->size == sizeof number && message->id == (uint64_t)number + 1);
    return number;
}

static atomic_int times_seen[MOST], distinct;

static int note(const tine_message *message, void *unused) {
    distinct += times_seen[number_in(message)]++ == 0;
    return unused != NULL;
}

static int count(const tine_message *message, void *counter) {
    *(atomic_int *)counter += message != NULL;
    return 0;
}

TEST_ONCE(each_kind_of_exchange_routes_and_returns_what_reaches_no_queue) {
    const int results[][2] = {{0, -ENXIO}, {-ENXIO, -ENXIO}, {0, 0}};
    for (tine_exchange_kind kind = TINE_TOPIC; kind <= TINE_FANOUT; kind++) {
        const char *names[] = {"topic", "direct", "fanout"};
        tine_amqp *link = new_link((tine_amqp_options){own_name(names[kind]), .kind = kind});
        atomic_int seen = 0;
        consume(link,
                (tine_amqp_consumer_options){.pattern = "a.*", .handler = count, .ctx = &seen});
        OK(send_number(link, "a.*", 1, ALWAYS));
        CHECK_EQUAL(send_number(link, "a.b", 1, ALWAYS), results[kind][0]);
        CHECK_EQUAL(send_number(link, "c", 1, ALWAYS), results[kind][1]);
        SLEEP_UNTIL(seen == 1 + !results[kind][0] + !results[kind][1]);
        tine_amqp_free(link);
    }
    tine_amqp *link = new_link((tine_amqp_options){.allow_unroutable = true});
    OK(send_number(link, "c", 1, ALWAYS));
    tine_amqp_free(link);
}

static tine_amqp *shared;

static int send_routed_and_not(void *first) {
    for (long number = (intptr_t)first; number < 2000; number += 100)
        CHECK_EQUAL(send_number(shared, number % 3 ? "a" : "nowhere", number, ALWAYS),
                    number % 3 ? 0 : -ENXIO);
    return 0;
}

TEST(each_of_many_publishers_gets_its_own_confirmation_or_return) {
    shared = new_link((tine_amqp_options){0});
    consume(shared,
            (tine_amqp_consumer_options){.pattern = "a", .handler = note, .concurrency = 4});
    TINE_SCOPE(scope);
    for (int i = 0; i < 100; i++) SPAWN(scope, send_routed_and_not, as_pointer(i));
    FINISH(scope);
    SLEEP_UNTIL(distinct == 1333);
    tine_amqp_free(shared);
}

#define PATTERNS 40
#define TOPICS 150

static atomic_bool routed[2][PATTERNS][TOPICS];

static int note_local(const char *topic, const void *data, size_t size, void *pattern) {
    routed[0][(intptr_t)pattern][*(const long *)data] = topic && size;
    return 0;
}

static int note_remote(const tine_message *message, void *pattern) {
    CHECK(!atomic_exchange(&routed[1][(intptr_t)pattern][number_in(message)], true));
    distinct++;
    return 0;
}

static const char *random_words(char *text, uint64_t *state, uint64_t choices) {
    static const char *const words[] = {"a", "b", "", "a*", "*", "#", "#"};
    char *end = stpcpy(text, "");
    for (uint64_t i = 0, count = random_below(state, 5); i < count; i++)
        end = stpcpy(stpcpy(end, i ? "." : ""), words[random_below(state, choices)]);
    return text;
}

TEST_ONCE(bus_routes_random_patterns_as_the_broker_does) {
    uint64_t state = 11;
    char text[32];
    tine_bus *bus = tine_bus_new(NULL);
    tine_amqp *link = new_link((tine_amqp_options){0});
    for (intptr_t i = 0; i < PATTERNS; i++) {
        const char *pattern = i == 0 ? "" : random_words(text, &state, 7);
        OK(tine_bus_subscribe(bus, pattern, note_local, as_pointer(i), NULL, NULL));
        consume(link, (tine_amqp_consumer_options){
                          .pattern = pattern, .handler = note_remote, .ctx = as_pointer(i)});
    }
    int total = 0;
    for (long number = 0; number < TOPICS; number++) {
        int matched =
            tine_bus_publish(bus, random_words(text, &state, 6), &number, sizeof number, ALWAYS);
        CHECK_EQUAL(send_number(link, text, number, ALWAYS), matched ? 0 : -ENXIO);
        total += matched;
    }
    SLEEP_UNTIL(distinct >= total);
    tine_amqp_free(link);
    tine_bus_free(bus);
    CHECK(total > 2 * TOPICS);
    for (int i = 0; i < PATTERNS * TOPICS; i++)
        CHECK_EQUAL(routed[0][i / TOPICS][i % TOPICS], routed[1][i / TOPICS][i % TOPICS]);
}

static int count_event(const char *topic, const void *data, size_t size, void *counter) {
    *(atomic_int *)counter += !strcmp(topic, "chat.hello") && size == 2 && !memcmp(data, "hi", 2);
    return 0;
}

TEST(two_buses_share_their_topics_without_an_echo) {
    struct {
        tine_bus *bus;
        tine_amqp *link;
        tine_queue *outgoing;
        atomic_int seen;
    } sides[2] = {0}, *side;
    for (side = sides; side < sides + 2; side++) {
        side->bus = tine_bus_new(NULL);
        side->link = new_link((tine_amqp_options){0});
        OK(tine_bus_subscribe(side->bus, "#", count_event, &side->seen, NULL, NULL));
        OK(tine_queue_new(side->bus, "chat.#", NULL, &side->outgoing));
        OK(tine_queue_join(side->outgoing,
                           &(tine_consumer_options){tine_amqp_forward, .ctx = side->link}, NULL));
        consume(side->link, (tine_amqp_consumer_options){.pattern = "chat.#", .bus = side->bus});
    }
    for (int i = 0; i < 100; i++)
        CHECK_EQUAL(tine_bus_publish(sides[i % 2].bus, "chat.hello", "hi", 2, ALWAYS), 2);
    OK(tine_amqp_publish(sides[0].link, &(tine_message){"chat.hello", "hi", .size = 2}, ALWAYS));
    SLEEP_UNTIL(sides[0].seen >= 101 && sides[1].seen >= 101);
    for (side = sides; side < sides + 2; side++) {
        tine_queue_free(side->outgoing);
        tine_amqp_free(side->link);
        tine_bus_free(side->bus);
        CHECK_EQUAL(side->seen, 101);
    }
}

static long next_of_key[KEYS];

static uint64_t key_of(const tine_message *message, void *unused) {
    return unused ? 0 : (uint64_t)number_in(message) % KEYS;
}

static int check_order(const tine_message *message, void *unused) {
    long number = number_in(message);
    if (number % 7 == 0 && message->attempt == 1) return -EIO;
    tine_sleep(number % 3 * 100 * TINE_US);
    /* Its messages pass through the broker, where ThreadSanitizer cannot follow. */
    CHECK_EQUAL(__atomic_fetch_add(&next_of_key[number % KEYS], 1, __ATOMIC_SEQ_CST),
                number / KEYS);
    return note(message, unused);
}

TEST(keys_stay_in_order_through_retries_and_a_change_of_consumer) {
    tine_amqp *links[] = {new_link((tine_amqp_options){0}), new_link((tine_amqp_options){0})};
    tine_amqp_consumer_options options = {own_name("queue"), .prefetch = 20, .handler = check_order,
                                          .concurrency = 8,
                                          .handling = {.key = key_of, .backoff = TINE_MS}};
    tine_amqp_consumer *first = consume(links[0], options);
    consume(links[1], options);
    for (long number = 0; number < 300; number++) {
        OK(send_number(links[0], "a", number, ALWAYS));
        if (number == 150) tine_amqp_leave(first);
    }
    SLEEP_UNTIL(distinct == 300);
    for (int i = 0; i < 2; i++) tine_amqp_free(links[i]);
}

static int fail_odd(const tine_message *message, void *unused) {
    return number_in(message) % 2 && !unused ? -ECANCELED : 0;
}

static void count_dead(const tine_message *message, int error, void *counter) {
    CHECK(error == -ECANCELED && message->attempt == 2);
    count(message, counter);
}

TEST_ONCE(message_that_is_given_up_goes_to_the_dead_queue) {
    atomic_int dead = 0;
    tine_amqp *link = new_link((tine_amqp_options){0});
    tine_queue_options handling = {
        .attempts = 2, .backoff = 1, .dead_letter = count_dead, .ctx = &dead};
    consume(link, (tine_amqp_consumer_options){own_name("queue"), "a", .handler = fail_odd,
                                               .handling = handling});
    for (long number = 0; number < 10; number++) OK(send_number(link, "a", number, ALWAYS));
    char name[80];
    sprintf(name, "%s.dead", own_name("queue"));
    consume(link, (tine_amqp_consumer_options){name, .exists = true, .handler = note});
    SLEEP_UNTIL(distinct == 5);
    CHECK(dead == 5 && times_seen[1] && times_seen[9]);
    tine_amqp_free(link);
}

static int check_large(const tine_message *message, void *counter) {
    CHECK(message->size == 1 << 20 && ((const char *)message->data)[message->size - 1] == 'x' &&
          message->id);
    return count(message, counter);
}

TEST_ONCE(odd_header_or_a_deleted_queue_disturbs_no_other_consumer) {
    atomic_int seen = 0;
    tine_amqp *link = new_link((tine_amqp_options){0});
    consume(link,
            (tine_amqp_consumer_options){.pattern = "large", .handler = check_large, .ctx = &seen});
    consume(link, (tine_amqp_consumer_options){own_name("queue"), "a", .handler = note});

    char url[256];
    struct amqp_connection_info address;
    snprintf(url, sizeof url, "%s", server_setting("AMQP_URL"));
    amqp_connection_state_t other = amqp_new_connection();
    OK(amqp_parse_url(url, &address));
    OK(amqp_socket_open(amqp_tcp_socket_new(other), address.host, address.port));
    amqp_login(other, "/", 0, AMQP_DEFAULT_FRAME_SIZE, 0, AMQP_SASL_METHOD_PLAIN, address.user,
               address.password);
    CHECK(amqp_channel_open(other, 1));
    CHECK(amqp_queue_delete(other, 1, amqp_cstring_bytes(own_name("queue")), false, false));
    static char body[1 << 20];
    memset(body, 'x', sizeof body);
    amqp_table_entry_t nameless = {amqp_cstring_bytes(""), {AMQP_FIELD_KIND_I32, .value.i32 = 1}};
    amqp_basic_properties_t properties = {AMQP_BASIC_HEADERS_FLAG, .headers = {1, &nameless}};
    OK(amqp_basic_publish(other, 1, amqp_cstring_bytes(own_name("exchange")),
                          amqp_cstring_bytes("large"), false, false, &properties,
                          (amqp_bytes_t){sizeof body, body}));
    amqp_channel_close(other, 1, AMQP_REPLY_SUCCESS);
    amqp_destroy_connection(other);

    SLEEP_UNTIL(seen == 1 && losses == 1);
    while (!distinct) {
        int error = send_number(link, "a", 1, ALWAYS);
        CHECK(tine_sleep(20 * TINE_MS) == 0 && (!error || error == -ENXIO));
    }
    tine_amqp_free(link);
    CHECK(connections == 1 && losses == 1);
}

static int reports[2];

static int report_and_hang(const tine_message *message, void *unused) {
    char number = (char)number_in(message);
    CHECK(write(reports[1], &number, 1) == 1 && !unused);
    return number < 2 ? 0 : tine_sleep(ALWAYS);
}

TEST_ONCE(killed_consumers_messages_are_delivered_again_and_it_had_only_its_prefetch) {
    tine_amqp_consumer_options options = {own_name("queue"), .prefetch = 3,
                                          .handler = report_and_hang, .concurrency = 9};
    OK(pipe(reports));
    pid_t child = fork();
    if (child == 0) {
        tine_amqp *link = new_link((tine_amqp_options){0});
        consume(link, options);
        for (long number = 0; number < 10; number++) OK(send_number(link, "a", number, ALWAYS));
        CHECK_EQUAL(write(reports[1], "\x7f", 1), 1);
        pause();
    }
    char seen[6]; /* two that were acknowledged, three in hand, and the end of sending */
    OK(tine_read_all(reports[0], seen, sizeof seen, NULL, ALWAYS));
    tine_amqp *link = new_link((tine_amqp_options){0});
    options.handler = note;
    consume(link, options);
    SLEEP_UNTIL(distinct == 5);
    CHECK(!times_seen[4] && times_seen[5]);
    OK(kill(child, SIGKILL));
    SLEEP_UNTIL(distinct == 8);
    CHECK(waitpid(child, NULL, 0) == child && !times_seen[0] && !times_seen[1]);
    tine_amqp_free(link);
}

static atomic_long next_number;
static atomic_int confirmed, refused;
static atomic_bool is_confirmed[MOST];

static int keep_publishing(void *unused) {
    for (long number; !tine_sleep(5 * TINE_MS) && (number = next_number++) < MOST;) {
        int error = send_number(shared, "a", number, tine_in(200 * TINE_MS));
        CHECK(!error || error == -ETIMEDOUT || error == -ECONNRESET || error == -ECANCELED);
        is_confirmed[number] = !error;
        ++*(error ? &refused : &confirmed);
    }
    return unused != NULL;
}

static void await_more(atomic_int *counter, int more) {
    int before = *counter;
    SLEEP_UNTIL(*counter >= before + more);
}

static tine_event gate;

static int note_later(const tine_message *message, void *unused) {
    return wait_for_event(&gate) + note(message, unused);
}

TEST_ONCE(no_confirmed_message_is_lost_when_the_broker_is_killed) {
    shared = new_link((tine_amqp_options){0});
    consume(shared, (tine_amqp_consumer_options){own_name("queue"), .handler = note_later});
    TINE_SCOPE(scope);
    for (int i = 0; i < 20; i++) SPAWN(scope, keep_publishing, NULL);
    await_more(&confirmed, 500);
    control_server("kill", "rabbitmq");
    await_more(&refused, 40);
    control_server("start", "rabbitmq");
    await_more(&confirmed, 500);
    tine_scope_cancel(scope);
    FINISH(scope);
    tine_event_set(&gate);
    for (long number = 0; number < MOST; number++)
        SLEEP_UNTIL(!is_confirmed[number] || times_seen[number]);
    tine_amqp_free(shared);
    CHECK(connections == 2 && losses > 1 && losses < 30);
}

static int publish_in_vain(tine_time deadline) { return send_number(shared, "a", 0, deadline); }

TEST_ONCE(frozen_broker_holds_up_no_call_and_is_noticed_by_heartbeats) {
    shared = new_link((tine_amqp_options){.allow_unroutable = true, .heartbeat = TINE_SEC});
    tine_amqp *stuck = new_link((tine_amqp_options){.allow_unroutable = true});
    OK(publish_in_vain(ALWAYS));
    OK(send_number(stuck, "a", 0, ALWAYS));
    control_server("pause", "rabbitmq");
    check_waits(publish_in_vain);
    static char large[20 << 20];
    CHECK_EQUAL(tine_amqp_publish(stuck, &(tine_message){"a", large, .size = sizeof large},
                                  tine_in(300 * TINE_MS)),
                -ETIMEDOUT);
    tine_amqp_free(stuck);
    SLEEP_UNTIL(has_missed_heartbeats);
    control_server("resume", "rabbitmq");
    OK(publish_in_vain(ALWAYS));
    tine_amqp_free(shared);
}

static int result_with(const char *url, tine_amqp_options options) {
    options.allow_unroutable = true;
    tine_amqp *link = link_to(url, options);
    int result = send_number(link, "a", 0, ALWAYS);
    tine_amqp_free(link);
    return result;
}

TEST_ONCE(tls_works_only_with_a_trusted_certificate_for_that_host) {
    const char *url = server_setting("AMQPS_URL"), *certificate = server_setting("TLS_CERTIFICATE");
    OK(result_with(url, (tine_amqp_options){.authorities = certificate}));
    CHECK_EQUAL(result_with(url, (tine_amqp_options){0}), -EKEYREJECTED);
    CHECK_EQUAL(result_with(url, (tine_amqp_options){.authorities = "missing.pem"}), -EKEYREJECTED);
    char by_number[256];
    sprintf(by_number, "%.*s@127.0.0.1%s", (int)strcspn(url, "@"), url, strrchr(url, ':'));
    CHECK_EQUAL(result_with(by_number, (tine_amqp_options){.authorities = certificate}),
                -EKEYREJECTED);
}

static void log_in_wrongly(void) {
    char url[256];
    sprintf(url, "amqp://nobody:secret%s", strchr(server_setting("AMQP_URL"), '@'));
    OK(tine_amqp_new(url, NULL, &shared));
    CHECK_EQUAL(publish_in_vain(ALWAYS), -EACCES);
    tine_amqp_free(shared);
}

TEST_ONCE(refusals_reach_the_caller_and_no_credential_is_logged) {
    struct child child = run_in_child(log_in_wrongly);
    CHECK(child.status == 0 && strstr(child.errors, "ACCESS_REFUSED"));
    CHECK(!strstr(child.errors, "secret") && !strstr(child.errors, "nobody"));

    const char *url = server_setting("AMQP_URL");
    tine_amqp *link = new_link((tine_amqp_options){0});
    tine_amqp_consumer_options options = {own_name("queue"), .handler = note};
    consume(link, options);
    CHECK_EQUAL(result_with(url, (tine_amqp_options){.kind = TINE_FANOUT}), -EPROTO);
    char with_slash[256];
    sprintf(with_slash, "%s/", url);
    OK(result_with(with_slash, (tine_amqp_options){.exchange = "other"}));
    options.handling.key = key_of;
    CHECK_EQUAL(tine_amqp_consume(link, &options, NULL, ALWAYS), -EPROTO);
    OK(send_number(link, "a", 0, ALWAYS));
    SLEEP_UNTIL(distinct == 1);
    CHECK_EQUAL(tine_amqp_consume(link, &(tine_amqp_consumer_options){0}, NULL, ALWAYS), -EINVAL);
    tine_amqp_free(link);
    CHECK_EQUAL(tine_amqp_new("http://127.0.0.1", NULL, &link), -EINVAL);
    CHECK_EQUAL(tine_amqp_new(url, &(tine_amqp_options){.authorities = "unused.pem"}, &link),
                -EINVAL);
}
