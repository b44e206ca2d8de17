#include "flow/bus.h"
#include "support/flow.h"
#include "support/system.h"

static tine_bus *bus;
static tine_event gate;
static char trail[256];
static atomic_int calls, errors, last_error, releases;

static int publish(const char *topic, long number) {
    return tine_bus_publish(bus, topic, &number, sizeof number, ALWAYS);
}

static tine_subscription *subscribe_with(const char *pattern, tine_handler *handler,
                                         const void *ctx, tine_subscription_options options) {
    tine_subscription *subscription = NULL;
    OK(tine_bus_subscribe(bus, pattern, handler, (void *)ctx, &options, &subscription));
    return subscription;
}

#define SUBSCRIBE(pattern, handler, ctx, ...) \
    subscribe_with(pattern, handler, ctx, (tine_subscription_options){.reserved = {0}, __VA_ARGS__})

#define HANDLER(name)                                                                              \
    static int name(__attribute__((unused)) const char *topic,                                     \
                    __attribute__((unused)) const void *data, __attribute__((unused)) size_t size, \
                    __attribute__((unused)) void *ctx)

#define NUMBER (*(const long *)data)

static void expect_trail(const char *wanted) {
    if (strcmp(trail, wanted) != 0) check_failed(trail, __FILE__, __LINE__);
    *trail = '\0';
}

HANDLER(write_ctx) {
    stpcpy(trail + strlen(trail), ctx);
    return 0;
}
HANDLER(write_number) {
    sprintf(trail + strlen(trail), "%ld", NUMBER);
    return 0;
}
HANDLER(fail) { return -EIO; }
HANDLER(count) {
    calls++;
    return 0;
}
HANDLER(wait_then_write) {
    calls++;
    wait_for_event(&gate);
    return write_number(topic, data, size, ctx);
}

static bool is_even(const char *topic, const void *data, size_t size, void *ctx) {
    return topic && size && ctx && NUMBER % 2 == 0;
}

static const void *last_subscriber;

static void note_error(const tine_message *message, int error, void *subscriber, void *ctx) {
    CHECK(message->topic && message->id && !message->release && ctx == &errors);
    __atomic_store_n(&last_subscriber, subscriber, __ATOMIC_SEQ_CST);
    last_error = error;
    errors++;
}

static void new_bus(void) {
    bus = tine_bus_new(&(tine_bus_options){.on_error = note_error, .ctx = &errors});
    CHECK(bus);
}

static void run_inline(void) {
    errors = 0;
    new_bus();
    SUBSCRIBE("order.#", write_ctx, "a", );
    SUBSCRIBE("order.paid", fail, &calls, );
    tine_subscription *even = SUBSCRIBE("*.paid", write_ctx, "b", .condition = is_even);
    SUBSCRIBE("order.paid", write_ctx, "c", );
    CHECK(publish("order.paid", 2) == 4 && publish("order.paid", 1) == 3 &&
          publish("other", 0) == 0);
    tine_bus_unsubscribe(even);
    CHECK_EQUAL(publish("order.paid", 2), 3);
    expect_trail("abcacac");
    CHECK(errors == 3 && last_error == -EIO && last_subscriber == &calls);
    tine_bus_free(bus);
}

TEST(inline_handlers_run_in_order_and_a_failure_reaches_only_the_error_handler) {
    in_every_context(run_inline);
}

TEST_ONCE(inline_bus_starts_no_thread) {
    run_inline();
    CHECK_EQUAL(threads_named("tine-").count, 0);
}

static void fail_unseen(void) {
    bus = tine_bus_new(NULL);
    SUBSCRIBE("#", fail, NULL, );
    publish("two\nlines%s", 0);
    tine_bus_free(bus);
}

TEST_ONCE(failure_without_an_error_handler_is_one_line_on_stderr) {
    CHECK(strstr(run_in_child(fail_unseen).errors, "tine: a subscriber to two?lines%s failed"));
}

