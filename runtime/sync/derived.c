/* Futures that follow from others. Each input has a listener, and a rule says what its outcome
 * means.
 *
 * A derived future keeps itself and its inputs alive only while it is at work. So a long chain is
 * freed link by link, and a future that stays pending does not collect the listeners of the many
 * derived ones that were decided without it. */
#include "sync/future.h"

struct input {
    struct listener listener; /* its future may be NULL */
    struct derived *derived;
};

#define UNDECIDED 1

/* `error` is that of input number `index`. Returns the derived future's error, 0, or UNDECIDED. */
typedef int rule(struct derived *derived, size_t index, int error);

struct derived {
    tine_future future;
    rule *rule;
    union callback {
        int (*then)(void *, const void *, void *);
        int (*combine)(void *, const void *, const void *, void *);
        int (*recover)(void *, int, void *);
    } fn;
    void *ctx;
    atomic_size_t at_work; /* listeners that have not finished, and those who add or remove them */
    atomic_size_t needed;  /* inputs that the rule still counts on */
    size_t count;
    struct input inputs[];
};

static bool is_last(atomic_size_t *count) {
    note_release(count);
    if (--*count) return false;
    note_acquire(count);
    return true;
}

static void stop_work(struct derived *derived) {
    if (!is_last(&derived->at_work)) return;
    for (size_t i = 0; i < derived->count; i++)
        if (derived->inputs[i].listener.future)
            tine__future_let_go(derived->inputs[i].listener.future);
    tine__future_let_go(&derived->future);
}

/* The caller is at work. A future that was failed from outside says nothing of its inputs. */
static void remove_listeners(struct derived *derived, bool disinherits) {
    for (size_t i = 0; i < derived->count; i++) {
        struct listener *listener = &derived->inputs[i].listener;
        if (listener->future && tine__future_remove_listener(listener, disinherits))
            derived->at_work--;
    }
}

static void on_failure_from_outside(tine_future *future) {
    struct derived *derived = (struct derived *)future;
    size_t at_work = derived->at_work;
    do
        if (!at_work) return;
    while (!atomic_compare_exchange_weak(&derived->at_work, &at_work, at_work + 1));
    remove_listeners(derived, true);
    stop_work(derived);
}

/* For a rule to call before it fills the value. */
static bool decide(struct derived *derived) {
    return !atomic_exchange(&derived->future.is_decided, true);
}

static void hear(struct fiber *self, struct listener *listener) {
    struct input *input = (struct input *)listener;
    struct derived *derived = input->derived;
    int error = listener->future ? listener->future->error : -ENOMEM;
    bool is_heeded = !derived->future.is_decided;
    bool must_be_seen =
        is_heeded && listener->future && tine__future_take_over_error(listener->future);
    int outcome =
        is_heeded ? derived->rule(derived, (size_t)(input - derived->inputs), error) : UNDECIDED;
    if (outcome != UNDECIDED) {
        tine__future_settle(self, &derived->future, outcome, must_be_seen || outcome != error);
        if (derived->at_work > 1) remove_listeners(derived, derived->future.is_failed_from_outside);
    }
    if (error && listener->future && derived->future.is_failed_from_outside)
        tine__future_disinherit(listener->future, must_be_seen);
    stop_work(derived);
}

static tine_future *derive(tine_future *const *inputs, size_t count, size_t size, tine_drop *drop,
                           rule *rule_to_follow, union callback fn, void *ctx) {
    if (count > PTRDIFF_MAX / 2 / sizeof(struct input)) return NULL;
    tine_future *future =
        tine__future_new(sizeof(struct derived) + count * sizeof(struct input), size, drop);
    if (!future) return NULL;
    struct fiber *self = current_fiber();
    struct derived *derived = (struct derived *)future;
    count_references(future, 1);
    future->on_failure_from_outside = on_failure_from_outside;
    derived->rule = rule_to_follow;
    derived->fn = fn;
    derived->ctx = ctx;
    derived->count = count;
    atomic_init(&derived->at_work, count + 1);
    atomic_init(&derived->needed, count);
    for (size_t i = 0; i < count; i++)
        derived->inputs[i] = (struct input){{.future = inputs[i], .run = hear}, derived};
    for (size_t i = 0; i < count; i++) {
        struct listener *listener = &derived->inputs[i].listener;
        if (inputs[i])
            tine__future_add_listener(self, listener, true);
        else
            hear(self, listener);
    }
    /* Whoever decided it may have looked before all the listeners were there. */
    if (derived->future.is_decided && derived->at_work > 1) remove_listeners(derived, false);
    stop_work(derived);
    return future;
}

static tine_future *input_of(struct derived *derived, size_t index) {
    return derived->inputs[index].listener.future;
}

static tine_future *already(int error) {
    tine_future *future = tine_promise(0, NULL);
    if (error ? tine_future_fail(future, error) : tine_future_complete(future, NULL)) return NULL;
    return future;
}

static int all_rule(struct derived *derived, size_t index, int error) {
    (void)index;
    return (error || is_last(&derived->needed)) && decide(derived) ? error : UNDECIDED;
}

static int then_rule(struct derived *derived, size_t index, int error) {
    if ((error = all_rule(derived, index, error))) return error;
    error = derived->fn.then(derived->future.value, input_of(derived, 0)->value, derived->ctx);
    return MIN(error, 0);
}

static int combine_rule(struct derived *derived, size_t index, int error) {
    if ((error = all_rule(derived, index, error))) return error;
    error = derived->fn.combine(derived->future.value, input_of(derived, 0)->value,
                                input_of(derived, 1)->value, derived->ctx);
    return MIN(error, 0);
}

static int recover_rule(struct derived *derived, size_t index, int error) {
    if (!decide(derived)) return UNDECIDED;
    if (error)
        error = derived->fn.recover(derived->future.value, error, derived->ctx);
    else
        tine__future_borrow(&derived->future, input_of(derived, index));
    return MIN(error, 0);
}

static int any_rule(struct derived *derived, size_t index, int error) {
    if ((error && !is_last(&derived->needed)) || !decide(derived)) return UNDECIDED;
    *(size_t *)derived->future.value = index;
    return error;
}

tine_future *tine_future_then(tine_future *future, size_t size, tine_drop *drop,
                              int (*fn)(void *, const void *, void *), void *ctx) {
    if (!fn) return already(-EINVAL);
    return derive(&future, 1, size, drop, then_rule, (union callback){.then = fn}, ctx);
}

tine_future *tine_future_combine(tine_future *first, tine_future *second, size_t size,
                                 tine_drop *drop,
                                 int (*fn)(void *, const void *, const void *, void *), void *ctx) {
    if (!fn) return already(-EINVAL);
    return derive((tine_future *[]){first, second}, 2, size, drop, combine_rule,
                  (union callback){.combine = fn}, ctx);
}

/* Without the future, the size of its value is not known. */
tine_future *tine_future_recover(tine_future *future, int (*fn)(void *, int, void *), void *ctx) {
    if (!future) return NULL;
    if (!fn) return already(-EINVAL);
    return derive(&future, 1, future->size, future->drop, recover_rule,
                  (union callback){.recover = fn}, ctx);
}

tine_future *tine_future_all(tine_future *const *futures, size_t count) {
    if (!count || !futures) return already(count ? -EINVAL : 0);
    return derive(futures, count, 0, NULL, all_rule, (union callback){0}, NULL);
}

tine_future *tine_future_any(tine_future *const *futures, size_t count) {
    if (!count || !futures) return already(-EINVAL);
    return derive(futures, count, sizeof(size_t), NULL, any_rule, (union callback){0}, NULL);
}
