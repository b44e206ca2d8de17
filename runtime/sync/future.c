#include "sync/future.h"

#include "sched/blocks.h"
#include "sync/report.h"
#include "sync/select.h"

/* A listener that completes a future expects that one's listeners to have run when the call
 * returns. Past this depth they run afterwards, so that no chain can overflow the stack. */
#define MAX_NESTING 16

/* The listeners that a fiber has yet to run. */
struct listening {
    struct list pending;
    unsigned depth;
};

tine_future *tine__future_new(size_t head_size, size_t size, tine_drop *drop) {
    head_size = round_up(head_size, alignof(max_align_t));
    tine_future *future =
        size < PTRDIFF_MAX - head_size ? allocate_block(current_fiber(), head_size + size) : NULL;
    if (!future) return NULL;
    /* Less than the whole, which compilers would clear with a slow string instruction. */
    memset(future, 0, offsetof(tine_future, references));
    atomic_init(&future->references, 1);
    future->holders = 1;
    future->block_size = head_size + size;
    future->size = size;
    future->drop = drop;
    future->value = (char *)future + head_size;
    return future;
}

tine_future *tine_promise(size_t size, tine_drop *drop) {
    tine_future *future = tine__future_new(sizeof *future, size, drop);
    if (future) future->is_promise = true;
    return future;
}

static void lock(tine_future *future) { spin_lock(&future->source.lock); }
static void unlock(tine_future *future) { spin_unlock(&future->source.lock); }

static void run_listeners(struct fiber *self, struct list listeners, bool may_nest);

static void drop_and_free(struct fiber *self, struct listener *disposal) {
    tine_future *future = disposal->future;
    future->drop(future->value);
    free_block(self, future, future->block_size);
}

static void destroy(tine_future *future) {
    if (future->must_be_seen && !future->heirs) report_lost_failure("a future", "", future->error);
    if (future->lender) tine__future_let_go(future->lender);
    if (future->lender || future->error || !future->drop || future->has_given_up_value) {
        free_block(current_fiber(), future, future->block_size);
        return;
    }
    struct list alone = {0};
    future->disposal = (struct listener){.future = future, .run = drop_and_free};
    list_append(&alone, &future->disposal.link);
    run_listeners(current_fiber(), alone, true);
}

static void let_go_and_unlock(tine_future *future) {
    bool is_last = count_references(future, -1) == 0;
    unlock(future);
    if (is_last) destroy(future);
}

void tine__future_hold(tine_future *future) {
    lock(future);
    count_references(future, 1);
    unlock(future);
}

void tine__future_let_go(tine_future *future) {
    lock(future);
    let_go_and_unlock(future);
}

void tine__future_borrow(tine_future *future, tine_future *lender) {
    future->lender = lender->lender ? lender->lender : lender;
    future->value = lender->value;
    tine__future_hold(future->lender);
}

static void run_listeners(struct fiber *self, struct list listeners, bool may_nest) {
    struct listening *outer = self->listening;
    if (outer && (!may_nest || outer->depth == MAX_NESTING)) {
        /* First, since a later listener may await what these complete. */
        list_prepend_all(&outer->pending, listeners);
        return;
    }
    struct listening own = {listeners, outer ? outer->depth + 1 : 1};
    self->listening = &own;
    for (struct listener *listener; (listener = (struct listener *)own.pending.first);) {
        list_remove(&own.pending, &listener->link);
        listener->run(self, listener);
    }
    self->listening = outer;
}

/* With the lock, once it is done. */
static int deliver(tine_future *future, void *value) {
    future->must_be_seen = false;
    if (future->error) return future->error;
    copy_value(value, future->value, future->size);
    return SUCCEEDED;
}

static void finish_and_unlock(struct fiber *self, tine_future *future, int error, bool may_nest) {
    struct queue claimed = {0};
    struct list listeners = future->listeners;
    future->listeners.first = NULL;
    future->error = error;
    note_release(future);
    store_release(&future->is_done, true); /* publishes the value to tine_future_await */
    for (struct waiter *waiter; (waiter = claim_next(&future->source, &future->waiters));) {
        waiter->result = deliver(future, waiter->data);
        queue_add(&claimed, waiter->fiber);
    }
    unlock(future);
    resume_all(self, &claimed);
    if (listeners.first) run_listeners(self, listeners, may_nest);
}

/* Returns with the lock, or else returns false. */
static bool lock_if_pending(tine_future *future) {
    lock(future);
    if (!future->is_done) return true;
    unlock(future);
    return false;
}

void tine__future_settle(struct fiber *self, tine_future *future, int error, bool must_be_seen) {
    if (lock_if_pending(future)) {
        future->must_be_seen = must_be_seen && error && error != -ECANCELED;
        finish_and_unlock(self, future, error, false);
    } else if (!error && !future->lender && future->drop) {
        future->drop(future->value);
    }
}

void tine__future_conclude(struct fiber *self, tine_future *future, int error, bool must_be_seen) {
    if (unlikely(future->is_done)) {
        unlock(future);
        tine__future_settle(self, future, error, must_be_seen);
        tine__future_let_go(future);
        return;
    }
    bool is_last = future->references == 1;
    if (!is_last) count_references(future, -1);
    future->must_be_seen = must_be_seen && error && error != -ECANCELED;
    finish_and_unlock(self, future, error, false);
    if (is_last) tine__future_let_go(future);
}

bool tine__future_give_up_value(tine_future *future) {
    tine_future *owner = future->lender ? future->lender : future;
    lock(owner);
    bool had = !owner->has_given_up_value;
    owner->has_given_up_value = true;
    unlock(owner);
    return had;
}