HANDLER(write_announcement) {
    return write_ctx(topic, data, size, *(tine_bus *const *)data == bus ? ctx : (char[]){"^"});
}

TEST_ONCE(events_pass_to_the_parent_and_a_bus_announces_itself) {
    tine_bus *parent = bus =
        tine_bus_new(&(tine_bus_options){.on_unmatched = write_ctx, .ctx = (char[]){"?"}});
    SUBSCRIBE("up.#", write_ctx, "P", );
    SUBSCRIBE(TINE_BUS_CLOSING, write_announcement, "X", );
    bus = tine_bus_new(&(tine_bus_options){.parent = parent});
    SUBSCRIBE("*.down", write_ctx, "c", );
    SUBSCRIBE("tine.#", write_ctx, "!", );
    SUBSCRIBE(TINE_BUS_STARTED, write_announcement, "s", );
    SUBSCRIBE(TINE_BUS_CLOSING, write_announcement, "x", );
    CHECK_EQUAL(tine_bus_start(bus, ALWAYS), 1);
    CHECK_EQUAL(tine_bus_start(bus, ALWAYS), -EALREADY);
    CHECK(publish("up.down", 0) == 2 && publish("up", 0) == 1 && publish("nowhere", 0) == 0);
    CHECK_EQUAL(tine_bus_publish(parent, "a.down", NULL, 0, ALWAYS), 0);
    tine_bus_free(bus);
    tine_bus_free(parent);
    expect_trail("scPP??xX^");
}

static tine_subscription *subscriptions[3];

static void count_release(void *unused) {
    (void)unused;
    releases++;
}

HANDLER(rearrange) {
    tine_bus_unsubscribe(subscriptions[0]);
    tine_bus_unsubscribe(subscriptions[1]);
    CHECK_EQUAL(releases, 1);
    SUBSCRIBE("a", write_ctx, "n", );
    CHECK_EQUAL(tine_bus_drain(bus, ALWAYS), -EINVAL);
    return publish("a", 0) == 2 ? 0 : -1;
}

HANDLER(echo) {
    calls++;
    return publish(topic, 0);
}

TEST(handler_can_publish_subscribe_and_unsubscribe) {
    new_bus();
    subscriptions[0] = SUBSCRIBE("a", rearrange, NULL, .release = count_release);
    subscriptions[1] = SUBSCRIBE("a", write_ctx, "gone", .release = count_release);
    SUBSCRIBE("a", write_ctx, "o", );
    CHECK(publish("a", 0) == 2 && releases == 2 && !errors);
    expect_trail("ono");
    SUBSCRIBE("echo", echo, NULL, );
    CHECK(publish("echo", 0) == 1 && calls == 64 && errors == 1 && last_error == -ELOOP);
    tine_bus_free(bus);
}

static int publish_seven(void *unused) { return publish("a", 7) < 0 || unused ? -1 : 0; }
static int unsubscribe(void *subscription) {
    tine_bus_unsubscribe(subscription);
    releases++;
    return 0;
}

HANDLER(unsubscribe_in_child) {
    if (ctx) return tine_blocking(unsubscribe, subscriptions[0]);
    TINE_SCOPE(scope);
    return tine_spawn(scope, unsubscribe, subscriptions[0]);
}

TEST(coroutine_or_blocking_call_of_a_handler_can_unsubscribe_it) {
    new_bus();
    for (int blocks = 0; blocks < 2; blocks++) {
        subscriptions[0] = SUBSCRIBE("a", unsubscribe_in_child, as_pointer(blocks), );
        CHECK(publish("a", 0) == 1 && publish("a", 1) == 0 && releases == blocks + 1);
    }
    tine_bus_free(bus);
}

