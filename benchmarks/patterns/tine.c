#include <stdalign.h>
#include <sys/param.h>
#include <tine.h>

#include "contender.h"

#define MUST(call) expect((call) == 0)

static tine_executor *new_executor(bool on_threads) {
    tine_executor *executor = NULL;
    MUST(tine_executor_new(&(tine_executor_options){.on_threads = on_threads}, &executor));
    return executor;
}

static int successor(void *out, void *number) { return add_one(out, number, NULL); }

static tine_future *submit(tine_executor *executor, long *number) {
    tine_future *future;
    tine_job job = {.run = successor, .size = sizeof(long)};
    job.arg = number;
    MUST(tine_executor_submit(executor, &job, &future, TINE_FOREVER));
    return future;
}

static long take_value(tine_future *future) {
    long value;
    MUST(tine_future_await(future, &value, TINE_FOREVER));
    tine_future_free(future);
    return value;
}

static long submit_each(tine_executor *executor, long count) {
    long value = 0;
    for (long i = 0; i < count; i++) value = take_value(submit(executor, &value));
    tine_executor_free(executor);
    return value;
}

long run_job_each(long count) { return submit_each(new_executor(false), count); }
long run_job_on_thread(long count) { return submit_each(new_executor(true), count); }

static int increment(void *unused, void *number) { return add_one(number, number, unused); }

long run_job_batch(long count) {
    tine_executor *executor = new_executor(false);
    long cells[JOB_BATCH] = {0}, sum = 0;
    for (long done = 0; done < count; done += JOB_BATCH) {
        for (int i = 0; i < JOB_BATCH; i++)
            MUST(tine_executor_submit(executor, &(tine_job){.run = increment, .arg = &cells[i]},
                                      NULL, TINE_FOREVER));
        MUST(tine_executor_drain(executor, TINE_FOREVER));
    }
    tine_executor_free(executor);
    for (int i = 0; i < JOB_BATCH; i++) sum += cells[i];
    return sum;
}

long run_job_futures(long count) {
    tine_executor *executor = new_executor(false);
    tine_future *futures[JOB_BATCH];
    long zero = 0, sum = 0;
    for (long done = 0; done < count; done += JOB_BATCH) {
        for (int i = 0; i < JOB_BATCH; i++) futures[i] = submit(executor, &zero);
        for (int i = 0; i < JOB_BATCH; i++) sum += take_value(futures[i]);
    }
    tine_executor_free(executor);
    return sum;
}

static int reply(void *chan) { return tine_chan_send(chan, NULL, TINE_FOREVER); }

long run_service(long count) {
    tine_chan *replies = tine_chan_new(0, 1);
    tine_service *service = NULL;
    MUST(tine_service_start(reply, replies, NULL, &service));
    long runs = 0;
    for (long i = 0; i < count; i++) {
        tine_service_wake(service);
        runs += tine_chan_recv(replies, NULL, TINE_FOREVER) == 0;
    }
    MUST(tine_service_stop(service, TINE_FOREVER));
    tine_chan_free(replies);
    return runs;
}

static tine_bus *bus;

/* The event says where to count it. */
static int count_event(const char *topic, const void *data, size_t size, void *unused) {
    (void)topic, (void)size, (void)unused;
    ++**(long *const *)data;
    return 0;
}

void prepare_bus(int handlers, int others, bool is_wild) {
    bus = tine_bus_new(NULL);
    for (int i = 0; i < others; i++) {
        char name[64];
        name_other(name, sizeof name, i, true);
        MUST(tine_bus_subscribe(bus, name, count_event, NULL, NULL, NULL));
    }
    for (int i = 0; i < handlers * (is_wild ? 1 : TOPICS); i++)
        MUST(tine_bus_subscribe(bus, is_wild ? "order.*.eu" : topics[i % TOPICS], count_event, NULL,
                                NULL, NULL));
}

struct party {
    alignas(128) long count;
    alignas(128) long sum;
    int batch;
};

static int publish_all(void *raw) {
    struct party *party = raw;
    long *sum = &party->sum;
    for (long i = 0; i < party->count; i++)
        expect(tine_bus_publish(bus, topics[i % TOPICS], &sum, sizeof sum, TINE_FOREVER) > 0);
    return 0;
}

/* The caller is the first of them. */
static long run_parties(int (*fn)(void *), struct party like, int count) {
    struct party parties[] = {like, like};
    TINE_SCOPE(scope);
    if (count > 1) MUST(tine_spawn(scope, fn, &parties[1]));
    MUST(fn(&parties[0]));
    MUST(tine_scope_wait(scope, TINE_FOREVER));
    return parties[0].sum + parties[1].sum;
}

