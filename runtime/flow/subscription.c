/* Subscribing and unsubscribing. */
#include "flow/options.h"
#include "flow/queue.h"
#include "os/process.h"

int tine__subscribe(tine_bus *bus, const char *pattern, const tine_subscription *like,
                    tine_subscription **out) {
    tine_subscription *subscription = allocate(sizeof *subscription);
    bool is_added = subscription != NULL;
    if (subscription) {
        *subscription = *like;
        subscription->bus = bus;
        subscription->holds = like->queue ? 2 : 1;
        lock_all(bus);
        is_added = tine__routes_add(&bus->routes, &subscription->route, pattern, strlen(pattern));
        if (is_added) {
            list_append(&bus->subscriptions, &subscription->link);
            tine_wait_group_add(&bus->alive, 1);
            if (like->queue) like->queue->subscription = subscription;
            if (out) *out = subscription; /* now, since its handler may look there */
        }
        unlock_all(bus);
    }
    if (is_added) return 0;
    if (like->queue) tine__queue_let_go(like->queue);
    free(subscription);
    return -ENOMEM;
}

static int make_queue(tine_subscription *like, tine_bus *bus,
                      const tine_subscription_options *options) {
    like->queue = tine__queue_new(bus, &(tine_queue_options){.capacity = options->capacity,
                                                             .when_full = options->when_full,
                                                             .executor = options->executor,
                                                             .attempts = 1,
                                                             .ctx = like->ctx});
    tine_consumer *consumer = like->queue ? tine__consumer_new(like->queue) : NULL;
    if (!consumer && like->queue) tine__queue_let_go(like->queue);
    if (!consumer) return -ENOMEM;
    consumer->plain_handler = like->handler;
    consumer->ctx = like->ctx;
    consumer->limit = MAX(options->concurrency, 1);
    tine__consumer_add(consumer);
    return 0;
}

int tine_bus_subscribe(tine_bus *bus, const char *pattern, tine_handler *handler, void *ctx,
                       const tine_subscription_options *given, tine_subscription **out) {
    tine_subscription_options options = given ? *given : (tine_subscription_options){0};
    bool sets_queue = options.capacity || options.when_full || options.concurrency;
    if (!bus || !handler || !RESERVED_IS_ZERO(&options) || !is_valid_overflow(options.when_full) ||
        (sets_queue && !options.executor))
        return -EINVAL;
    ssize_t length = check_topic(pattern);
    if (length < 0) return (int)length;
    tine_subscription like = {
        .handler = handler, .ctx = ctx, .condition = options.condition, .release = options.release};
    int error = options.executor ? make_queue(&like, bus, &options) : 0;
    return error ? error : tine__subscribe(bus, pattern, &like, out);
}

/* Calls visit(self, round, match) for each round that has the subscription. */
static bool visit_rounds(struct fiber *self, tine_subscription *subscription,
                         bool (*visit)(struct fiber *, struct round *, struct match *)) {
    bool any = false;
    for (size_t i = 0; i < MATCHERS; i++) {
        struct list *rounds = &subscription->bus->stripes[i].rounds;
        for (struct link *link = rounds->first; link; link = list_after(rounds, link)) {
            struct round *round = (struct round *)link;
            struct match *match = tine__matches_find(&round->matches, subscription->route.order);
            if (match) any |= visit(self, round, match);
        }
    }
    return any;
}

/* Returns whether its publisher needs a fence. */
static bool disturb(struct fiber *self, struct round *round, struct match *match) {
    (void)match;
    return !atomic_exchange(&round->is_disturbed, true) && round->fiber != self;
}

static bool strike_out(struct fiber *self, struct round *round, struct match *match) {
    (void)self;
    struct match *current = round->at;
    note_acquire(&round->at);
    if (match > current) match->route = NULL;
    if (match != current) return false;
    ((tine_subscription *)match->route)->holds++;
    return match->is_owed = true;
}

void tine__unroute(struct fiber *self, tine_subscription *subscription) {
    tine_bus *bus = subscription->bus;
    lock_all(bus);
    if (subscription->route.node) {
        tine__routes_remove(&bus->routes, &subscription->route);
        if (visit_rounds(self, subscription, disturb) && !bus->publishers_fence)
            tine__fence_others();
        visit_rounds(self, subscription, strike_out);
    }
    unlock_all(bus);
}

void tine__subscription_let_go(tine_subscription *subscription) {
    note_release(subscription);
    if (--subscription->holds) return;
    note_acquire(subscription);
    tine_bus *bus = subscription->bus;
    tine_event *is_gone = subscription->is_gone;
    if (subscription->release) subscription->release(subscription->ctx);
    if (subscription->queue) tine__queue_let_go(subscription->queue);
    free(subscription);
    if (is_gone) tine_event_set(is_gone);
    tine_wait_group_done(&bus->alive);
}

void tine_bus_unsubscribe(tine_subscription *subscription) {
    if (!subscription) return;
    struct fiber *self = current_fiber();
    tine_bus *bus = subscription->bus;
    bool waits = !self->context.handlers;
    tine_event is_gone = {0};
    if (waits) subscription->is_gone = &is_gone;
    tine__unroute(self, subscription);
    quick_lock(&bus->stripes[0].quick);
    list_remove(&bus->subscriptions, &subscription->link);
    quick_unlock(&bus->stripes[0].quick);
    shield(self);
    tine_queue *queue = subscription->queue;
    if (queue) tine__queue_finish(self, queue, waits);
    tine__subscription_let_go(subscription);
    bool stands_in = queue && is_job_of(self, queue->options.executor);
    for (tine_time pause = 0; waits;) {
        if (stands_in) tine__stand_in(self, queue);
        waits =
            tine_event_wait(&is_gone, stands_in ? next_look(&pause, TINE_FOREVER) : TINE_FOREVER);
    }
    if (queue) tine__queue_let_go(queue);
    unshield(self);
}

tine_queue_counts tine_subscription_count(tine_subscription *subscription) {
    if (!subscription) tine__die("tine_subscription_count", "the subscription is NULL");
    return subscription->queue ? tine_queue_count(subscription->queue) : (tine_queue_counts){0};
}