TEST(unsubscribe_waits_for_its_own_calls_and_for_no_others) {
    new_bus();
    for (int i = 0; i < 3; i++)
        subscriptions[i] = SUBSCRIBE("a", i == 1 ? wait_then_write : write_ctx, "w", );
    TINE_SCOPE(scope);
    SPAWN(scope, publish_seven, NULL);
    SLEEP_UNTIL(calls == 1);
    tine_bus_unsubscribe(subscriptions[0]);
    tine_bus_unsubscribe(subscriptions[2]);
    SPAWN(scope, unsubscribe, subscriptions[1]);
    tine_sleep(2 * TINE_MS);
    CHECK_EQUAL(releases, 0);
    tine_event_set(&gate);
    FINISH(scope);
    expect_trail("w7");
    tine_bus_free(bus);
}

static atomic_bool is_over;

HANDLER(use_ctx) {
    if (NUMBER % 64 == 0) tine_yield();
    return *(int *)ctx == 1 ? 0 : -EFAULT;
}

static int keep_publishing(void *unused) {
    for (long number = 0; !is_over; number++) CHECK(publish("a.b", number) >= 2);
    return unused != NULL;
}

static void *keep_publishing_on_thread(void *unused) {
    keep_publishing(unused);
    return NULL;
}

TEST(ctx_is_never_used_after_unsubscribe_returns) {
    tine_executor *executor = new_executor((tine_executor_options){0});
    for (int publishers_fence = 0; publishers_fence < 2; publishers_fence++) {
        new_bus();
        bus->publishers_fence |= publishers_fence;
        is_over = false;
        SUBSCRIBE("a.*", count, NULL, );
        SUBSCRIBE("#", count, NULL, );
        TINE_SCOPE(scope, .migrate = publishers_fence);
        SPAWN(scope, keep_publishing, NULL);
        pthread_t thread = start_thread(keep_publishing_on_thread, NULL, 0);
        for (int round = 0; round < ROUNDS(100); round++) {
            int alive[3] = {1, 1, 1};
            for (int i = 0; i < 3; i++)
                subscriptions[i] = SUBSCRIBE(i ? "a.b" : "#.b", use_ctx, &alive[i],
                                             .executor = round % 9 == i ? executor : NULL);
            busy_for_ns((uint64_t)round * 100);
            for (int i = 0; i < 3; i++) tine_bus_unsubscribe(subscriptions[i]), alive[i] = 0;
        }
        is_over = true;
        pthread_join(thread, NULL);
        FINISH(scope);
        tine_bus_free(bus);
    }
    tine_executor_free(executor);
    CHECK_EQUAL(errors, 0);
}

static tine_executor *executor;

/* Event 0 is being handled, at the gate, and 1 and 2 fill the queue. */
static void fill(tine_overflow policy) {
    if (!executor) executor = new_executor((tine_executor_options){.limit = 1});
    calls = 0;
    gate = (tine_event){0};
    new_bus();
    subscriptions[0] = SUBSCRIBE("a", wait_then_write, trail, .executor = executor, .capacity = 2,
                                 .when_full = policy);
    for (long number = 0; number < 3; number++) {
        CHECK_EQUAL(publish("a", number), 1);
        SLEEP_UNTIL(calls == 1);
    }
}

static void open_and_expect(const char *wanted) {
    tine_event_set(&gate);
    tine_bus_free(bus);
    expect_trail(wanted);
}

static int publish_late(tine_time deadline) {
    return tine_bus_publish(bus, "a", &(long){9}, 8, deadline);
}
static int drain(tine_time deadline) { return tine_bus_drain(bus, deadline); }