long run_publish(long count, int publishers) {
    return run_parties(publish_all, (struct party){.count = count / publishers}, publishers);
}

long run_publish_queued(long count) {
    tine_executor *executor = new_executor(false);
    struct party party = {.count = count};
    bus = tine_bus_new(NULL);
    MUST(tine_bus_subscribe(bus, "order.#", count_event, NULL,
                            &(tine_subscription_options){.executor = executor}, NULL));
    publish_all(&party);
    tine_bus_free(bus);
    tine_executor_free(executor);
    return party.sum;
}

static uint64_t key_of(const tine_message *message, void *unused) {
    (void)unused;
    return *(const uint64_t *)message->data % KEYS;
}

static int handle_in_order(const tine_message *message, void *raw) {
    long *handled = (long *)raw + key_of(message, NULL);
    expect(*(const long *)message->data / KEYS == (*handled)++);
    return 0;
}

long run_group(long count) {
    long handled[KEYS] = {0}, sum = 0;
    tine_queue *queue = NULL;
    bus = tine_bus_new(NULL);
    MUST(tine_queue_new(bus, *topics, &(tine_queue_options){.key = key_of}, &queue));
    tine_consumer_options options = {handle_in_order, handled, .concurrency = CONCURRENCY};
    MUST(tine_queue_join(queue, &options, NULL));
    for (long i = 0; i < count; i++) tine_bus_publish(bus, *topics, &i, sizeof i, TINE_FOREVER);
    tine_bus_free(bus);
    for (int i = 0; i < KEYS; i++) sum += handled[i];
    return sum;
}

static tine_stream *stream_of(const long *numbers, long count) {
    return tine_stream_from_array(numbers, (size_t)count, sizeof(long), NULL);
}

static long sum_of(tine_stream *stream) {
    long sum = 0;
    MUST(tine_stream_reduce(stream, &sum, add_to, NULL, TINE_FOREVER));
    tine_stream_free(stream);
    return sum;
}

long run_stream(const long *numbers, long count) {
    tine_stream *stream = stream_of(numbers, count);
    stream = tine_stream_map(stream, sizeof(long), NULL, triple, NULL);
    stream = tine_stream_filter(stream, is_positive, NULL);
    stream = tine_stream_map(stream, sizeof(long), NULL, add_one, NULL);
    stream = tine_stream_filter(stream, is_positive, NULL);
    return sum_of(tine_stream_take(stream, (size_t)count));
}

long run_buffer(const long *numbers, long count) {
    return sum_of(
        tine_stream_buffer(stream_of(numbers, count), CAPACITY, TINE_WAIT_FOR_ROOM, NULL));
}

static tine_stream *inner_stream(const void *first, void *unused) {
    (void)unused;
    return stream_of(first, INNER_ITEMS);
}

long run_flat_map(const long *numbers, long count) {
    tine_stream *runs = tine_stream_from_array(numbers, (size_t)count / INNER_ITEMS,
                                               INNER_ITEMS * sizeof(long), NULL);
    return sum_of(tine_stream_flat_map(runs, CONCURRENCY, sizeof(long), NULL, inner_stream, NULL));
}

long run_map_parallel(const long *numbers, long count) {
    return sum_of(
        tine_stream_map_parallel(stream_of(numbers, count), 0, sizeof(long), NULL, churn, NULL));
}

static tine_ring *ring;
static tine_ring_reader *reader;

static int produce(void *raw) {
    struct party *party = raw;
    tine_span span;
    for (size_t left = (size_t)party->count, batch = (size_t)party->batch; left;
         left -= span.count) {
        if (tine_ring_claim(ring, MIN(left, batch), &span, TINE_FOREVER)) return -1;
        for (size_t i = 0; i < span.count; i++) ((long *)span.items)[i] = 1;
        tine_ring_publish(ring, &span);
    }
    return 0;
}

static int consume(void *total) {
    long sum = 0;
    for (tine_span span; tine_ring_read(reader, SIZE_MAX, &span, TINE_FOREVER) == 0;
         tine_ring_release(reader, &span))
        for (size_t i = 0; i < span.count; i++) sum += ((long *)span.items)[i];
    *(long *)total = sum;
    return 0;
}

long run_slots(long count, int batch, int producers) {
    long sum = 0;
    MUST(tine_ring_new(sizeof(long),
                       &(tine_ring_options){CAPACITY, .single_producer = producers == 1}, &ring));
    MUST(tine_ring_add_reader(ring, NULL, 0, &reader));
    {
        TINE_SCOPE(scope);
        MUST(tine_spawn(scope, consume, &sum));
        run_parties(produce, (struct party){.count = count / producers, .batch = batch}, producers);
        tine_ring_close(ring);
    }
    tine_ring_free(ring);
    return sum;
}
