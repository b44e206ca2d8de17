/* Futures that a coroutine completes. It runs in a scope of its own, so that failing the future can
 * cancel it and nothing else. */
#include "sched/placement.h"
#include "sync/future.h"

struct call {
    tine_future future;
    void (*fallback)(void *); /* the job's argument points here */
    int (*fn)(void *, void *);
    void *arg;
    /* For a timeout. */
    tine_future *input;
    tine_time deadline;
};

static struct call *call_of(void *fallback) {
    return CONTAINER_OF(fallback, struct call, fallback);
}

static void finish(struct call *call, int error) {
    bool must_be_seen = !call->input || (!call->input->is_promise && error != -ETIMEDOUT);
    tine__future_settle(current_fiber(), &call->future, error, must_be_seen);
    if (call->input) tine__future_let_go(call->input);
    tine__future_let_go(&call->future);
}

static void finish_without_stack(void *fallback) { finish(call_of(fallback), -ENOMEM); }

/* Returns whether the future is done already. */
static bool expose_scope(tine_future *future, tine_scope *scope) {
    spin_lock(&future->source.lock);
    future->call = scope;
    bool is_done = future->is_done;
    spin_unlock(&future->source.lock);
    return is_done;
}

static void become_member(struct fiber *self, tine_scope *scope) {
    tine__scope_stop_watching(self);
    self->scope = scope;
}

static int run(void *fallback) {
    struct call *call = call_of(fallback);
    struct fiber *self = current_fiber();
    tine_scope_storage storage;
    tine_scope *outer = self->scope;
    tine_scope *own = tine_scope_open(&storage, &(tine_scope_options){.name = outer->name});
    own->is_calls = true;
    become_member(self, own);
    if (expose_scope(&call->future, own)) tine__scope_cancel(self, own);
    int error = call->fn(call->future.value, call->arg);
    expose_scope(&call->future, NULL);
    become_member(self, outer);
    /* What a nested scope passed up is the call's failure. A value that comes with it is dropped.
     */
    int nested = scope_report(own, true);
    if (nested && error >= 0 && call->future.drop) call->future.drop(call->future.value);
    if (nested && (error >= 0 || error == -ECANCELED)) error = nested;
    tine_scope_close(own);
    finish(call, MIN(error, 0));
    return 0;
}

static tine_future *start(tine_scope *scope, struct call *call) {
    call->future.references++;
    call->fallback = finish_without_stack;
    struct job job = {.fn = run, .arg = &call->fallback, .scope = scope, .has_fallback = true};
    int error = scope && call->fn ? submit(current_fiber(), job) : -EINVAL;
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
