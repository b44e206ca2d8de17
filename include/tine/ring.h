/* Rings: slots that are filled and read in place, and that every reader sees in the same order. */
#ifndef TINE_RING_H
#define TINE_RING_H

#include "time.h"

typedef struct tine_ring tine_ring;
typedef struct tine_ring_reader tine_ring_reader;

/* Zero means the default. */
typedef struct tine_ring_options {
    size_t capacity;      /* rounded up to a power of two; default 1024 */
    bool single_producer; /* one caller at a time claims, and publishes before it claims again */
    uint64_t reserved[4];
} tine_ring_options;

/* Slots that lie side by side. */
typedef struct tine_span {
    void *items;
    size_t count;
    uint64_t sequence; /* of the first; a ring numbers its items from 0 */
} tine_span;

/* Slots start as zeros, and keep their contents from one lap to the next. `options` may be NULL.
 * Returns 0, -EINVAL or -ENOMEM. */
TINE__API int tine_ring_new(size_t item_size, const tine_ring_options *options, tine_ring **out);

/* Adds a reader, which gets an item only when the `count` readers in `after` have released it.
 * Returns 0, -EINVAL, -ENOMEM, or -EBUSY once a slot has been claimed. */
TINE__API int tine_ring_add_reader(tine_ring *ring, tine_ring_reader *const *after, size_t count,
                                   tine_ring_reader **out);

/* Takes from 1 to `most` slots that every reader has released. May wait.
 * Returns 0, -EPIPE (closed), -EINVAL (also if it has no reader), -ETIMEDOUT or -ECANCELED. */
TINE__API int tine_ring_claim(tine_ring *ring, size_t most, tine_span *span, tine_time deadline);

/* Hands claimed slots to the readers, who go no further until then. Only a single producer may
 * lower `count` first. */
TINE__API void tine_ring_publish(tine_ring *ring, const tine_span *span);

/* Shows from 1 to `most` items, from the first that it has not released. A reader has one caller
 * at a time. May wait. Returns 0, -EPIPE (closed and drained), -EINVAL, -ETIMEDOUT or -ECANCELED.
 */
TINE__API int tine_ring_read(tine_ring_reader *reader, size_t most, tine_span *span,
                             tine_time deadline);

/* The reader is done with them. It may lower `count` first. */
TINE__API void tine_ring_release(tine_ring_reader *reader, const tine_span *span);

/* Refuses further claims. With a single producer, it also gives up one that is not yet published.
 */
TINE__API void tine_ring_close(tine_ring *ring);

/* Frees its readers too. Every call on them but a close must have returned. NULL is allowed. */
TINE__API void tine_ring_free(tine_ring *ring);

#endif