TEST(full_queue_waits_rejects_or_drops_and_the_others_still_get_the_event) {
    fill(TINE_WAIT_FOR_ROOM);
    check_waits(publish_late);
    check_waits(drain);
    TINE_SCOPE(scope);
    SPAWN(scope, publish_seven, NULL);
    await_waiters(subscriptions[0]->queue, 1);
    tine_event_set(&gate);
    FINISH(scope);
    open_and_expect("0127");

    fill(TINE_REJECT);
    SUBSCRIBE("a", write_ctx, "i", );
    size_t reached = 0;
    tine_message message = {"a", &(long){3}, sizeof(long), .release = count_release};
    CHECK_EQUAL(tine_bus_send(bus, &message, &reached, ALWAYS), -EAGAIN);
    tine_queue_counts counts = tine_subscription_count(subscriptions[0]);
    CHECK(reached == 1 && releases == 1 && last_error == -EAGAIN && last_subscriber == trail);
    CHECK(counts.rejected == 1 && counts.waiting == 2 && counts.in_hand == 1);
    open_and_expect("i012");

    for (tine_overflow policy = TINE_DROP_NEWEST; policy <= TINE_DROP_OLDEST; policy++) {
        fill(policy);
        CHECK(publish("a", 3) == 1 && tine_subscription_count(subscriptions[0]).dropped == 1);
        open_and_expect(policy == TINE_DROP_NEWEST ? "012" : "023");
    }
    tine_executor_free(executor);
}

HANDLER(leave_at_once) {
    wait_for_event(&gate);
    tine_bus_unsubscribe(subscriptions[1]);
    calls++;
    return 0;
}

static int unsubscribe_in_job(void *out, void *subscription) {
    for (long number = 3; number < 6; number++) CHECK_EQUAL(publish("a", number), 1);
    return unsubscribe(subscription) || out;
}

TEST(unsubscribe_drains_the_queue_or_reports_what_was_in_it) {
    fill(TINE_WAIT_FOR_ROOM);
    tine_event_set(&gate);
    tine_bus_unsubscribe(subscriptions[0]);
    expect_trail("012");

    subscriptions[0] = SUBSCRIBE("a", write_number, NULL, .executor = executor);
    OK(tine_executor_submit(
        executor, &(tine_job){.run = unsubscribe_in_job, .arg = subscriptions[0]}, NULL, ALWAYS));
    OK(tine_executor_drain(executor, ALWAYS));
    expect_trail("345");

    gate = (tine_event){0};
    calls = releases = 0;
    subscriptions[1] =
        SUBSCRIBE("b", leave_at_once, NULL, .executor = executor, .release = count_release);
    for (int i = 0; i < 4; i++) CHECK_EQUAL(publish("b", i), 1);
    open_and_expect("");
    CHECK(calls == 1 && errors == 3 && last_error == -ECANCELED && releases == 1);
    tine_executor_free(executor);
}

TEST(events_of_an_executor_that_is_shut_down_are_reported) {
    fill(TINE_WAIT_FOR_ROOM);
    OK(tine_executor_shutdown(executor, TINE_NO_WAIT));
    CHECK(errors == 2 && last_error == -ESHUTDOWN);
    tine_executor_free(executor);
    CHECK_EQUAL(publish("a", 3), -EPIPE);
    open_and_expect("0");
}

static void free_pointee(void *data) { free(*(void **)data), releases++; }

HANDLER(read_pointee) {
    tine_yield();
    calls += **(const char *const *)data == 'x';
    return 0;
}

TEST(fanned_out_event_is_released_once_after_its_last_subscriber) {
    executor = new_executor((tine_executor_options){0});
    new_bus();
    for (int i = 0; i < 4; i++)
        SUBSCRIBE("a", read_pointee, NULL, .executor = i == 2 ? NULL : executor);
    for (int i = 0; i < 300; i++) {
        char *text = strdup("x");
        tine_message message = {i % 3 ? "a" : "b", &text, sizeof text, .release = free_pointee};
        CHECK_EQUAL(tine_bus_send(bus, &message, NULL, ALWAYS), i % 3 ? 4 : 0);
    }
    OK(tine_bus_drain(bus, ALWAYS));
    CHECK(calls == 800 && releases == 300);
    tine_bus_free(bus);
    tine_executor_free(executor);
}

