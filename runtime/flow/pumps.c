/* The operators that are junctions: buffer, hop, merge, flat map and parallel map. */
#include <tine/locks.h>

#include "flow/executor.h"
#include "flow/junction.h"
#include "flow/options.h"

#define CALLS_PER_WORKER 4
#define MAX_CONCURRENCY (1 << 24)
#define MERGE_CAPACITY 32
#define MAP_CAPACITY 128

struct shedding {
    struct junction *junction;
    void *oldest;
};

static void shed(struct junction *junction, const void *item) {
    drop_item(junction->stream.source_drop, item);
    if (junction->dropped) __atomic_fetch_add(junction->dropped, 1, __ATOMIC_RELAXED);
}

static int send_or_shed(const void *item, void *raw) {
    struct shedding *shedding = raw;
    struct junction *junction = shedding->junction;
    int error;
    while ((error = tine_chan_send(junction->chan, item, TINE_NO_WAIT)) == -ETIMEDOUT &&
           junction->when_full == TINE_DROP_OLDEST)
        if (tine_chan_recv(junction->chan, shedding->oldest, TINE_NO_WAIT) == 0)
            shed(junction, shedding->oldest);
    if (error == -ETIMEDOUT && junction->when_full == TINE_DROP_NEWEST)
        return shed(junction, item), 0;
    if (error) drop_item(junction->stream.source_drop, item);
    return error == -ETIMEDOUT ? -EAGAIN : error;
}

static int pump_buffer(struct junction *junction) {
    if (junction->when_full == TINE_WAIT_FOR_ROOM)
        return tine_stream_for_each(junction->upstream, tine__junction_send, junction,
                                    TINE_FOREVER);
    struct shedding shedding = {junction, allocate_item(junction->stream.source_size)};
    if (!shedding.oldest) return -ENOMEM;
    int error = tine_stream_for_each(junction->upstream, send_or_shed, &shedding, TINE_FOREVER);
    free(shedding.oldest);
    return error;
}

tine_stream *tine_stream_buffer(tine_stream *stream, size_t capacity, tine_overflow when_full,
                                size_t *dropped) {
    if (!stream || !is_valid_overflow(when_full)) return tine__stream_refuse(stream);
    /* A pump that waits has one more in its hand. */
    capacity = capacity_or_default(capacity) - (when_full == TINE_WAIT_FOR_ROOM);
    struct junction like = {.pump = pump_buffer, .capacity = capacity, .when_full = when_full};
    like.dropped = dropped;
    return tine__junction_new(stream, stream->item_size, stream->drop, &like);
}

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

/* A flat map's coroutines take it in turns to get an item from upstream, and then pump its stream.
 * One that gets an item starts another, if none is waiting for its turn. */
struct spread {
    struct junction *junction;
    tine_scope *scope;
    tine_mutex turn;
    size_t started; /* under that */
    atomic_size_t free;
};

static bool has_type_of(const tine_stream *stream, size_t item_size, tine_drop *drop) {
    return stream->is_untyped || (stream->item_size == item_size && stream->drop == drop);
}

static int pump_inner(struct junction *junction, const void *item) {
    tine_stream *inner = junction->expand(item, junction->ctx);
    int error =
        !inner || has_type_of(inner, junction->stream.source_size, junction->stream.source_drop)
            ? tine_stream_for_each(inner, tine__junction_send, junction, TINE_FOREVER)
            : -EINVAL;
    tine_stream_free(inner);
    return error;
}

static int pump_inners(void *raw) {
    struct spread *spread = raw;
    struct junction *junction = spread->junction;
    void *item = allocate_item(junction->upstream->item_size);
    int result = item ? 0 : -ENOMEM;
    while (!result && !(result = tine_mutex_lock(&spread->turn, TINE_FOREVER))) {
        result = tine_stream_next(junction->upstream, item, TINE_FOREVER);
        bool starts = !result && --spread->free == 0 && spread->started < junction->concurrency;
        spread->started += starts;
        spread->free += starts;
        tine_mutex_unlock(&spread->turn);
        if (result) break;
        if (starts && (result = tine_spawn(spread->scope, pump_inners, spread)))
            drop_item(junction->upstream->drop, item);
        else
            result = pump_inner(junction, item);
        spread->free++;
    }
    free(item);
    return MIN(result, 0);
}

static int pump_flat_map(struct junction *junction) {
    TINE_SCOPE(scope, .name = "stream");
    struct spread spread = {junction, scope, .started = 1, .free = 1};
    int error = tine_spawn(scope, pump_inners, &spread);
    if (!error) error = tine_scope_wait(scope, TINE_FOREVER);
    return error || !tine_scope_is_cancelled(scope) ? error : -ECANCELED;
}

static size_t concurrency_or_default(size_t concurrency) {
    return concurrency ? concurrency : (size_t)CALLS_PER_WORKER * tine_workers();
}

