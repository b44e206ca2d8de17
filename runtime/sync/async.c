/* Futures that a coroutine completes. It runs in a scope of its own, so that failing the future can
 * cancel it and nothing else. */
#include "sched/placement.h"
#include "sync/call.h"
#include "sync/future.h"

struct call {
    tine_future future;
    void (*fallback)(void *); /* the job's argument points here */
    int (*fn)(void *, void *);
    void *arg;
    tine_scope *scope; /* while it runs; under the future's lock */
    /* For a timeout. */
    tine_future *input;
    tine_time deadline;
};

static struct call *call_of(void *fallback) {
    return CONTAINER_OF(fallback, struct call, fallback);
}

static void interrupt(struct fiber *self, tine_future *future) {
    struct call *call = (struct call *)future;
    if (call->scope) tine__scope_cancel(self, call->scope);
}

static void finish(struct call *call, int error) {
    tine_future *input = call->input;
    bool must_be_seen = !input || (!input->is_promise && error != -ETIMEDOUT);
    spin_lock(&call->future.source.lock);
    tine__future_conclude(current_fiber(), &call->future, error, must_be_seen);
    if (input) tine__future_let_go(input);
}

static void finish_without_stack(void *fallback) { finish(call_of(fallback), -ENOMEM); }

/* Returns whether the future is done already. */
static bool expose_scope(struct call *call, tine_scope *scope) {
    spin_lock(&call->future.source.lock);
    call->scope = scope;
    bool is_done = call->future.is_done;
    spin_unlock(&call->future.source.lock);
    return is_done;
}

static int run(void *fallback) {
    struct call *call = call_of(fallback);
    struct fiber *self = current_fiber();
    tine_scope_storage storage;
    tine_scope *outer = self->scope, *own = begin_calls(self, &storage, outer->name);
    if (expose_scope(call, own)) tine__scope_cancel(self, own);
    int error = call->fn(call->future.value, call->arg);
    expose_scope(call, NULL);
    error = outcome_of_call(own, error, call->future.drop, call->future.value);
    end_calls(self, outer);
    finish(call, error);
    return 0;
}

static tine_future *start(tine_scope *scope, struct call *call) {
    count_references(&call->future, 1);
    call->fallback = finish_without_stack;
    call->scope = NULL;
    call->future.interrupt = interrupt;
    int error = scope && call->fn
                    ? submit_with_fallback(current_fiber(), scope, run, &call->fallback)
                    : -EINVAL;
    if (error) finish(call, error);
    return &call->future;
}

tine_future *tine_async(tine_scope *scope, size_t size, tine_drop *drop, int (*fn)(void *, void *),
                        void *arg) {
    struct call *call = (struct call *)tine__future_new(sizeof *call, size, drop);
    if (!call) return NULL;
    call->fn = fn;
    call->arg = arg;
    call->input = NULL;
    return start(scope, call);
}

static int await_input(void *unused, void *raw) {
    (void)unused;
    struct call *call = raw;
    int error = tine_future_await(call->input, NULL, call->deadline);
    if (!error) tine__future_borrow(&call->future, call->input);
    return error;
}

tine_future *tine_future_timeout(tine_scope *scope, tine_future *future, tine_time deadline) {
    struct call *call = future ? (struct call *)tine__future_new(sizeof *call, 0, NULL) : NULL;
    if (!call) return NULL;
    call->future.size = future->size;
    call->future.drop = future->drop;
    call->fn = await_input;
    call->arg = call;
    call->input = future;
    call->deadline = deadline;
    tine__future_hold(future);
    return start(scope, call);
}