HANDLER(branch_to) {
    calls++;
    for (int i = 0; NUMBER && i < 2; i++) CHECK_EQUAL(publish(ctx, NUMBER - 1), 1);
    return 0;
}

TEST(handlers_that_publish_to_each_others_full_queues_do_not_deadlock) {
    const char *names[] = {"0", "1", "2"};
    for (int variant = 0; variant < 18; variant++) {
        int length = variant % 3 + 1;
        tine_executor *executors[3];
        for (int i = 0; i < 3; i++)
            executors[i] =
                new_executor((tine_executor_options){.limit = (unsigned)variant / 6 + 1});
        calls = 0;
        new_bus();
        for (int i = 0; i < length; i++)
            SUBSCRIBE(names[i], branch_to, names[(i + 1) % length],
                      .executor = executors[variant % 2 ? i : 0], .capacity = 1);
        publish("0", 7);
        tine_bus_free(bus);
        CHECK(calls == 255 && !errors);
        for (int i = 0; i < 3; i++) tine_executor_free(executors[i]);
    }
}

HANDLER(amplify) {
    for (int i = 0; i < 10; i++) publish("b", 0);
    return tine_subscription_count(subscriptions[1]).waiting > 4 + 10 ? -ERANGE : 0;
}

TEST(queue_behind_a_handler_on_the_same_executor_stays_bounded) {
    for (unsigned limit = 1; limit <= 2; limit++) {
        executor = new_executor((tine_executor_options){.limit = limit, .on_threads = true});
        calls = 0;
        new_bus();
        SUBSCRIBE("a", amplify, NULL, .executor = executor);
        subscriptions[1] = SUBSCRIBE("b", count, NULL, .executor = executor, .capacity = 4);
        for (int i = 0; i < 200; i++) publish("a", i);
        tine_bus_free(bus);
        CHECK(calls == 2000 && !errors);
        tine_executor_free(executor);
    }
}

static int flood(void *unused) {
    while (!is_over) publish("a", 0);
    return unused != NULL;
}

HANDLER(dawdle) { return tine_sleep(50 * TINE_US); }

TEST(queue_that_is_always_full_shares_its_executor) {
    executor = new_executor((tine_executor_options){.limit = 1, .on_threads = true});
    new_bus();
    subscriptions[0] = SUBSCRIBE("a", dawdle, NULL, .executor = executor, .capacity = 2);
    SUBSCRIBE("b", count, NULL, .executor = executor);
    TINE_SCOPE(scope);
    for (int i = 0; i < 8; i++) SPAWN(scope, flood, NULL);
    SLEEP_UNTIL(tine_subscription_count(subscriptions[0]).handled > 3);
    publish("b", 0);
    SLEEP_UNTIL(calls);
    is_over = true;
    FINISH(scope);
    tine_bus_free(bus);
    tine_executor_free(executor);
}

static int use_and_free_bus(void *out, void *other) {
    new_bus();
    SUBSCRIBE("0", branch_to, "1", .executor = executor, .capacity = 1);
    SUBSCRIBE("1", branch_to, "0", .executor = other, .capacity = 1);
    publish("0", 4);
    OK(tine_bus_drain(bus, ALWAYS));
    CHECK_EQUAL(calls, 31);
    publish("0", 4);
    tine_bus_free(bus);
    return out != NULL;
}

TEST(job_can_drain_and_free_a_bus_whose_handlers_need_its_place) {
    executor = new_executor((tine_executor_options){.limit = 1});
    tine_executor *other = new_executor((tine_executor_options){.limit = 1});
    OK(tine_executor_submit(executor, &(tine_job){.run = use_and_free_bus, .arg = other}, NULL,
                            ALWAYS));
    OK(tine_executor_drain(executor, ALWAYS));
    CHECK(calls == 62 && !errors);
    tine_executor_free(executor);
    tine_executor_free(other);
}

