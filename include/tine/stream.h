/* Streams: items that are made only when they are asked for, and then an end or an error.
 *
 * An operator takes over the streams that it is given, even if it fails. It returns NULL if memory
 * is short, and every call treats NULL as a stream that failed with -ENOMEM. A bad argument gives a
 * stream that fails with -EINVAL. A stream has one caller at a time.
 *
 * An item has one owner. A function that gets it owns it, whatever it returns, except for a
 * filter's. `drop`, unless NULL, gets each item that the stream has to discard. Your functions may
 * wait; unless they say otherwise they return 0, TINE_DONE to end the stream, or an error. */
#ifndef TINE_STREAM_H
#define TINE_STREAM_H

#include "channel.h"
#include "executor.h"
#include "generator.h"
#include "pipeline.h"

typedef struct tine_stream tine_stream;

/* Items in an array from malloc. */
typedef struct tine_batch {
    void *items;
    size_t count, item_size;
    tine_drop *drop;
} tine_batch;

/* Drops the items of a tine_batch, frees its array, and leaves it empty. */
TINE__API void tine_batch_drop(void *batch);

/* `next` fills one item. `close`, unless NULL, is called once, when no more are wanted. */
TINE__API tine_stream *tine_stream_from(size_t item_size, tine_drop *drop,
                                        int (*next)(void *out, void *ctx, tine_time deadline),
                                        void (*close)(void *ctx), void *ctx);

/* The array is not copied, and must outlast the stream. */
TINE__API tine_stream *tine_stream_from_array(const void *items, size_t count, size_t item_size,
                                              tine_drop *drop);

/* These two take over their argument. */
TINE__API tine_stream *tine_stream_from_batch(tine_batch batch);
TINE__API tine_stream *tine_stream_from_generator(tine_generator *generator, tine_drop *drop);

/* If the stream stops first, it closes the channel with -ECANCELED and drops what is in it. The
 * channel must outlast the stream. */
TINE__API tine_stream *tine_stream_from_chan(tine_chan *chan, tine_drop *drop);

/* Their values, in the array's order; the futures no longer drop those. If the stream stops first,
 * it cancels the rest. It takes references of its own. */
TINE__API tine_stream *tine_stream_from_futures(tine_future *const *futures, size_t count);

/* No items, and then `error`, which must be negative. */
TINE__API tine_stream *tine_stream_failed(int error);

typedef int tine_mapper(void *out, const void *item, void *ctx);

/* These run in whoever asks for an item. `size` and `drop` describe the new items. */
TINE__API tine_stream *tine_stream_map(tine_stream *stream, size_t size, tine_drop *drop,
                                       tine_mapper *fn, void *ctx);
TINE__API tine_stream *tine_stream_filter(tine_stream *stream,
                                          bool (*keep)(const void *item, void *ctx), void *ctx);
TINE__API tine_stream *tine_stream_take(tine_stream *stream, size_t count);

/* What fn makes of each pair, until either stream ends. */
TINE__API tine_stream *
tine_stream_zip(tine_stream *first, tine_stream *second, size_t size, tine_drop *drop,
                int (*fn)(void *out, const void *first, const void *second, void *ctx), void *ctx);

/* Its items are tine_batch, of 1 to `count` items. Unless `patience` is 0, a batch waits no longer
 * than that for more after its first. */
TINE__API tine_stream *tine_stream_batch(tine_stream *stream, size_t count, tine_time patience);

/* The rest run what is upstream in coroutines of their own, from the first request on. */

/* Runs up to `capacity` items ahead, or TINE_DEFAULT_CAPACITY for 0. Each item that `when_full`
 * drops is added atomically to *dropped, unless that is NULL. */
TINE__API tine_stream *tine_stream_buffer(tine_stream *stream, size_t capacity,
                                          tine_overflow when_full, size_t *dropped);

/* A buffer that waits, and that runs what is upstream as jobs of the executor. */
TINE__API tine_stream *tine_stream_hop(tine_stream *stream, tine_executor *executor,
                                       size_t capacity);

/* The items of all, as they come. Their size and `drop` must be the same. */
TINE__API tine_stream *tine_stream_merge(tine_stream *const *streams, size_t count);

/* Merges the streams that fn makes, whose items must have that size and `drop`. `*item` lasts as
 * long as its stream. Here and below, a concurrency of 0 means 4 for each worker. */
TINE__API tine_stream *tine_stream_flat_map(tine_stream *stream, size_t concurrency, size_t size,
                                            tine_drop *drop,
                                            tine_stream *(*fn)(const void *item, void *ctx),
                                            void *ctx);

/* A map with several calls at once, which keeps the order. */
TINE__API tine_stream *tine_stream_map_parallel(tine_stream *stream, size_t concurrency,
                                                size_t size, tine_drop *drop, tine_mapper *fn,
                                                void *ctx);

/* Moves one item into *item, or drops it if `item` is NULL. May wait. Returns 0; TINE_DONE or the
 * stream's error, then and ever after; -EBUSY from one of its functions; -ETIMEDOUT or -ECANCELED.
 */
TINE__API int tine_stream_next(tine_stream *stream, void *item, tine_time deadline);

/* These take every item, and return 0 at the end. They can stop part-way: with an error as from
 * tine_stream_next, with fn's error, or with 0 if fn returns TINE_DONE. */
TINE__API int tine_stream_for_each(tine_stream *stream, int (*fn)(const void *item, void *ctx),
                                   void *ctx, tine_time deadline);
TINE__API int tine_stream_reduce(tine_stream *stream, void *acc, tine_mapper *fold, void *ctx,
                                 tine_time deadline);

/* *out is set to the items so far, whatever the result. */
TINE__API int tine_stream_collect(tine_stream *stream, tine_batch *out, tine_time deadline);

/* Whether it has given its end or its error, which tells that from the call's own. */
TINE__API bool tine_stream_is_over(tine_stream *stream);

/* Cancels all that is upstream, waits for that to stop, and drops the items on their way. */
TINE__API void tine_stream_free(tine_stream *stream);

#endif
