/* A junction whose pump is a pipeline. */
#include "flow/junction.h"

#define MAX_CONCURRENCY (1 << 24)
#define MAP_CAPACITY 128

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