static int hold(tine_outbox *outbox, long number) {
    return tine_outbox_add(outbox,
                           &(tine_message){"a", &number, sizeof number, .release = count_release});
}

TEST(outbox_publishes_on_commit_and_goes_on_exactly_where_it_stopped) {
    fill(TINE_WAIT_FOR_ROOM);
    tine_bus *parent = bus;
    SUBSCRIBE("a", count, NULL, );
    bus = tine_bus_new(&(tine_bus_options){.parent = parent});
    tine_subscription *childs = SUBSCRIBE("a", write_ctx, "c", );
    tine_outbox *outbox = tine_outbox_new(bus, 2);
    CHECK(hold(outbox, 8) == 0 && hold(outbox, 9) == 0 && hold(outbox, 9) == -EAGAIN);
    tine_outbox_rollback(outbox);
    CHECK(releases == 3 && tine_outbox_commit(outbox, ALWAYS) == 0);
    CHECK(hold(outbox, 3) == 0 && hold(outbox, 4) == 0);
    expect_trail("");
    for (int i = 0; i < 2; i++) CHECK_EQUAL(tine_outbox_commit(outbox, TINE_NO_WAIT), -ETIMEDOUT);
    CHECK(tine_outbox_count(outbox) == 2 && calls == 1 && !errors);
    expect_trail("c");
    tine_event_set(&gate);
    OK(tine_bus_drain(parent, ALWAYS));
    tine_bus_unsubscribe(childs);
    OK(tine_outbox_commit(outbox, ALWAYS));
    OK(hold(outbox, 5));
    tine_outbox_free(outbox);
    tine_bus_free(bus);
    tine_bus_free(parent);
    expect_trail("01234");
    CHECK(calls == 5 + 2 && releases == 6);
    tine_executor_free(executor);
}

static void use_bus(void) {
    executor = NULL;
    tine_executor_new(NULL, &executor);
    calls = errors = releases = 0;
    if (!(bus = tine_bus_new(&(tine_bus_options){.on_error = note_error, .ctx = &errors}))) {
        tine_executor_free(executor);
        return;
    }
    int subscribed = 0;
    for (int i = 0; i < 10; i++)
        subscribed += !tine_bus_subscribe(
            bus, i % 2 ? "a" : "#.a.#", count, NULL,
            &(tine_subscription_options){.executor = i < 2 ? executor : NULL}, NULL);
    size_t reached = 0;
    int result =
        tine_bus_send(bus, &(tine_message){"a", .release = count_release}, &reached, ALWAYS);
    int refused = result < 0 ? subscribed - (int)reached : 0;
    tine_bus_free(bus);
    CHECK((result == subscribed || result == -ENOMEM) && releases == 1);
    CHECK(calls <= (int)reached && calls + errors >= (int)reached &&
          calls + errors <= (int)reached + refused);
    tine_executor_free(executor);
}

TEST_ONCE(kth_allocation_of_a_bus_fails_cleanly) { with_each_allocation_failing(use_bus); }

HANDLER(free_bus) {
    tine_bus_free(bus);
    return 0;
}

static void free_inside_handler(void) {
    new_bus();
    SUBSCRIBE("a", free_bus, NULL, );
    publish("a", 0);
}

static void free_parent_first(void) {
    new_bus();
    tine_bus *parent = bus;
    bus = tine_bus_new(&(tine_bus_options){.parent = parent});
    tine_bus_free(parent);
}

TEST_ONCE(misuse_of_a_bus_is_caught) {
    check_aborts(free_inside_handler, "one of its handlers");
    check_aborts(free_parent_first, "the parent of another");
    new_bus();
    CHECK_EQUAL(tine_bus_subscribe(bus, "a", NULL, NULL, NULL, NULL), -EINVAL);
    CHECK_EQUAL(tine_bus_subscribe(bus, "a", count, NULL,
                                   &(tine_subscription_options){.capacity = 1}, NULL),
                -EINVAL);
    tine_bus_free(bus);
}
