/* Executors: a limit on how many jobs run at once, and a bounded queue for the rest. */
#ifndef TINE_EXECUTOR_H
#define TINE_EXECUTOR_H

#include "future.h"
#include "overflow.h"

typedef struct tine_executor tine_executor;

/* A job that is accepted gets exactly one of `run` and `discard`, which then owns `arg`. */
typedef struct tine_job {
    int (*run)(void *out, void *arg); /* as for tine_async; `out` is NULL if it has no value */
    void *arg;
    size_t size; /* of its value, if it has one; then it needs a future */
    tine_drop *drop;
    void (*discard)(void *arg, int why); /* may be NULL; `why` is its future's error */
} tine_job;

/* Zero means the default. */
typedef struct tine_executor_options {
    const char *name; /* of its jobs and threads; copied; up to TINE_NAME_MAX bytes */
    unsigned limit;   /* on running jobs; default tine_workers() */
    size_t capacity;  /* of the queue; default TINE_DEFAULT_CAPACITY */
    bool no_queue;    /* a capacity of none */
    tine_overflow when_full;
    /* In place of `when_full`. Its result is that of tine_executor_submit. */
    int (*on_full)(const tine_job *job, tine_future **future, tine_time deadline, void *ctx);

    bool on_threads;       /* of its own, up to `limit`, so that jobs may block */
    unsigned core_threads; /* how many of them never retire */
    tine_time keep_alive;  /* for how long the others idle first; default 2 s */
    size_t stack_size;     /* as for a scope; default that of a coroutine, or of a worker */

    /* Is called in place of job->run(out, job->arg), and should make that call. */
    int (*around)(const tine_job *job, void *out, void *ctx);
    /* Gets the failure of a job without a future, in place of stderr. */
    void (*on_error)(int error, void *ctx);
    void *ctx;
    uint64_t reserved[4];
} tine_executor_options;

typedef struct tine_executor_counts {
    size_t running, queued;
    uint64_t completed; /* have been run by the executor, whatever their result */
    uint64_t rejected;  /* found it full, and were refused or given to `on_full` */
    uint64_t dropped;   /* by `when_full` */
    uint64_t ran_in_caller;
    uint64_t reserved[4];
} tine_executor_counts;

/* It belongs to the current pool. `options` may be NULL. Returns 0, -EINVAL or -ENOMEM. */
TINE__API int tine_executor_new(const tine_executor_options *options, tine_executor **out);

/* Accepts a copy of *job, and sets *future unless that is NULL. Jobs start in order. May wait.
 * Returns 0; or else, with `arg` still the caller's and *future NULL: -EAGAIN (rejected), -EPIPE
 * (shut down), -EINVAL, -ENOMEM, -ETIMEDOUT or -ECANCELED.
 *
 * The future of a job that is dropped fails with -ENOBUFS. Cancelling the future takes the job out
 * of the queue, or cancels its waits. */
TINE__API int tine_executor_submit(tine_executor *executor, const tine_job *job,
                                   tine_future **future, tine_time deadline);

/* Waits until it has no job. Returns 0, -EINVAL (from one of them), -ETIMEDOUT or -ECANCELED. */
TINE__API int tine_executor_drain(tine_executor *executor, tine_time deadline);

/* Refuses more jobs, and drains. At the deadline, or if the caller is cancelled, it discards the
 * jobs that have not started with -ESHUTDOWN, cancels the others, and waits for those to end.
 * Returns how many it discarded, or -EINVAL from one of its jobs. */
TINE__API int tine_executor_shutdown(tine_executor *executor, tine_time deadline);

TINE__API tine_executor_counts tine_executor_count(tine_executor *executor);

/* First runs every job that is left, and cannot be cancelled. NULL is allowed. */
TINE__API void tine_executor_free(tine_executor *executor);

#endif
