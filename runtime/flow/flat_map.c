/* A junction of many streams. A merge is a flat map over its inputs. */
#include <tine/locks.h>

#include "flow/junction.h"

#define MERGE_CAPACITY 32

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
