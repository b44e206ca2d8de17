#include "support/flow.h"

#define KEYS 7

static tine_bus *bus;
static tine_queue *queue;
static atomic_int dead, last_error;

static long number_in(const tine_message *message) { return *(const long *)message->data; }

static uint64_t key_of(const tine_message *message, void *unused) {
    return unused ? 0 : (uint64_t)number_in(message) % KEYS;
}

static void note_dead(const tine_message *message, int error, void *unused) {
    CHECK(strcmp(message->topic, "job") == 0 && !unused);
    last_error = error;
    dead++;
}

static void new_queue(tine_queue_options options) {
    if (!options.dead_letter) options.dead_letter = note_dead;
    bus = tine_bus_new(NULL);
    OK(tine_queue_new(bus, "job", &options, &queue));
}

static tine_consumer *join(tine_consumer_options options) {
    tine_consumer *consumer = NULL;
    OK(tine_queue_join(queue, &options, &consumer));
    return consumer;
}

static void publish(long from, long to) {
    for (long number = from; number < to; number++)
        CHECK_EQUAL(tine_bus_publish(bus, "job", &number, sizeof number, ALWAYS), 1);
}

static const tine_message *pull(tine_consumer *consumer, long number, unsigned attempt) {
    const tine_message *message = NULL;
    OK(tine_consumer_pull(consumer, &message, ALWAYS));
    CHECK(number_in(message) == number && message->attempt == attempt);
    return message;
}

static tine_consumer *puller;

static int pull_in_vain(tine_time deadline) {
    return tine_consumer_pull(puller, &(const tine_message *){NULL}, deadline);
}

static int drain(tine_time deadline) { return tine_queue_drain(queue, deadline); }

TEST(pulls_stop_at_the_prefetch_and_a_leavers_messages_go_to_another) {
    new_queue((tine_queue_options){0});
    puller = join((tine_consumer_options){.prefetch = 2});
    check_waits(pull_in_vain);
    publish(0, 4);
    const tine_message *first = pull(puller, 0, 1);
    uint64_t id = pull(puller, 1, 1)->id;
    check_waits(pull_in_vain);
    check_waits(drain);
    CHECK(id && id != first->id);
    tine_consumer *other = join((tine_consumer_options){0});
    CHECK_EQUAL(tine_consumer_settle(other, first, 0), -EINVAL);
    OK(tine_consumer_settle(puller, first, 0));
    CHECK_EQUAL(tine_consumer_settle(puller, first, 0), -EINVAL);
    pull(puller, 2, 1);
    tine_consumer_leave(puller);
    tine_queue_close(queue);
    CHECK_EQUAL(tine_bus_publish(bus, "job", NULL, 0, ALWAYS), 0);
    for (long number = 1; number < 4; number++) {
        const tine_message *message = pull(other, number, number < 3 ? 2 : 1);
        CHECK_EQUAL(message->id == id, number == 1);
        OK(tine_consumer_settle(other, message, 0));
    }
    puller = other;
    CHECK(pull_in_vain(ALWAYS) == -EPIPE && drain(TINE_NO_WAIT) == 0);
    CHECK(tine_queue_count(queue).handled == 4 && !dead);
    tine_bus_free(bus);
}

TEST(id_is_the_publishers_or_else_the_same_in_every_queue) {
    new_queue((tine_queue_options){0});
    tine_consumer *first = join((tine_consumer_options){0});
    OK(tine_queue_new(bus, "#", &(tine_queue_options){.dead_letter = note_dead}, &queue));
    tine_consumer *second = join((tine_consumer_options){0});
    for (uint64_t id = 0; id < 2; id++) {
        CHECK_EQUAL(
            tine_bus_send(bus, &(tine_message){"job", &(long){5}, 8, .id = id}, NULL, ALWAYS), 2);
        uint64_t given = pull(first, 5, 1)->id;
        CHECK(pull(second, 5, 1)->id == given && (id ? given == id : given != 0));
    }
    tine_bus_free(bus);
    CHECK(dead == 4 && last_error == -ECANCELED);
}

