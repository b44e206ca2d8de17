/* The sources of streams that run in whoever asks: arrays, functions, channels, generators, futures
 * and pairs. */
#include "flow/stream.h"
#include "sync/future.h"
#include "sync/insides.h"

struct array {
    tine_stream stream;
    void *owned;
};

static int end_array(tine_stream *stream, tine_time deadline) {
    (void)deadline;
    return stream_end(stream, TINE_DONE);
}

static void free_array(tine_stream *stream) { free(((struct array *)stream)->owned); }

tine_stream *tine_stream_from_batch(tine_batch batch) {
    tine_stream *stream =
        tine_stream_from_array(batch.items, batch.count, batch.item_size, batch.drop);
    if (stream && stream->kind)
        ((struct array *)stream)->owned = batch.items;
    else
        free(batch.items);
    return stream;
}

tine_stream *tine_stream_from_array(const void *items, size_t count, size_t item_size,
                                    tine_drop *drop) {
    static const struct source_kind kind = {end_array, free_array};
    if (count && (!items || (item_size && count > PTRDIFF_MAX / item_size)))
        return tine_stream_failed(-EINVAL);
    tine_stream *stream = tine__stream_new(sizeof(struct array), &kind, item_size, drop);
    for (size_t i = 0; !stream && drop && i < count; i++)
        drop_item(drop, (const char *)items + i * item_size);
    if (!stream) return NULL;
    stream->is_untyped = !count;
    stream_show(stream, items, count);
    return stream;
}

/* Whether the result of a waiting call is about the caller, rather than what it waited for. */
static bool is_callers_own(int result, tine_time deadline) {
    return (result == -ETIMEDOUT && has_expired(deadline)) ||
           (result == -ECANCELED && is_cancelled(current_fiber()));
}

struct function {
    tine_stream stream;
    int (*next)(void *, void *, tine_time);
    void (*close)(void *);
    void *ctx;
};

static int call_function(tine_stream *stream, tine_time deadline) {
    struct function *function = (struct function *)stream;
    int result = function->next(stream->slot, function->ctx,
                                deadline == UNTIL_STARVED ? TINE_FOREVER : deadline);
    if (likely(!result)) return stream_show(stream, stream->slot, 1);
    return is_callers_own(result, deadline) ? result : stream_end(stream, result);
}

static void close_function(tine_stream *stream) {
    struct function *function = (struct function *)stream;
    if (function->close) function->close(function->ctx);
}

tine_stream *tine_stream_from(size_t item_size, tine_drop *drop,
                              int (*next)(void *, void *, tine_time), void (*close)(void *),
                              void *ctx) {
    static const struct source_kind kind = {call_function, close_function};
    struct function *function = tine__stream_new(sizeof *function, &kind, item_size, drop);
    if (!function) {
        if (close) close(ctx);
        return NULL;
    }
    function->next = next;
    function->close = close;
    function->ctx = ctx;
    return next ? &function->stream : tine__stream_refuse(&function->stream);
}

struct handle {
    tine_stream stream;
    void *source;
};

static int resume_generator(tine_stream *stream, tine_time deadline) {
    (void)deadline;
    int result = tine_generator_next(((struct handle *)stream)->source, stream->slot);
    if (likely(!result)) return stream_show(stream, stream->slot, 1);
    return stream_end(stream, result == -EPIPE ? TINE_DONE : result);
}

static void free_generator(tine_stream *stream) {
    tine_generator_free(((struct handle *)stream)->source);
}

tine_stream *tine_stream_from_generator(tine_generator *generator, tine_drop *drop) {
    static const struct source_kind kind = {resume_generator, free_generator};
    if (!generator) return tine_stream_failed(-EINVAL);
    struct handle *handle =
        tine__stream_new(sizeof *handle, &kind, tine__generator_item_size(generator), drop);
    if (!handle) return tine_generator_free(generator), NULL;
    handle->source = generator;
    return &handle->stream;
}

static int receive(tine_stream *stream, tine_time deadline) {
    tine_chan *chan = ((struct handle *)stream)->source;
    int result = tine_chan_recv(chan, stream->slot, deadline);
    if (likely(!result)) return stream_show(stream, stream->slot, 1);
    if (is_callers_own(result, deadline) && !tine__chan_has_ended_with(chan, result)) return result;
    return stream_end(stream, result == -EPIPE ? TINE_DONE : result);
}

static void cancel_senders(tine_stream *stream) {
    tine_chan *chan = ((struct handle *)stream)->source;
    tine_chan_fail(chan, -ECANCELED);
    while (tine_chan_recv(chan, stream->slot, TINE_NO_WAIT) == 0)
        drop_item(stream->source_drop, stream->slot);
}

