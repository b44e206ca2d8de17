/* The inside of a stream: a source, and a row of plain steps that one loop runs on each item.
 *
 * Demand is a call. A source shows its next items only when the loop has none left, so nothing is
 * made that was not asked for. An operator that is not plain is the source of a new stream. */
#ifndef TINE_FLOW_STREAM_H
#define TINE_FLOW_STREAM_H

#include <tine/stream.h>

#include "base/basics.h"

/* A deadline that never expires; but a junction that is empty does not wait for it. See hop.c. */
#define UNTIL_STARVED (TINE_FOREVER - 1)

struct source_kind {
    /* Returns 0, having called stream_show; what stream_end returns; or else the caller's own
     * -ETIMEDOUT or -ECANCELED, and may be called again. */
    int (*refill)(tine_stream *stream, tine_time deadline);
    /* Called once, if it is not NULL. The items that were shown and not taken have been dropped. */
    void (*close)(tine_stream *stream);
};

/* The start of the struct of each kind of source. */
struct tine_stream {
    const char *next; /* the items that the source has shown */
    size_t shown;
    size_t source_size;
    tine_drop *source_drop;
    void *slot;                     /* room for one of the source's items */
    const struct source_kind *kind; /* NULL once it is closed */

    struct step *steps;
    size_t step_count;
    size_t item_size; /* after the steps */
    tine_drop *drop;

    int outcome; /* TINE_DONE or an error, once there are no more items */
    bool is_over, is_in_use;
    bool is_untyped; /* it never had items, so any size will do */
};

/* Zeroed, at the start of `head_size` bytes; or NULL. */
void *tine__stream_new(size_t head_size, const struct source_kind *kind, size_t item_size,
                       tine_drop *drop);

/* For an operator that cannot be made: frees the stream. It returns NULL if that was NULL. */
tine_stream *tine__stream_refuse(tine_stream *stream);

static inline int stream_show(tine_stream *stream, const void *items, size_t count) {
    stream->next = items;
    stream->shown = count;
    return 0;
}

/* `result` is that of a user's function, and not 0. */
static inline int stream_end(tine_stream *stream, int result) {
    /* Any other is a mistake, such as an errno without its minus. */
    return stream->outcome = result > TINE_DONE ? -EINVAL : result;
}

/* For a result from upstream, which may be its end or only that of the call. */
static inline int stream_follow(tine_stream *stream, tine_stream *upstream, int result) {
    return tine_stream_is_over(upstream) ? stream_end(stream, result) : result;
}

static inline void drop_item(tine_drop *drop, const void *item) {
    if (drop) drop((void *)item);
}

static inline void *allocate_item(size_t size) { return allocate(MAX(size, 1)); }

#endif
