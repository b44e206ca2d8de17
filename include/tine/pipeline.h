/* A pipeline: items pass through stages, and different items are in different stages at once. */
#ifndef TINE_PIPELINE_H
#define TINE_PIPELINE_H

#include "time.h"

typedef enum tine_stage_kind {
    TINE_IN_ORDER, /* one item at a time, in the source's order */
    TINE_SERIAL,   /* one item at a time */
    TINE_PARALLEL,
} tine_stage_kind;

/* From the source: there are no more items. From a later stage: this item skips the rest. */
#define TINE_DONE 1

/* `run` returns 0, TINE_DONE or an error. It runs in a coroutine, so it may wait and fork. */
typedef struct tine_stage {
    tine_stage_kind kind;
    int (*run)(void *item, void *ctx);
    void *ctx;
} tine_stage;

/* Zero means the default. */
typedef struct tine_pipeline_options {
    size_t item_size; /* default: that of a pointer */
    size_t in_flight; /* the most items at once; default 4 for each worker */
    /* Your own array of `in_flight` items, which keep their contents from one use to the next.
     * By default each item starts as zeros. */
    void *items;
    /* Gets each item that the source was called with, however far it got, and the source's ctx. */
    void (*release)(void *item, void *ctx);
    uint64_t reserved[4];
} tine_pipeline_options;

/* The first stage is the source, which fills an item, and is not parallel. After a failure, earlier
 * items still go through, and later ones are dropped and their waits cancelled. `options` may be
 * NULL. Returns, with every item released: 0, the earliest item's error, -EINVAL, -ENOMEM,
 * -ETIMEDOUT or -ECANCELED. */
TINE__API int tine_pipeline(const tine_stage *stages, size_t count,
                            const tine_pipeline_options *options, tine_time deadline);

#endif