tine_stream *tine_stream_flat_map(tine_stream *stream, size_t concurrency, size_t size,
                                  tine_drop *drop, tine_stream *(*fn)(const void *, void *),
                                  void *ctx) {
    if (!fn) return tine__stream_refuse(stream);
    return tine__junction_new(stream, size, drop,
                              &(struct junction){.pump = pump_flat_map,
                                                 .capacity = MERGE_CAPACITY,
                                                 .concurrency = concurrency_or_default(concurrency),
                                                 .expand = fn,
                                                 .ctx = ctx});
}

static void free_stream(void *stream) { tine_stream_free(*(tine_stream **)stream); }

static tine_stream *itself(const void *stream, void *unused) {
    (void)unused;
    return *(tine_stream *const *)stream;
}

tine_stream *tine_stream_merge(tine_stream *const *streams, size_t count) {
    if (!count || !streams) return tine_stream_from_array(streams, count, 0, NULL);
    void *copy = reallocate(NULL, count, sizeof(void *));
    if (!copy) {
        for (size_t i = 0; i < count; i++) tine_stream_free(streams[i]);
        return NULL;
    }
    const tine_stream *typed = NULL;
    for (size_t i = 0; i < count; i++)
        if (streams[i] && (!typed || typed->is_untyped)) typed = streams[i];
    size_t size = typed ? typed->item_size : 0;
    tine_drop *drop = typed ? typed->drop : NULL;
    bool is_untyped = !typed || typed->is_untyped;
    memcpy(copy, streams, count * sizeof(void *));
    tine_stream *all =
        tine_stream_from_batch((tine_batch){copy, count, sizeof(void *), free_stream});
    tine_stream *merged = tine_stream_flat_map(all, count, size, drop, itself, NULL);
    if (merged) merged->is_untyped = is_untyped;
    return merged;
}

/* An item of a parallel map's pipeline. The input follows, and then the output. */
struct mapping {
    alignas(max_align_t) bool has_input;
    bool has_output;
};

struct parallel_map {
    struct junction *junction;
    size_t output_offset;
    bool has_ended; /* because a call returned TINE_DONE */
};

static void *output_of(struct parallel_map *map, struct mapping *mapping) {
    return (char *)mapping + map->output_offset;
}

static int fetch(void *item, void *raw) {
    struct mapping *mapping = item;
    struct parallel_map *map = raw;
    int result = tine_stream_next(map->junction->upstream, mapping + 1, TINE_FOREVER);
    mapping->has_input = !result;
    return result;
}

static int transform(void *item, void *raw) {
    struct mapping *mapping = item;
    struct parallel_map *map = raw;
    mapping->has_input = false;
    int result = map->junction->map(output_of(map, mapping), mapping + 1, map->junction->ctx);
    mapping->has_output = !result;
    return result == TINE_DONE ? 0 : result;
}

static int pass_on(void *item, void *raw) {
    struct mapping *mapping = item;
    struct parallel_map *map = raw;
    if (!mapping->has_output) return map->has_ended = true, -ECANCELED;
    mapping->has_output = false;
    return tine__junction_send(output_of(map, mapping), map->junction);
}

static void drop_mapping(void *item, void *raw) {
    struct mapping *mapping = item;
    struct parallel_map *map = raw;
    if (mapping->has_input) drop_item(map->junction->upstream->drop, mapping + 1);
    if (mapping->has_output) drop_item(map->junction->stream.source_drop, output_of(map, mapping));
}

static int pump_parallel_map(struct junction *junction) {
    struct parallel_map map = {
        junction, .output_offset = sizeof(struct mapping) +
                                   round_up(junction->upstream->item_size, alignof(max_align_t))};
    const tine_stage stages[] = {{TINE_IN_ORDER, fetch, &map},
                                 {TINE_PARALLEL, transform, &map},
                                 {TINE_IN_ORDER, pass_on, &map}};
    bool owns = junction->upstream->drop || junction->stream.source_drop;
    tine_pipeline_options options = {.item_size = map.output_offset + junction->stream.source_size,
                                     .in_flight = junction->concurrency,
                                     .release = owns ? drop_mapping : NULL};
    int error = tine_pipeline(stages, 3, &options, TINE_FOREVER);
    return map.has_ended ? 0 : error;
}

tine_stream *tine_stream_map_parallel(tine_stream *stream, size_t concurrency, size_t size,
                                      tine_drop *drop, tine_mapper *fn, void *ctx) {
    if (!fn || concurrency > MAX_CONCURRENCY) return tine__stream_refuse(stream);
    concurrency = concurrency_or_default(concurrency);
    return tine__junction_new(stream, size, drop,
                              &(struct junction){.pump = pump_parallel_map,
                                                 .naps = tine_workers() > 1,
                                                 .capacity = MAX(concurrency, MAP_CAPACITY),
                                                 .concurrency = concurrency,
                                                 .map = fn,
                                                 .ctx = ctx});
}
