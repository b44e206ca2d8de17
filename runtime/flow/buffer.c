/* A junction that waits for room, or else sheds items. */
#include "flow/junction.h"
#include "flow/options.h"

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
