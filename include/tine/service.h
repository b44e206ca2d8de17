/* Services: a job that runs periodically, and at once when it is woken. */
#ifndef TINE_SERVICE_H
#define TINE_SERVICE_H

#include "time.h"

typedef struct tine_service tine_service;

/* Zero means the default. */
typedef struct tine_service_options {
    const char *name;  /* copied; up to TINE_NAME_MAX bytes */
    tine_time period;  /* from the end of one run to the next; by default it runs only when woken */
    size_t stack_size; /* as for a scope */
    void (*on_error)(int error, void *arg); /* gets a run's failure, in place of stderr */
    uint64_t reserved[4];
} tine_service_options;

/* Runs of fn(arg) never overlap, and go on after a failure. `options` may be NULL.
 * Returns 0, -EINVAL or -ENOMEM. */
TINE__API int tine_service_start(int (*fn)(void *arg), void *arg,
                                 const tine_service_options *options, tine_service **out);

/* Sees to it that a run begins after this call. Several calls may share one. Never waits. */
TINE__API void tine_service_wake(tine_service *service);

/* Lets the current run end, and any that a wake-up has asked for; then frees the service. At the
 * deadline, or if the caller is cancelled, it cancels those runs, and still waits for them.
 * Returns 0; -ETIMEDOUT or -ECANCELED if it cancelled a run; -ENOMEM if it never got a stack; or
 * -EINVAL from a run, having done nothing. */
TINE__API int tine_service_stop(tine_service *service, tine_time deadline);

#endif
