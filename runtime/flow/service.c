/* A service is a coroutine that receives from a channel with room for one wake-up. */
#include <tine/channel.h>
#include <tine/service.h>

#include "flow/options.h"
#include "sched/placement.h"
#include "sync/call.h"
#include "sync/report.h"

struct tine_service {
    void (*fallback)(void *); /* the job's argument points here */
    int (*fn)(void *);
    void *arg;
    tine_service_options options;
    char name[TINE_NAME_MAX + 1];
    tine_scope *scope;
    tine_chan *wake_ups;
    atomic_bool has_cut_run_short;
};

static void report(tine_service *service, int error) {
    if (service->options.on_error)
        service->options.on_error(error, service->arg);
    else
        report_lost_failure("a run of ", *service->name ? service->name : "a service", error);
}

/* Each run has a scope of its own, so that a failure passed up from inside cancels no later one. */
static void run_once(struct fiber *self, tine_service *service) {
    tine_scope_storage storage;
    tine_scope *own = begin_calls(self, &storage, service->name);
    int error = outcome_of_call(own, service->fn(service->arg), NULL, NULL);
    end_calls(self, service->scope);
    if (is_cancelled(self)) service->has_cut_run_short = true;
    if (error && !(error == -ECANCELED && service->has_cut_run_short)) report(service, error);
}

static void fail_without_stack(void *raw) {
    tine_service *service = raw;
    tine__scope_note_failure(service->scope, -ENOMEM);
    report(service, -ENOMEM);
}

static int serve(void *raw) {
    tine_service *service = raw;
    struct fiber *self = current_fiber();
    for (tine_time period = service->options.period;;) {
        shield(self); /* a wake-up gets its run even when the service is being cancelled */
        int woken =
            tine_chan_recv(service->wake_ups, NULL, period ? tine_in(period) : TINE_FOREVER);
        unshield(self);
        if (woken == -EPIPE) return 0;
        run_once(self, service);
    }
}

static void destroy(tine_service *service) {
    tine_scope_free(service->scope);
    tine_chan_free(service->wake_ups);
    free(service);
}

int tine_service_start(int (*fn)(void *), void *arg, const tine_service_options *given,
                       tine_service **out) {
    tine_service_options options = given ? *given : (tine_service_options){0};
    if (!fn || !out || !is_valid_name(options.name) || options.period < 0 ||
        !RESERVED_IS_ZERO(&options))
        return -EINVAL;
    tine_service *service = allocate(sizeof *service);
    if (!service) return -ENOMEM;
    *service =
        (tine_service){fail_without_stack, fn, arg, options, .wake_ups = tine_chan_new(0, 1)};
    copy_name(service->name, options.name);
    tine_scope_options scope_options = {.name = service->name, .stack_size = options.stack_size};
    int error = service->wake_ups ? tine_scope_new(&scope_options, &service->scope) : -ENOMEM;
    tine_service *before = *out;
    *out = service; /* now, since the first run may look there */
    if (!error)
        error = submit_with_fallback(current_fiber(), service->scope, serve, &service->fallback);
    if (error) *out = before, destroy(service);
    return error;
}

void tine_service_wake(tine_service *service) {
    if (!service) tine__die("tine_service_wake", "the service is NULL");
    struct fiber *self = current_fiber();
    shield(self);
    tine_chan_send(service->wake_ups, NULL, TINE_NO_WAIT);
    unshield(self);
}

int tine_service_stop(tine_service *service, tine_time deadline) {
    if (!service) return 0;
    if (tine_scope_wait(service->scope, TINE_NO_WAIT) == -EINVAL) return -EINVAL;
    tine_chan_close(service->wake_ups);
    int error = tine_scope_wait(service->scope, deadline);
    if (error == -EINPROGRESS || error == -ECANCELED) {
        tine_scope_cancel(service->scope);
        TINE_SHIELD;
        int failure = tine_scope_wait(service->scope, TINE_FOREVER);
        error = !service->has_cut_run_short ? failure : error == -EINPROGRESS ? -ETIMEDOUT : error;
    }
    destroy(service);
    return error;
}