TEST(message_that_waits_for_its_retry_holds_up_only_its_key) {
    new_queue((tine_queue_options){.key = key_of, .backoff = 1000 * TINE_SEC});
    puller = join((tine_consumer_options){0});
    publish(0, KEYS + 2);
    OK(tine_consumer_settle(puller, pull(puller, 0, 1), -EIO));
    const tine_message *one = pull(puller, 1, 1);
    for (long number = 2; number < KEYS; number++)
        OK(tine_consumer_settle(puller, pull(puller, number, 1), 0));
    CHECK_EQUAL(pull_in_vain(tine_in(TINE_MS)), -ETIMEDOUT);
    OK(tine_consumer_settle(puller, one, 0));
    OK(tine_consumer_settle(puller, pull(puller, KEYS + 1, 1), 0));
    tine_queue_free(queue);
    CHECK_EQUAL(dead, 2);
    tine_bus_free(bus);
}

TEST_ONCE(dropping_the_oldest_keeps_each_key_in_order) {
    new_queue((tine_queue_options){.capacity = 3, .when_full = TINE_DROP_OLDEST, .key = key_of});
    puller = join((tine_consumer_options){0});
    publish(0, 1);
    const tine_message *first = pull(puller, 0, 1);
    const long numbers[] = {KEYS, 1, 1 + KEYS, 2L * KEYS, 3L * KEYS};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) publish(numbers[i], numbers[i] + 1);
    OK(tine_consumer_settle(puller, first, 0));
    for (size_t i = 2; i < COUNT_OF(numbers); i++)
        OK(tine_consumer_settle(puller, pull(puller, numbers[i], 1), 0));
    CHECK_EQUAL(tine_queue_count(queue).dropped, 2);
    tine_bus_free(bus);
}

static tine_time attempted_at[6];

static int always_fail(const tine_message *message, void *unused) {
    attempted_at[message->attempt - 1] = tine_now();
    return unused ? 0 : -EIO;
}

TEST(failed_message_is_retried_with_back_off_and_then_dead_lettered) {
    new_queue((tine_queue_options){.attempts = 6, .backoff = TINE_MS, .max_backoff = 4 * TINE_MS});
    join((tine_consumer_options){.handler = always_fail});
    publish(0, 1);
    OK(tine_bus_drain(bus, ALWAYS));
    for (int i = 0; i < 5; i++)
        CHECK(attempted_at[i + 1] - attempted_at[i] >= TINE_MS << (i < 2 ? i : 2));
    tine_queue_counts counts = tine_queue_count(queue);
    CHECK(counts.retried == 5 && counts.failed == 1 && dead == 1 && last_error == -EIO);
    tine_bus_free(bus);
}

static struct gauge gauges[2];

static int overlap(const tine_message *message, void *gauge) {
    gauge_enter(gauge);
    SLEEP_UNTIL(gauges[0].most == 2 && gauges[1].most == 3);
    tine_yield();
    ((struct gauge *)gauge)->now--;
    return message == NULL;
}

TEST(each_handler_reaches_its_concurrency_and_leaving_waits_for_its_calls) {
    new_queue((tine_queue_options){.capacity = 8});
    tine_consumer *leaver = join((tine_consumer_options){overlap, &gauges[0], .concurrency = 2});
    join((tine_consumer_options){overlap, &gauges[1], .concurrency = 3});
    publish(0, 100);
    tine_consumer_leave(leaver);
    CHECK_EQUAL(gauges[0].now, 0);
    publish(100, 200);
    OK(drain(ALWAYS));
    CHECK(gauges[0].most == 2 && gauges[1].most == 3 && tine_queue_count(queue).handled == 200);
    tine_bus_free(bus);
}

/* Plain variables, so that ThreadSanitizer checks that a key has one handler at a time. */
static long next_of_key[KEYS];

