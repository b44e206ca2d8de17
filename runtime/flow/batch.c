/* Gathers a stream's items into arrays. */
#include "flow/stream.h"
#include "os/clock.h"

#define FIRST_ROOM 64

struct gathering {
    tine_batch batch;
    size_t room, most;
};

void tine_batch_drop(void *raw) {
    tine_batch *batch = raw;
    if (!batch) return;
    for (size_t i = 0; batch->drop && i < batch->count; i++)
        batch->drop((char *)batch->items + i * batch->item_size);
    free(batch->items);
    batch->items = NULL;
    batch->count = 0;
}

static bool grow(struct gathering *gathering) {
    tine_batch *batch = &gathering->batch;
    size_t room = MIN(MAX(2 * gathering->room, FIRST_ROOM), gathering->most);
    void *items = reallocate(batch->items, room, MAX(batch->item_size, 1));
    if (!items) return false;
    batch->items = items;
    gathering->room = room;
    return true;
}

/* It pauses when the array is full, so that no item is taken which could not be kept. */
static int append(const void *item, void *raw) {
    struct gathering *gathering = raw;
    tine_batch *batch = &gathering->batch;
    copy_value((char *)batch->items + batch->count++ * batch->item_size, item, batch->item_size);
    return batch->count == gathering->room ? TINE_DONE : 0;
}

/* Returns 0 if it has `most` items or the stream has ended. */
static int gather(tine_stream *stream, struct gathering *gathering, tine_time deadline) {
    while (gathering->batch.count < gathering->most && !tine_stream_is_over(stream)) {
        if (gathering->batch.count == gathering->room && !grow(gathering)) return -ENOMEM;
        int error = tine_stream_for_each(stream, append, gathering, deadline);
        if (error) return error;
    }
    return 0;
}

static struct gathering begin_gathering(tine_stream *stream, size_t most) {
    return (struct gathering){{.item_size = stream->item_size, .drop = stream->drop}, .most = most};
}

int tine_stream_collect(tine_stream *stream, tine_batch *out, tine_time deadline) {
    if (!out) return -EINVAL;
    *out = (tine_batch){0};
    if (!stream) return -ENOMEM;
    struct gathering gathering = begin_gathering(stream, SIZE_MAX);
    int error = gather(stream, &gathering, deadline);
    *out = gathering.batch;
    if (!out->count) tine_batch_drop(out);
    return error ? error : MIN(stream->outcome, 0);
}

struct batches {
    tine_stream stream;
    tine_stream *upstream;
    struct gathering gathering;
    tine_time patience, due;
};

/* The wait for a batch's first item has no limit but the caller's. */
static int begin_batch(struct batches *batches, tine_time deadline) {
    struct gathering *gathering = &batches->gathering;
    if (!gathering->room && !grow(gathering)) return -ENOMEM;
    int result = tine_stream_next(batches->upstream, gathering->batch.items, deadline);
    if (result) return result;
    gathering->batch.count = 1;
    batches->due = batches->patience ? clock_in(batches->patience) : TINE_FOREVER;
    return 0;
}

static int next_batch(tine_stream *stream, tine_time deadline) {
    struct batches *batches = (struct batches *)stream;
    struct gathering *gathering = &batches->gathering;
    int result = gathering->batch.count ? 0 : begin_batch(batches, deadline);
    if (result == -ENOMEM) return stream_end(stream, result);
    if (result) return stream_follow(stream, batches->upstream, result);
    result = gather(batches->upstream, gathering, MIN(deadline, batches->due));
    if (!tine_stream_is_over(batches->upstream) &&
        (result == -ECANCELED || (result == -ETIMEDOUT && !has_expired(batches->due))))
        return result;
    *(tine_batch *)stream->slot = gathering->batch;
    *gathering = begin_gathering(batches->upstream, gathering->most);
    return stream_show(stream, stream->slot, 1);
}

static void close_batches(tine_stream *stream) {
    struct batches *batches = (struct batches *)stream;
    tine_stream_free(batches->upstream);
    tine_batch_drop(&batches->gathering.batch);
}

tine_stream *tine_stream_batch(tine_stream *stream, size_t count, tine_time patience) {
    static const struct source_kind kind = {next_batch, close_batches};
    if (!count || patience < 0) return tine__stream_refuse(stream);
    /* A generator or a map may wait without regard to the deadline. */
    if (patience)
        stream =
            tine_stream_buffer(stream, MIN(count, TINE_DEFAULT_CAPACITY), TINE_WAIT_FOR_ROOM, NULL);
    struct batches *batches =
        stream ? tine__stream_new(sizeof *batches, &kind, sizeof(tine_batch), tine_batch_drop)
               : NULL;
    if (!batches) return tine_stream_free(stream), NULL;
    batches->upstream = stream;
    batches->gathering = begin_gathering(stream, count);
    batches->patience = patience;
    return &batches->stream;
}
