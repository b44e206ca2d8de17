/* Pools of workers. Most programs need none of this: the default pool starts on first use. */
#ifndef TINE_POOL_H
#define TINE_POOL_H

#include "detail/api.h"

#define TINE_MAX_WORKERS 4096
#define TINE_MAX_SPARE_THREADS 65536

typedef struct tine_pool tine_pool;

typedef enum tine_pin {
    TINE_PIN_AUTO, /* pin only a pool that has exactly one worker for each CPU it may use */
    TINE_PIN_ON,
    TINE_PIN_OFF,
} tine_pin;

/* Zero means the default. */
typedef struct tine_pool_options {
    unsigned workers; /* default: one for each CPU of the caller's mask, within the cgroup quota */
    tine_pin pin;
    size_t stack_size;      /* 64 KiB to 1 TiB; default: the main thread's limit */
    const char *name;       /* at most 10 bytes, copied; threads are named NAME-0, NAME-1, ... */
    unsigned spare_threads; /* the most that run blocking calls at once; default 512 */
    uint64_t reserved[7];
} tine_pool_options;

typedef struct tine_pool_info {
    unsigned workers;      /* fewer than were asked for if the system refused some threads */
    unsigned pinned;       /* workers bound to one CPU */
    unsigned pin_failures; /* workers that the kernel refused to bind; they run unpinned */
    size_t stack_size;
    uint64_t reserved[8];
} tine_pool_info;

/* Starts a pool and stores it in *out. `options` may be NULL.
 * Returns 0, -EINVAL (a bad option), -ENOMEM or -EAGAIN (not one thread could start). */
TINE__API int tine_pool_new(const tine_pool_options *options, tine_pool **out);

/* Calls fn(arg) on this thread with `pool` as the current pool, so that the forks, loops and
 * scopes beneath it go to that pool's workers. Any number of threads may do so at once.
 * Returns what fn returned; or, without calling it, -EINVAL or -ENOMEM (no stack). */
TINE__API int tine_pool_run(tine_pool *pool, int (*fn)(void *arg), void *arg);

/* Ends the pool's threads and frees it. NULL is allowed.
 * Returns 0, or -EBUSY while it has a tine_pool_run in progress or a scope that outlives one. */
TINE__API int tine_pool_free(tine_pool *pool);

/* How many threads the current pool lets run forks at once; at least 1. */
TINE__API unsigned tine_workers(void);

/* Describes `pool`, or the current pool if it is NULL. Returns 0 or -EINVAL. */
TINE__API int tine_pool_describe(tine_pool *pool, tine_pool_info *info);

#endif
