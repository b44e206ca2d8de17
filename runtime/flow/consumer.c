/* Consumer groups as users see them: making a queue, joining it, pulling, and leaving. */
#include "flow/options.h"
#include "flow/queue.h"

#define DEFAULT_PREFETCH 16

static int start_executor(void *raw) {
    tine_bus *bus = raw;
    return tine_executor_new(&(tine_executor_options){.name = "consumer", .limit = UINT_MAX},
                             &bus->executor);
}

int tine_queue_new(tine_bus *bus, const char *pattern, const tine_queue_options *given,
                   tine_queue **out) {
    tine_queue_options options = given ? *given : (tine_queue_options){0};
    if (!bus || !out || !RESERVED_IS_ZERO(&options) || !is_valid_overflow(options.when_full) ||
        options.backoff < 0 || options.max_backoff < 0)
        return -EINVAL;
    ssize_t length = check_topic(pattern);
    if (length < 0) return (int)length;
    TINE_SHIELD;
    int error = tine_once_run(&bus->has_executor, start_executor, bus, TINE_FOREVER);
    if (error) return error;
    if (!options.executor) options.executor = bus->executor;
    tine_queue *queue = tine__queue_new(bus, &options);
    if (!queue) return -ENOMEM;
    error = tine__subscribe(bus, pattern, &(tine_subscription){.queue = queue, .ctx = options.ctx},
                            NULL);
    if (!error) *out = queue;
    return error;
}

tine_consumer *tine__consumer_new(tine_queue *queue) {
    tine_consumer *consumer = allocate(sizeof *consumer);
    if (consumer) *consumer = (tine_consumer){.queue = queue};
    return consumer;
}

void tine__consumer_add(tine_consumer *consumer) {
    tine_queue *queue = consumer->queue;
    quick_lock(&queue->quick);
    list_append(&queue->consumers, &consumer->link);
    queue->handlers += has_handler(consumer);
    tine__review_consumer(consumer);
    tine__dispatch(current_fiber(), queue);
}

int tine_queue_join(tine_queue *queue, const tine_consumer_options *given, tine_consumer **out) {
    tine_consumer_options options = given ? *given : (tine_consumer_options){0};
    if (!queue || !RESERVED_IS_ZERO(&options) ||
        (options.handler ? options.prefetch : options.concurrency || !out))
        return -EINVAL;
    tine_consumer *consumer = tine__consumer_new(queue);
    if (!consumer) return -ENOMEM;
    consumer->handler = options.handler;
    consumer->ctx = options.ctx;
    consumer->limit = options.handler    ? MAX(options.concurrency, 1)
                      : options.prefetch ? options.prefetch
                                         : DEFAULT_PREFETCH;
    if (out) *out = consumer;
    tine__consumer_add(consumer);
    return 0;
}

static void line_up(tine_consumer *consumer) {
    if ((has_handler(consumer) || consumer->pulls) && consumer->in_hand < consumer->limit &&
        !link_is_listed(&consumer->turn))
        list_append(free_list_of(consumer), &consumer->turn);
}

void tine__review_consumer(tine_consumer *consumer) {
    if (!consumer->has_left) {
        line_up(consumer);
    } else if (!consumer->in_hand) {
        if (consumer->is_gone) tine_event_set(consumer->is_gone);
        free(consumer);
    }
}

static bool can_pull(tine_consumer *consumer) {
    return consumer->queue->ready.first && consumer->in_hand < consumer->limit;
}

int tine_consumer_pull(tine_consumer *consumer, const tine_message **out, tine_time deadline) {
    if (!consumer || !out || has_handler(consumer)) return -EINVAL;
    struct fiber *self = current_fiber();
    if (wait_begin(self)) return -ECANCELED;
    tine_queue *queue = consumer->queue;
    quick_lock(&queue->quick);
    if (!can_pull(consumer)) quick_relock_fully(&queue->quick);
    if (can_pull(consumer)) {
        *out = &tine__hand_to(consumer)->message;
        return tine__dispatch(self, queue), 0;
    }
    if (queue->is_closed && !queue->counts.waiting && !queue->counts.in_hand)
        return quick_unlock(&queue->quick), -EPIPE;
    struct waiter waiter = {.fiber = self, .data = consumer};
    consumer->pulls++;
    line_up(consumer);
    int error =
        tine__wait_or_relock(&queue->quick.source, &consumer->pullers, &waiter, deadline, 0);
    if (error) {
        consumer->pulls--;
        return quick_unlock(&queue->quick), error;
    }
    if (!waiter.result) *out = waiter.data;
    return waiter.result;
}

