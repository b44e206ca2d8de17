/* Channels: queues of fixed-size items, copied bytewise, between any number of parties. */
#ifndef TINE_CHANNEL_H
#define TINE_CHANNEL_H

#include <sys/types.h>

#include "time.h"

typedef struct tine_chan tine_chan;

/* Capacity 0 is a rendezvous. Returns NULL if there is no memory for it. */
TINE__API tine_chan *tine_chan_new(size_t item_size, size_t capacity);

/* Queues a copy of *item. May wait. Returns 0, -EPIPE (closed), -ETIMEDOUT or -ECANCELED. */
TINE__API int tine_chan_send(tine_chan *chan, const void *item, tine_time deadline);

/* Moves the oldest item into *item, or drops it if `item` is NULL. May wait.
 * Returns 0, -EPIPE (closed and drained), -ETIMEDOUT or -ECANCELED. */
TINE__API int tine_chan_recv(tine_chan *chan, void *item, tine_time deadline);

/* As the two above, for as many of `count` items as can move at once; they wait only for the first.
 * They return how many moved, in place of 0. */
TINE__API ssize_t tine_chan_send_many(tine_chan *chan, const void *items, size_t count,
                                      tine_time deadline);
TINE__API ssize_t tine_chan_recv_many(tine_chan *chan, void *items, size_t count,
                                      tine_time deadline);

/* Refuses further sends, and those that are waiting. Only the first close counts. */
TINE__API void tine_chan_close(tine_chan *chan);

/* Closes it so that calls return `error`, which must be negative, in place of -EPIPE. */
TINE__API void tine_chan_fail(tine_chan *chan, int error);

/* Discards any items that are left. NULL is allowed. Aborts if the channel has waiters. */
TINE__API void tine_chan_free(tine_chan *chan);

#endif
