/* A junction whose upstream runs on an executor. */
#include <tine/locks.h>

#include "flow/executor.h"
#include "flow/junction.h"
#include "flow/options.h"

/* One job of a hop. It ends when the channel is full, or a junction upstream is empty, and the pump
 * does the waiting. So the job never holds a place that another hop of the chain needs. */
struct trip {
    struct entry courier;
    struct junction *junction;
    tine_scope *pumps_scope;
    void *item;
    bool has_item;
    tine_stream *starved_at;
    int result;
    tine_event is_over;
};

static int fill_channel(void *unused, void *raw) {
    (void)unused;
    struct trip *trip = raw;
    struct junction *junction = trip->junction;
    for (size_t i = 0; i <= junction->capacity && !trip->has_item; i++) {
        int result = tine_stream_next(junction->upstream, trip->item, UNTIL_STARVED);
        if (result)
            return result == -ETIMEDOUT && !junction->upstream->is_over ? 0 : MIN(result, 0);
        trip->has_item = tine_chan_send(junction->chan, trip->item, TINE_NO_WAIT) != 0;
    }
    return 0;
}

static void end_trip(void *raw, int result) {
    struct trip *trip = raw;
    trip->result = result;
    tine_event_set(&trip->is_over);
}

static int make_trip(void *raw_runner, void *raw) {
    struct runner *runner = raw_runner;
    struct trip *trip = raw;
    tine_scope *scope = scope_of(runner);
    scope->parent = trip->pumps_scope; /* so that cancelling the stream reaches it */
    tine__scope_attach(runner->fiber, scope);
    runner->starved_at = NULL;
    int result = tine__run_job(runner, &(tine_job){.run = fill_channel, .arg = trip}, NULL);
    trip->starved_at = runner->starved_at;
    tine__scope_detach(scope);
    scope->parent = NULL;
    end_trip(trip, result);
    return 0;
}

static int send_on_trip(struct fiber *self, struct trip *trip) {
    tine_executor *executor = trip->junction->executor;
    if (executor->is_closed) return -ESHUTDOWN;
    trip->is_over = (tine_event){0};
    tine__send_courier(self, executor, &trip->courier);
    if (tine_event_wait(&trip->is_over, TINE_FOREVER) == 0) return trip->result;
    TINE_SHIELD;
    if (!tine__recall_courier(self, executor, &trip->courier))
        tine_event_wait(&trip->is_over, TINE_FOREVER);
    return -ECANCELED;
}

static int pump_hop(struct junction *junction) {
    struct fiber *self = current_fiber();
    struct trip trip = {.courier = new_courier(make_trip, end_trip, &trip),
                        .junction = junction,
                        .pumps_scope = self->scope,
                        .item = allocate_item(junction->stream.source_size)};
    if (!trip.item) return -ENOMEM;
    int error;
    do {
        error = send_on_trip(self, &trip);
        int failure = trip.has_item ? tine__junction_send(trip.item, junction) : 0;
        trip.has_item = false;
        if (!error) error = failure;
        /* The next trip finds the outcome there, or else the cancellation. */
        if (!error && trip.starved_at) trip.starved_at->kind->refill(trip.starved_at, TINE_FOREVER);
    } while (!error && !tine_stream_is_over(junction->upstream));
    free(trip.item);
    return error;
}

tine_stream *tine_stream_hop(tine_stream *stream, tine_executor *executor, size_t capacity) {
    if (!stream || !executor) return tine__stream_refuse(stream);
    return tine__junction_new(stream, stream->item_size, stream->drop,
                              &(struct junction){.pump = pump_hop,
                                                 .capacity = capacity_or_default(capacity) - 1,
                                                 .executor = executor});
}