static void finish_in_order(const tine_message *message, int error, void *unused) {
    long *next = &next_of_key[key_of(message, unused)];
    CHECK_EQUAL(number_in(message) / KEYS, (*next)++);
    dead += error < 0;
}

static int handle_at_random(const tine_message *message, void *unused) {
    uint64_t state = (uint64_t)number_in(message) * 8 + message->attempt;
    if (!random_below(&state, 4)) tine_yield();
    if (!random_below(&state, 5)) return -EIO;
    finish_in_order(message, 0, unused);
    return 0;
}

static int keep_pulling(void *unused) {
    for (int error = 0; error != -EPIPE;) {
        tine_consumer *consumer = join((tine_consumer_options){.prefetch = 2});
        const tine_message *message;
        for (int i = 0; i < 5 && !(error = tine_consumer_pull(consumer, &message, tine_in(99999)));
             i++)
            if (i < 4)
                OK(tine_consumer_settle(consumer, message, handle_at_random(message, unused)));
        tine_consumer_leave(consumer);
    }
    return 0;
}

TEST(every_message_ends_once_and_each_key_in_order_through_failures_and_leavers) {
    tine_executor *threads = new_executor((tine_executor_options){.limit = 2, .on_threads = true});
    for (int variant = 0; variant < 4; variant++) {
        memset(next_of_key, 0, sizeof next_of_key);
        dead = 0;
        new_queue((tine_queue_options){.capacity = variant % 2 ? 3 : 100,
                                       .executor = variant < 2 ? NULL : threads,
                                       .key = key_of,
                                       .attempts = 2,
                                       .backoff = TINE_US,
                                       .dead_letter = finish_in_order});
        TINE_SCOPE(scope);
        SPAWN(scope, keep_pulling, NULL);
        join((tine_consumer_options){.handler = handle_at_random, .concurrency = 2});
        const long rounds = ROUNDS(30), each = 10L * KEYS;
        for (long round = 0; round < rounds; round++) {
            tine_consumer *visitor = join((tine_consumer_options){.handler = handle_at_random});
            publish(round * each, (round + 1) * each);
            tine_consumer_leave(visitor);
        }
        tine_queue_close(queue);
        FINISH(scope);
        tine_queue_counts counts = tine_queue_count(queue);
        CHECK((long)(counts.handled + counts.failed) == rounds * each &&
              (int)counts.failed == dead);
        for (int key = 0; key < KEYS; key++) CHECK_EQUAL(next_of_key[key], rounds * 10);
        tine_bus_free(bus);
    }
    tine_executor_free(threads);
}

static int free_own_queue(const tine_message *message, void *unused) {
    CHECK(drain(ALWAYS) == -EINVAL && number_in(message) == 0 && !unused);
    tine_consumer_leave(puller);
    tine_queue_free(queue);
    return -EIO;
}

TEST(handler_can_leave_and_free_its_queue) {
    new_queue((tine_queue_options){0});
    publish(0, 3);
    OK(tine_queue_join(queue, &(tine_consumer_options){.handler = free_own_queue}, &puller));
    tine_bus_free(bus);
    CHECK_EQUAL(dead, 3);
}

static atomic_int handled;

static int pass_to_jobs(const tine_message *message, void *unused) {
    if (!unused) publish(number_in(message), number_in(message) + 3);
    return 0;
}

static int count_handled(const tine_message *message, void *unused) {
    handled += message && !unused;
    return 0;
}

static void publish_as_dead(const tine_message *message, int error, void *unused) {
    CHECK(error == -ECANCELED && !unused);
    CHECK_EQUAL(tine_bus_publish(bus, "dead", message->data, message->size, ALWAYS), 1);
}

