/* As tour.c, for executors, services, streams, buses and rings. The runs are long enough for locks
 * to be leased, and for the leases to be taken back. */
#include "require.h"

enum { ITEMS = 5000, KEYS = 3 };

static long *box(void) {
    long *boxed = malloc(sizeof *boxed);
    if (!boxed) abort();
    *boxed = 1;
    return boxed;
}

static void drop_box(void *boxed) { free(*(long **)boxed); }

static int add_one(void *out, void *counter) {
    ++*(long *)counter;
    if (out) *(long **)out = box();
    return 0;
}

static void use_executor(tine_executor *serial) {
    long counter = 0;
    for (int i = 0; i < ITEMS; i++)
        MUST(tine_executor_submit(serial, &(tine_job){.run = add_one, .arg = &counter}, NULL,
                                  TINE_FOREVER));
    for (int i = 0; i < 50; i++) {
        tine_future *future;
        long *boxed;
        tine_job job = {add_one, &counter, sizeof boxed, .drop = drop_box};
        MUST(tine_executor_submit(serial, &job, &future, TINE_FOREVER));
        while (i % 2 && !tine_future_is_done(future)) tine_yield();
        MUST(tine_future_await(future, &boxed, TINE_FOREVER));
        counter -= *boxed;
        tine_future_free(future);
    }
    MUST(tine_executor_drain(serial, TINE_FOREVER));
    REQUIRE(counter == ITEMS);
}

static int count_run(void *counter) { return add_one(NULL, counter); }

static void use_service(void) {
    long counter = 0;
    tine_service *service;
    MUST(tine_service_start(count_run, &counter, NULL, &service));
    counter = 10;
    tine_service_wake(service);
    MUST(tine_service_stop(service, TINE_FOREVER));
    REQUIRE(counter == 11);
}

static int next_box(void *out, void *counter, tine_time deadline) {
    return deadline ? add_one(out, counter) : -EINVAL;
}

static int double_box(void *out, const void *item, void *unused) {
    *(*(long **)out = *(long *const *)item) *= 2;
    return unused != NULL;
}

static int add_box(void *sum, const void *item, void *unused) {
    *(long *)sum += **(long *const *)item;
    drop_box((void *)item);
    return unused != NULL;
}

static void use_streams(tine_executor *executor) {
    long made[2] = {0}, sum = 0;
    tine_stream *streams[2];
    for (int i = 0; i < 2; i++)
        streams[i] = tine_stream_from(sizeof(long *), drop_box, next_box, NULL, &made[i]);
    streams[0] = tine_stream_hop(streams[0], executor, 8);
    tine_stream *stream = tine_stream_merge(streams, 2);
    stream = tine_stream_take(
        tine_stream_map_parallel(stream, 0, sizeof(long *), drop_box, double_box, NULL), 500);
    MUST(tine_stream_reduce(stream, &sum, add_box, NULL, TINE_FOREVER));
    tine_stream_free(stream);
    REQUIRE(sum == 1000 && made[0] + made[1] >= 500);
}

static tine_bus *bus;

static int count_event(const char *topic, const void *data, size_t size, void *counter) {
    *(long *)counter += topic && size ? **(long *const *)data : 0;
    return 0;
}

static uint64_t key_of(const tine_message *message, void *unused) {
    return unused ? 0 : message->id % KEYS;
}

static int count_by_key(const tine_message *message, void *counters) {
    return count_event(message->topic, message->data, message->size,
                       (long *)counters + key_of(message, NULL));
}

static int publish_boxes(void *unused) {
    for (int i = 0; i < ITEMS; i++) {
        long *boxed = box();
        tine_message message = {"box", &boxed, sizeof boxed, .release = drop_box};
        REQUIRE(tine_bus_send(bus, &message, NULL, TINE_FOREVER) >= 2);
    }
    return unused != NULL;
}

static void use_bus(tine_executor *executor) {
    long queued = 0, by_key[KEYS] = {0};
    tine_queue *queue;
    REQUIRE((bus = tine_bus_new(NULL)));
    MUST(tine_bus_subscribe(bus, "#", count_event, &queued,
                            &(tine_subscription_options){.executor = executor}, NULL));
    MUST(tine_queue_new(bus, "box", &(tine_queue_options){.key = key_of}, &queue));
    MUST(tine_queue_join(queue, &(tine_consumer_options){count_by_key, by_key, .concurrency = KEYS},
                         NULL));
    {
        TINE_SCOPE(scope);
        MUST(tine_spawn(scope, publish_boxes, NULL));
        for (int i = 0; i < 20; i++) {
            long *visitor = box();
            tine_subscription *subscription;
            MUST(tine_bus_subscribe(bus, "*", count_event, visitor, NULL, &subscription));
            MUST(tine_sleep(100 * TINE_US));
            tine_bus_unsubscribe(subscription);
            free(visitor);
        }
    }
    MUST(tine_bus_drain(bus, TINE_FOREVER));
    REQUIRE(queued == ITEMS && by_key[0] + by_key[1] + by_key[2] == ITEMS);
    tine_bus_free(bus);
}

static tine_ring *ring;

static int fill_slots(void *unused) {
    for (int i = 0; i < ITEMS; i++) {
        tine_span span;
        MUST(tine_ring_claim(ring, 1, &span, TINE_FOREVER));
        *(long *)span.items = 1;
        tine_ring_publish(ring, &span);
    }
    return unused != NULL;
}

static long sum_and_double(tine_ring_reader *reader, long count) {
    long sum = 0;
    for (tine_span span; count--; tine_ring_release(reader, &span)) {
        MUST(tine_ring_read(reader, 1, &span, TINE_FOREVER));
        sum += *(long *)span.items;
        *(long *)span.items *= 2;
    }
    return sum;
}

static long slot_count;

static int lead(void *reader) { return sum_and_double(reader, slot_count) == slot_count ? 0 : -1; }

static void use_ring(int producers) {
    tine_ring_reader *first, *second;
    MUST(tine_ring_new(sizeof(long), &(tine_ring_options){64, .single_producer = producers == 1},
                       &ring));
    MUST(tine_ring_add_reader(ring, NULL, 0, &first));
    MUST(tine_ring_add_reader(ring, &first, 1, &second));
    slot_count = (long)producers * ITEMS;
    TINE_SCOPE(scope);
    for (int i = 0; i < producers; i++) MUST(tine_spawn(scope, fill_slots, NULL));
    MUST(tine_spawn(scope, lead, first));
    REQUIRE(sum_and_double(second, slot_count) == 2 * slot_count);
    MUST(tine_scope_wait(scope, TINE_FOREVER));
    tine_ring_free(ring);
}

int main(void) {
    for (int pass = 0; pass < 2; pass++) {
        tine_executor *executor;
        MUST(
            tine_executor_new(&(tine_executor_options){.limit = 1, .on_threads = pass}, &executor));
        use_executor(executor);
        use_service();
        use_streams(executor);
        use_bus(executor);
        use_ring(pass + 1);
        tine_executor_free(executor);
    }
    puts("done");
}