int tine_future_complete(tine_future *promise, const void *value) {
    if (!promise) return -EALREADY;
    if (!promise->is_promise || (!value && promise->size)) return -EINVAL;
    if (!lock_if_pending(promise)) return -EALREADY;
    copy_value(promise->value, value, promise->size);
    finish_and_unlock(current_fiber(), promise, 0, true);
    return 0;
}

int tine_future_fail(tine_future *future, int error) {
    if (error >= 0) return -EINVAL;
    if (!future || !lock_if_pending(future)) return -EALREADY;
    struct fiber *self = current_fiber();
    if (future->interrupt) future->interrupt(self, future);
    count_references(future, 1);
    future->is_failed_from_outside = true;
    future->is_decided = true;
    finish_and_unlock(self, future, error, true);
    if (future->on_failure_from_outside) future->on_failure_from_outside(future);
    tine__future_let_go(future);
    return 0;
}

int tine_future_cancel(tine_future *future) { return tine_future_fail(future, -ECANCELED); }

int tine_future_await(tine_future *future, void *value, tine_time deadline) {
    struct fiber *self = current_fiber();
    if (wait_begin(self)) return -ECANCELED;
    if (!future) return -ENOMEM;
    if (load_acquire(&future->is_done) && !future->error) {
        note_acquire(future);
        copy_value(value, future->value, future->size);
        return 0;
    }
    int result;
    lock(future);
    if (future->is_done) {
        result = deliver(future, value);
        unlock(future);
    } else {
        result = wait_at(&future->source, &future->waiters,
                         &(struct waiter){.fiber = self, .data = value}, deadline,
                         future->is_promise ? 0 : FOR_CHILDREN);
    }
    return MIN(result, 0);
}

static int attempt_await(struct fiber *self, struct source *source, void *value,
                         struct queue *claimed) {
    (void)self, (void)claimed;
    tine_future *future = (tine_future *)source;
    return future->is_done ? deliver(future, value) : NOT_READY;
}

tine_case tine_case_await(tine_future *future, void *value) {
    static const struct case_kind kind = {.attempt = attempt_await,
                                          .list_offset = offsetof(tine_future, waiters)};
    return make_case(&kind, (struct source *)future, value, future ? 0 : -ENOMEM);
}

bool tine_future_is_done(tine_future *future) {
    if (!future || !lock_if_pending(future)) return true;
    unlock(future);
    return false;
}

tine_future *tine_future_retain(tine_future *future) {
    if (!future) return NULL;
    lock(future);
    count_references(future, 1);
    future->holders++;
    unlock(future);
    return future;
}

void tine_future_free(tine_future *future) {
    if (!future) return;
    /* Whoever let go of the last other reference, or completed it, has unlocked. */
    if (load_acquire(&future->references) == 1 && load_acquire(&future->is_done) &&
        !load_acquire(&future->source.lock.is_held)) {
        note_acquire(&future->source.lock);
        destroy(future);
        return;
    }
    lock(future);
    if (--future->holders == 0 && future->is_promise && !future->is_done) {
        finish_and_unlock(current_fiber(), future, -EPIPE, true);
        lock(future);
    }
    let_go_and_unlock(future);
}

bool tine__future_take_over_error(tine_future *future) {
    if (!future->error) return false;
    lock(future);
    bool must_be_seen = future->must_be_seen;
    future->must_be_seen = false;
    unlock(future);
    return must_be_seen;
}

void tine__future_disinherit(tine_future *future, bool must_be_seen) {
    lock(future);
    future->heirs--;
    future->must_be_seen |= must_be_seen;
    unlock(future);
}

void tine__future_add_listener(struct fiber *self, struct listener *listener, bool is_heir) {
    tine_future *future = listener->future;
    struct list now = {0};
    lock(future);
    count_references(future, 1);
    future->heirs += is_heir;
    list_append(future->is_done ? &now : &future->listeners, &listener->link);
    unlock(future);
    if (now.first) run_listeners(self, now, true);
}

bool tine__future_remove_listener(struct listener *listener, bool disinherits) {
    tine_future *future = listener->future;
    if (!lock_if_pending(future)) return false;
    bool was_listed = link_is_listed(&listener->link);
    if (was_listed) list_remove(&future->listeners, &listener->link);
    future->heirs -= was_listed && disinherits;
    unlock(future);
    return was_listed;
}

struct callbacks {
    struct listener listener;
    void (*on_success)(const void *, void *);
    void (*on_failure)(int, void *);
    void *ctx;
};

static void call_back(struct fiber *self, struct listener *listener) {
    (void)self;
    struct callbacks *callbacks = (struct callbacks *)listener;
    tine_future *future = listener->future;
    if (future->error && callbacks->on_failure) {
        tine__future_take_over_error(future);
        callbacks->on_failure(future->error, callbacks->ctx);
    } else if (!future->error && callbacks->on_success) {
        callbacks->on_success(future->value, callbacks->ctx);
    }
    tine__future_let_go(future);
    free(callbacks);
}

int tine_future_listen(tine_future *future, void (*on_success)(const void *, void *),
                       void (*on_failure)(int, void *), void *ctx) {
    if (!future) {
        if (on_failure) on_failure(-ENOMEM, ctx);
        return 0;
    }
    struct callbacks *callbacks = allocate(sizeof *callbacks);
    if (!callbacks) return -ENOMEM;
    *callbacks =
        (struct callbacks){{.future = future, .run = call_back}, on_success, on_failure, ctx};
    tine__future_add_listener(current_fiber(), &callbacks->listener, false);
    return 0;
}
