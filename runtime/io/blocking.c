/* Calls that block, on the current pool's spare threads. */
#include "io/blocking.h"

#include <tine/io.h>
#include <tine/locks.h>

struct call {
    struct errand errand;
    void (*fn)(void *);
    void *arg;
    tine_event is_done;
};

static void run(struct errand *errand) {
    struct call *call = (struct call *)errand;
    call->fn(call->arg);
}

static void finish(struct errand *errand) { tine_event_set(&((struct call *)errand)->is_done); }

static int call_on_spare(struct scheduler *scheduler, void (*fn)(void *), void *arg,
                         tine_time deadline) {
    if (!scheduler) return -EAGAIN;
    /* Waiting for another would be a deadlock once all of them did it. */
    if (tine__is_in_crew(&scheduler->spares)) return fn(arg), 0;
    struct call call = {{.run = run, .finish = finish}, fn, arg, {{0}}};
    int error = tine__crew_submit(&scheduler->spares, &call.errand);
    if (error) return error;
    error = tine_event_wait(&call.is_done, deadline);
    if (!error || tine__crew_withdraw(&scheduler->spares, &call.errand)) return error;
    TINE_SHIELD;
    return tine_event_wait(&call.is_done, TINE_FOREVER);
}

int tine__call_aside(struct fiber *self, void (*fn)(void *), void *arg, tine_time deadline) {
    if (!self->home && !self->forker.worker) return fn(arg), 0;
    return call_on_spare(current_scheduler(self), fn, arg, deadline);
}

struct users_call {
    int (*fn)(void *);
    void *arg;
    struct scheduler *scheduler;
    struct duty duty;
    uint32_t fp_mode;
    int result;
};

int tine__call_as_host(struct scheduler *scheduler, int (*fn)(void *), void *arg) {
    struct forker *forker = &current_fiber()->forker;
    if (!forker->pool) forker->pool = scheduler->pool;
    /* Only for the call: a thread that idles takes no signal, as a worker takes none. */
    sigset_t idle_mask;
    tine__thread_swap_signal_mask(&scheduler->origin.blocked, &idle_mask);
    int result = fn(arg);
    tine__thread_swap_signal_mask(&idle_mask, NULL);
    return result;
}

/* Its caller waits for it, so it is part of the same job and handlers. */
static int call_on_duty(void *raw) {
    struct users_call *call = raw;
    struct fiber *self = current_fiber();
    tine_scope_storage storage;
    tine_scope *scope = tine_scope_open(&storage, &(tine_scope_options){.keep_going = true});
    unsigned handlers = self->context.handlers;
    scope->duty = call->duty;
    self->context.handlers = call->duty.handlers;
    int result = call->fn(call->arg);
    self->context.handlers = handlers;
    tine_scope_close(scope);
    return result;
}

static void run_users_call(void *raw) {
    struct users_call *call = raw;
    cpu_set_fp_mode(call->fp_mode);
    call->result = call->duty.runner || call->duty.handlers
                       ? tine__call_as_host(call->scheduler, call_on_duty, call)
                       : tine__call_as_host(call->scheduler, call->fn, call->arg);
}

int tine_blocking(int (*fn)(void *), void *arg) {
    if (!fn) return -EINVAL;
    struct fiber *self = current_fiber();
    if (wait_begin(self)) return -ECANCELED;
    struct users_call call = {fn, arg, current_scheduler(self), current_duty(self), cpu_fp_mode(),
                              0};
    int error = call_on_spare(call.scheduler, run_users_call, &call, TINE_FOREVER);
    return error ? error : call.result;
}
