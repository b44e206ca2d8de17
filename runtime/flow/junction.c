#include "flow/junction.h"

#include "flow/executor.h"
#include "flow/options.h"

#define LONGEST_NAP (200 * TINE_US)

static int run_pump(void *unused, void *raw) {
    (void)unused;
    struct junction *junction = raw;
    return junction->pump(junction);
}

static void close_on_success(const void *unused, void *chan) {
    (void)unused;
    tine_chan_close(chan);
}

static void close_on_failure(int error, void *chan) {
    (void)error;
    tine_chan_close(chan);
}

static int start(struct junction *junction) {
    int error = tine_scope_new(&(tine_scope_options){.name = "stream"}, &junction->scope);
    if (error) return error;
    junction->pumping = tine_async(junction->scope, 0, NULL, run_pump, junction);
    return tine_future_listen(junction->pumping, close_on_success, close_on_failure,
                              junction->chan);
}

static int outcome_of_pump(struct junction *junction) {
    TINE_SHIELD;
    return tine_future_await(junction->pumping, NULL, TINE_FOREVER);
}

/* Where items are computed on every core and come quickly, waking the consumer for each would cost
 * as much as they do. So it sleeps for as long as a good part of the channel should take to fill.
 */
static int receive_or_nap(struct junction *junction, tine_time deadline) {
    junction->received++;
    if (tine_chan_recv(junction->chan, junction->stream.slot, TINE_NO_WAIT) == 0) return 0;
    tine_time now = clock_now(),
              each = (now - junction->starved_at) / (tine_time)junction->received;
    tine_time nap =
        each < LONGEST_NAP / 2 ? MIN(each * (tine_time)junction->capacity / 4, LONGEST_NAP) : 0;
    junction->received = 0;
    junction->starved_at = now;
    if (nap && now + nap < deadline) tine_sleep(nap);
    return tine_chan_recv(junction->chan, junction->stream.slot, deadline);
}

static int receive(tine_stream *stream, tine_time deadline) {
    struct junction *junction = (struct junction *)stream;
    int error = unlikely(!junction->scope) ? start(junction) : 0;
    if (unlikely(error)) return stream_end(stream, error);
    struct runner *hop = deadline == UNTIL_STARVED ? current_runner(current_fiber()) : NULL;
    if (hop) deadline = TINE_NO_WAIT;
    error = junction->naps ? receive_or_nap(junction, deadline)
                           : tine_chan_recv(junction->chan, stream->slot, deadline);
    if (likely(!error)) return stream_show(stream, stream->slot, 1);
    if (hop && error == -ETIMEDOUT) hop->starved_at = stream;
    if (error != -EPIPE) return error;
    error = outcome_of_pump(junction);
    return stream_end(stream, error ? error : TINE_DONE);
}

static void close_junction(tine_stream *stream) {
    struct junction *junction = (struct junction *)stream;
    if (junction->scope) {
        tine_scope_cancel(junction->scope);
        tine_scope_free(junction->scope);
        outcome_of_pump(junction); /* an error after the last item that was wanted is no loss */
        tine_future_free(junction->pumping);
    }
    tine_stream_free(junction->upstream);
    while (junction->chan && tine_chan_recv(junction->chan, stream->slot, TINE_NO_WAIT) == 0)
        drop_item(stream->source_drop, stream->slot);
    tine_chan_free(junction->chan);
    if (junction->executor) executor_let_go(junction->executor);
}

tine_stream *tine__junction_new(tine_stream *upstream, size_t item_size, tine_drop *drop,
                                const struct junction *like) {
    static const struct source_kind kind = {receive, close_junction};
    struct junction *junction =
        upstream ? tine__stream_new(sizeof *junction, &kind, item_size, drop) : NULL;
    if (!junction) return tine_stream_free(upstream), NULL;
    tine_stream head = junction->stream;
    *junction = *like;
    junction->stream = head;
    junction->upstream = upstream;
    junction->stream.is_untyped = upstream->is_untyped && !like->map && !like->expand;
    if (junction->executor) executor_hold(junction->executor);
    junction->chan = tine_chan_new(item_size, junction->capacity);
    if (!junction->chan) return tine_stream_free(&junction->stream), NULL;
    return &junction->stream;
}

int tine__junction_send(const void *item, void *raw) {
    struct junction *junction = raw;
    int error = tine_chan_send(junction->chan, item, TINE_FOREVER);
    if (unlikely(error)) drop_item(junction->stream.source_drop, item);
    return error;
}
