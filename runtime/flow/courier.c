/* Runs a queue's handlers on its executor. As with an executor's runners, one courier is on its way
 * whenever a message could be handled, and each handles as many as it fairly can. A timekeeper
 * lives for as long as any message is delayed. Each of them has a reference to the queue. */
#include "flow/queue.h"

static int call_handler(void *unused, void *raw) {
    (void)unused;
    struct delivery *delivery = raw;
    tine_consumer *consumer = delivery->consumer;
    const tine_message *message = &delivery->message;
    return consumer->handler ? consumer->handler(message, consumer->ctx)
                             : consumer->plain_handler(message->topic, message->data, message->size,
                                                       consumer->ctx);
}

/* Consumers take it in turns. */
static struct delivery *take_for_handler(tine_queue *queue) {
    if (!queue->ready.first || !queue->free_handlers.first || load_relaxed(&queue->is_abandoned))
        return NULL;
    tine_consumer *consumer = CONTAINER_OF(list_take(&queue->free_handlers), tine_consumer, turn);
    struct delivery *delivery = tine__hand_to(consumer);
    if (consumer->in_hand < consumer->limit) list_append(&queue->free_handlers, &consumer->turn);
    return delivery;
}

/* A queue that has been overfilled keeps its place, or it could grow for ever. */
static bool must_make_way(tine_queue *queue, struct runner *runner) {
    return must_retire(runner) || (load_relaxed(&runner->executor->is_backlogged) &&
                                   queue->counts.waiting <= queue->options.capacity);
}

/* Runs handlers for as long as that is possible and fair. `runner` is NULL for a stand-in. */
static void run_handlers(struct fiber *self, tine_queue *queue, struct runner *runner) {
    queue->couriers++;
    self->context.handlers++;
    for (struct delivery *delivery; (delivery = take_for_handler(queue));) {
        tine__dispatch(self, queue);
        tine_job job = {.run = call_handler, .arg = delivery};
        int result = runner ? tine__run_job(runner, &job, NULL)
                            : call_job(queue->options.executor, &job, NULL);
        tine__settle(self, queue, delivery, result);
        if (runner && must_make_way(queue, runner)) break;
    }
    self->context.handlers--;
    queue->couriers--;
}

void tine__stand_in(struct fiber *self, tine_queue *queue) {
    if (!is_job_of(self, queue->options.executor)) return;
    tine_scope_storage storage;
    tine_scope *scope = tine_shield_open(&storage);
    scope->duty.serving = &queue->station;
    quick_lock(&queue->quick);
    run_handlers(self, queue, NULL);
    tine__dispatch(self, queue);
    tine_scope_close(scope);
}

static void leave(tine_queue *queue) {
    queue->references--;
    tine__dispatch(current_fiber(), queue);
}

static int run_courier(void *raw_runner, void *raw) {
    struct runner *runner = raw_runner;
    tine_queue *queue = raw;
    scope_of(runner)->duty.serving = &queue->station;
    quick_lock(&queue->quick);
    queue->has_courier_coming = false;
    run_handlers(runner->fiber, queue, runner);
    scope_of(runner)->duty.serving = NULL;
    leave(queue);
    return 0;
}

/* If another is at work, that one takes the messages, or sends again. */
static void lose_courier(void *raw, int why) {
    tine_queue *queue = raw;
    quick_lock(&queue->quick);
    if (!queue->couriers) tine__give_up_waiting(current_fiber(), queue, why);
    queue->has_courier_coming = false;
    if (!queue->couriers) {
        leave(queue);
        return;
    }
    queue->references--;
    quick_unlock(&queue->quick);
}

static void lose_timekeeper(void *raw, int why) {
    (void)why;
    tine_queue *queue = raw;
    quick_lock(&queue->quick);
    tine__end_delays(queue, TINE_FOREVER); /* an early attempt is better than none */
    queue->has_timekeeper = false;
    leave(queue);
}

static int keep_time(void *raw_runner, void *raw) {
    struct fiber *self = ((struct runner *)raw_runner)->fiber;
    tine_queue *queue = raw;
    tine__quick_lock_fully(&queue->quick);
    while (queue->delayed.earliest) {
        queue->timekeeper_due = queue->delayed.earliest->deadline;
        if (tine__wait_or_relock(&queue->quick.source, &queue->timekeeper,
                                 &(struct waiter){.fiber = self}, queue->timekeeper_due,
                                 FIRMLY) == 0)
            quick_lock(&queue->quick);
        tine__end_delays(queue, clock_now());
        tine__dispatch(self, queue);
        wait_begin(self);
        tine__quick_lock_fully(&queue->quick);
    }
    queue->has_timekeeper = false;
    leave(queue);
    return 0;
}

void tine__prepare_couriers(tine_queue *queue) {
    queue->courier = new_courier(run_courier, lose_courier, queue);
    queue->timekeepers_courier = new_courier(keep_time, lose_timekeeper, queue);
}