int tine_consumer_settle(tine_consumer *consumer, const tine_message *message, int result) {
    struct delivery *delivery = (struct delivery *)message;
    if (!consumer || !delivery || has_handler(consumer) || delivery->consumer != consumer ||
        delivery->state != IN_HAND)
        return -EINVAL;
    struct fiber *self = current_fiber();
    tine_queue *queue = consumer->queue;
    tine__settle(self, queue, delivery, result);
    tine__dispatch(self, queue);
    return 0;
}

/* With the lock. */
static void remove_consumer(tine_queue *queue, tine_consumer *consumer, const char *call) {
    if (consumer->pulls) tine__die(call, "a pull is waiting");
    list_remove(&queue->consumers, &consumer->link);
    if (link_is_listed(&consumer->turn)) list_remove(free_list_of(consumer), &consumer->turn);
    queue->handlers -= has_handler(consumer);
    if (!has_handler(consumer)) tine__return_hand(consumer);
    consumer->has_left = true;
    tine__review_consumer(consumer);
}

/* With the lock. */
static void abandon_if_unattended(tine_queue *queue) {
    if (queue->has_stopped_keeping && !queue->handlers) queue->is_abandoned = true;
}

void tine_consumer_leave(tine_consumer *consumer) {
    if (!consumer) return;
    struct fiber *self = current_fiber();
    tine_queue *queue = consumer->queue;
    bool waits = !self->context.handlers;
    tine_event is_gone = {0};
    quick_lock(&queue->quick);
    if (waits) consumer->is_gone = &is_gone;
    remove_consumer(queue, consumer, "tine_consumer_leave");
    abandon_if_unattended(queue);
    tine__dispatch(self, queue);
    TINE_SHIELD;
    if (waits) tine_event_wait(&is_gone, TINE_FOREVER);
}

void tine_queue_close(tine_queue *queue) {
    if (!queue) tine__die("tine_queue_close", "the queue is NULL");
    struct fiber *self = current_fiber();
    tine__unroute(self, queue->subscription);
    quick_lock(&queue->quick);
    queue->is_closed = true;
    tine__dispatch(self, queue);
}

/* With the lock. No attempt will be made, so there is nothing to wait for. */
static void skip_futile_delays(tine_queue *queue) {
    if (queue->options.executor->is_closed) tine__end_delays(queue, TINE_FOREVER);
}

void tine__queue_stop_blocking(struct fiber *self, tine_queue *queue) {
    quick_lock(&queue->quick);
    queue->has_stopped_blocking = true;
    skip_futile_delays(queue);
    tine__dispatch(self, queue);
}

void tine__queue_stop_keeping(struct fiber *self, tine_queue *queue) {
    quick_lock(&queue->quick);
    for (struct link *link = queue->consumers.first, *next; link; link = next) {
        next = list_after(&queue->consumers, link);
        if (!has_handler((tine_consumer *)link))
            remove_consumer(queue, (tine_consumer *)link, "tine_queue_free");
    }
    queue->has_stopped_keeping = true;
    abandon_if_unattended(queue);
    tine__dispatch(self, queue);
}

void tine__queue_finish(struct fiber *self, tine_queue *queue, bool delivers) {
    tine__queue_stop_keeping(self, queue);
    quick_lock(&queue->quick);
    queue->is_closed = queue->is_finishing = true;
    queue->references++;
    if (!delivers) queue->is_abandoned = true;
    skip_futile_delays(queue);
    tine__dispatch(self, queue);
}

int tine_queue_drain(tine_queue *queue, tine_time deadline) {
    struct fiber *self = current_fiber();
    if (!queue || self->context.handlers || is_job_of(self, queue->options.executor))
        return -EINVAL;
    if (wait_begin(self)) return -ECANCELED;
    tine__quick_lock_fully(&queue->quick);
    if (!queue->counts.waiting && !queue->counts.in_hand) return quick_unlock(&queue->quick), 0;
    return wait_at(&queue->quick.source, &queue->drainers, &(struct waiter){.fiber = self},
                   deadline, FOR_CHILDREN);
}

tine_queue_counts tine_queue_count(tine_queue *queue) {
    if (!queue) tine__die("tine_queue_count", "the queue is NULL");
    quick_lock(&queue->quick);
    tine_queue_counts counts = queue->counts;
    quick_unlock(&queue->quick);
    return counts;
}

void tine_queue_free(tine_queue *queue) {
    if (queue) tine_bus_unsubscribe(queue->subscription);
}