tine_stream *tine_stream_from_chan(tine_chan *chan, tine_drop *drop) {
    static const struct source_kind kind = {receive, cancel_senders};
    if (!chan) return NULL;
    struct handle *handle =
        tine__stream_new(sizeof *handle, &kind, tine__chan_item_size(chan), drop);
    if (!handle) return tine_chan_fail(chan, -ECANCELED), NULL;
    handle->source = chan;
    return &handle->stream;
}

struct futures {
    tine_stream stream;
    size_t next, count;
    tine_future *list[];
};

static int await_next(tine_stream *stream, tine_time deadline) {
    struct futures *futures = (struct futures *)stream;
    if (futures->next == futures->count) return stream_end(stream, TINE_DONE);
    tine_future *future = futures->list[futures->next];
    int error = tine_future_await(future, stream->slot, deadline);
    if (is_callers_own(error, deadline)) {
        if (error == -ECANCELED || !tine_future_is_done(future)) return error;
        error = tine_future_await(future, stream->slot, TINE_FOREVER);
        if (is_callers_own(error, TINE_FOREVER)) return error;
    }
    if (!error && stream->source_drop && !tine__future_give_up_value(future)) error = -EINVAL;
    if (error) return stream_end(stream, error);
    tine__future_let_go(futures->list[futures->next++]);
    return stream_show(stream, stream->slot, 1);
}

static void cancel_futures(tine_stream *stream) {
    struct futures *futures = (struct futures *)stream;
    for (size_t i = futures->next; i < futures->count; i++) {
        tine_future_cancel(futures->list[i]);
        tine__future_let_go(futures->list[i]);
    }
}

tine_stream *tine_stream_from_futures(tine_future *const *list, size_t count) {
    static const struct source_kind kind = {await_next, cancel_futures};
    if (!count || !list) return tine_stream_from_array(list, count, 0, NULL);
    for (size_t i = 0; i < count; i++) {
        if (!list[i]) return NULL;
        if (list[i]->size != list[0]->size || list[i]->drop != list[0]->drop)
            return tine_stream_failed(-EINVAL);
    }
    struct futures *futures = tine__stream_new(sizeof *futures + count * sizeof(void *), &kind,
                                               list[0]->size, list[0]->drop);
    if (!futures) return NULL;
    for (; futures->count < count; futures->count++)
        tine__future_hold(futures->list[futures->count] = list[futures->count]);
    return &futures->stream;
}

struct zip {
    tine_stream stream;
    tine_stream *inputs[2];
    void *items[2];
    size_t filled;
    int (*fn)(void *, const void *, const void *, void *);
    void *ctx;
};

static int pair_up(tine_stream *stream, tine_time deadline) {
    struct zip *zip = (struct zip *)stream;
    for (; zip->filled < 2; zip->filled++) {
        tine_stream *input = zip->inputs[zip->filled];
        int result = tine_stream_next(input, zip->items[zip->filled], deadline);
        if (result) return stream_follow(stream, input, result);
    }
    zip->filled = 0;
    int result = zip->fn(stream->slot, zip->items[0], zip->items[1], zip->ctx);
    return result ? stream_end(stream, result) : stream_show(stream, stream->slot, 1);
}

static void close_zip(tine_stream *stream) {
    struct zip *zip = (struct zip *)stream;
    for (size_t i = 0; i < 2; i++) {
        if (i < zip->filled) drop_item(zip->inputs[i]->drop, zip->items[i]);
        tine_stream_free(zip->inputs[i]);
        free(zip->items[i]);
    }
}

tine_stream *tine_stream_zip(tine_stream *first, tine_stream *second, size_t size, tine_drop *drop,
                             int (*fn)(void *, const void *, const void *, void *), void *ctx) {
    static const struct source_kind kind = {pair_up, close_zip};
    if (first == second) return tine__stream_refuse(first);
    struct zip *zip = first && second ? tine__stream_new(sizeof *zip, &kind, size, drop) : NULL;
    if (!zip) return tine_stream_free(first), tine_stream_free(second), NULL;
    *zip = (struct zip){zip->stream,
                        {first, second},
                        {allocate_item(first->item_size), allocate_item(second->item_size)},
                        .fn = fn,
                        .ctx = ctx};
    if (!zip->items[0] || !zip->items[1]) return tine_stream_free(&zip->stream), NULL;
    return fn ? &zip->stream : tine__stream_refuse(&zip->stream);
}