TEST(freeing_a_bus_frees_its_blocked_handlers_and_delivers_dead_letters) {
    bus = tine_bus_new(NULL);
    OK(tine_queue_new(bus, "dead", NULL, &queue));
    join((tine_consumer_options){.handler = count_handled});
    OK(tine_queue_new(bus, "start", NULL, &queue));
    join((tine_consumer_options){.handler = pass_to_jobs});
    OK(tine_queue_new(
        bus, "job", &(tine_queue_options){.capacity = 1, .dead_letter = publish_as_dead}, &queue));
    CHECK_EQUAL(tine_bus_publish(bus, "start", &(long){0}, sizeof(long), ALWAYS), 1);
    await_waiters(queue, 1);
    tine_bus_free(bus);
    CHECK_EQUAL(handled, 3);
}

static int fail_with_number(const tine_message *message, void *unused) {
    return unused ? 0 : -(int)number_in(message);
}

TEST(no_back_off_is_waited_for_when_there_will_be_no_attempt) {
    tine_executor *executor = new_executor((tine_executor_options){0});
    new_queue((tine_queue_options){.executor = executor, .backoff = 1000 * TINE_SEC});
    join((tine_consumer_options){.handler = fail_with_number});
    publish(ENOTRECOVERABLE, ENOTRECOVERABLE + 2);
    SLEEP_UNTIL(tine_queue_count(queue).retried == 1);
    CHECK(dead == 1 && last_error == -ENOTRECOVERABLE);
    tine_executor_free(executor);
    tine_bus_free(bus);
    CHECK(dead == 2 && last_error == -ESHUTDOWN);
}

static int pull_until_closed(void *unused) {
    for (const tine_message *message; tine_consumer_pull(puller, &message, ALWAYS) == 0;)
        OK(tine_consumer_settle(puller, message, count_handled(message, unused)));
    return 0;
}

TEST(many_coroutines_can_pull_through_one_consumer) {
    new_queue((tine_queue_options){0});
    puller = join((tine_consumer_options){.prefetch = 2});
    TINE_SCOPE(scope);
    for (int i = 0; i < 100; i++) SPAWN(scope, pull_until_closed, NULL);
    publish(0, 2000);
    tine_queue_close(queue);
    FINISH(scope);
    CHECK_EQUAL(handled, 2000);
    tine_bus_free(bus);
}

static int fail_at_first(const tine_message *message, void *unused) {
    return message->attempt == 1 && !unused ? -EIO : handled++;
}

static void use_queue(void) {
    handled = dead = 0;
    int accepted = 0;
    tine_queue_options options = {.key = key_of, .backoff = 1, .dead_letter = note_dead};
    if ((bus = tine_bus_new(NULL)) && tine_queue_new(bus, "job", &options, &queue) == 0) {
        tine_queue_join(queue, &(tine_consumer_options){.handler = fail_at_first}, NULL);
        for (long i = 0; i < 3; i++)
            accepted += tine_bus_publish(bus, "job", &i, sizeof i, ALWAYS) == 1;
    }
    tine_bus_free(bus);
    CHECK_EQUAL(handled + dead, accepted);
}

TEST_ONCE(kth_allocation_of_a_queue_fails_cleanly) { with_each_allocation_failing(use_queue); }

TEST_ONCE(bad_arguments_to_a_queue_are_einval) {
    new_queue((tine_queue_options){0});
    tine_queue *other;
    CHECK_EQUAL(tine_queue_new(bus, "a", &(tine_queue_options){.backoff = -1}, &other), -EINVAL);
    CHECK_EQUAL(
        tine_queue_new(bus, "a", &(tine_queue_options){.when_full = TINE_RUN_IN_CALLER}, &other),
        -EINVAL);
    CHECK_EQUAL(tine_queue_join(queue, NULL, NULL), -EINVAL);
    CHECK_EQUAL(tine_queue_join(queue, &(tine_consumer_options){.concurrency = 2}, &puller),
                -EINVAL);
    puller = join((tine_consumer_options){.handler = always_fail});
    CHECK_EQUAL(pull_in_vain(ALWAYS), -EINVAL);
    tine_bus_free(bus);
}
