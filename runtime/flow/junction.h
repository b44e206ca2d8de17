/* A junction is where a stream changes coroutines. Its *pump* runs what is upstream as an async
 * call, and sends the items down a channel, whose capacity is the demand. */
#ifndef TINE_FLOW_JUNCTION_H
#define TINE_FLOW_JUNCTION_H

#include <tine/pool.h>

#include "flow/stream.h"

#define CALLS_PER_WORKER 4

struct junction {
    tine_stream stream;
    tine_stream *upstream;
    int (*pump)(struct junction *junction); /* returns 0 or the stream's error */
    tine_chan *chan;
    tine_scope *scope; /* NULL until the first request */
    tine_future *pumping;
    bool naps;            /* see junction.c */
    size_t received;      /* since `starved_at` */
    tine_time starved_at; /* when it last found the channel empty */

    /* For the pump. */
    size_t capacity, concurrency;
    tine_overflow when_full;
    size_t *dropped;
    tine_executor *executor; /* which it holds */
    tine_mapper *map;
    tine_stream *(*expand)(const void *, void *);
    void *ctx;
};

static inline size_t concurrency_or_default(size_t concurrency) {
    return concurrency ? concurrency : (size_t)CALLS_PER_WORKER * tine_workers();
}

/* `like` has the pump and its settings. Returns as an operator does. */
tine_stream *tine__junction_new(tine_stream *upstream, size_t item_size, tine_drop *drop,
                                const struct junction *like);

/* Takes over the item. `raw` is the junction. Returns 0 or an error. */
int tine__junction_send(const void *item, void *raw);

#endif
