/* The cases. A figure is seconds an operation. */
#include "contender.h"

#define STREAM_LENGTH 100000

static long ones[STREAM_LENGTH];
static int handlers, publishers;

static long publish(long count) { return run_publish(count, publishers) / handlers; }

static void time_publish(int handler_count, int others, bool is_wild, int publisher_count) {
    need(prepare_bus);
    prepare_bus(handlers = handler_count, others, is_wild);
    publishers = publisher_count;
    time_each(publish);
}

static long (*stream)(const long *, long);
static long each_gives;

static long run_streams(long count) {
    long sum = 0;
    for (long done = 0; done < count; done += STREAM_LENGTH)
        sum += stream(ones, count - done < STREAM_LENGTH ? count - done : STREAM_LENGTH);
    return sum % each_gives ? -1 : sum / each_gives;
}

static void time_stream(long (*kernel)(const long *, long), long result_of_one) {
    need(kernel);
    for (size_t i = 0; i < STREAM_LENGTH; i++) ones[i] = 1;
    stream = kernel;
    each_gives = result_of_one;
    time_each(run_streams);
}

static long slot(long count) { return run_slots(count, 1, 1); }
static long slots(long count) { return run_slots(count, SLOT_BATCH, 1); }
static long slot_shared(long count) { return run_slots(count, 1, 2); }

void run_case(void) {
    if (is_chosen("job_each")) time_each(run_job_each);
    if (is_chosen("job_batch")) time_each(run_job_batch);
    if (is_chosen("job_futures")) time_each(run_job_futures);
    if (is_chosen("job_on_thread")) time_each(run_job_on_thread);
    if (is_chosen("service")) time_each(run_service);
    if (is_chosen("publish_10")) time_publish(1, 10, false, 1);
    if (is_chosen("publish_100K")) time_publish(1, 100000, false, 1);
    if (is_chosen("publish_wild")) time_publish(1, 100000, true, 1);
    if (is_chosen("publish_fan")) time_publish(10, 10, false, 1);
    if (is_chosen("publish_both")) time_publish(1, 10, false, 2);
    if (is_chosen("publish_queued")) time_each(run_publish_queued);
    if (is_chosen("group")) time_each(run_group);
    if (is_chosen("stream")) time_stream(run_stream, 4);
    if (is_chosen("buffer")) time_stream(run_buffer, 1);
    if (is_chosen("flat_map")) time_stream(run_flat_map, 1);
    if (is_chosen("map_parallel")) time_stream(run_map_parallel, 1);
    if (is_chosen("slot")) time_each(slot);
    if (is_chosen("slots")) time_each(slots);
    if (is_chosen("slot_shared")) time_each(slot_shared);
}
