/* Keeps a queue's messages: in order, by key, and until their next attempt. */
#include "flow/queue.h"

#include "flow/options.h"

#define DEFAULT_ATTEMPTS 5
#define DEFAULT_BACKOFF (100 * TINE_MS)
#define DEFAULT_MAX_BACKOFF (30 * TINE_SEC)

tine_queue *tine__queue_new(tine_bus *bus, const tine_queue_options *options) {
    tine_queue *queue = allocate_lines(sizeof *queue);
    if (!queue) return NULL;
    tine_queue_options *own = &queue->options;
    *own = *options;
    own->capacity = capacity_or_default(own->capacity);
    if (!own->attempts) own->attempts = DEFAULT_ATTEMPTS;
    if (!own->backoff) own->backoff = DEFAULT_BACKOFF;
    if (!own->max_backoff) own->max_backoff = MAX(DEFAULT_MAX_BACKOFF, own->backoff);
    executor_hold(options->executor);
    queue->bus = bus;
    queue->references = 1;
    queue->station = (struct station){.places = 1, .host = &options->executor->station};
    tine__prepare_couriers(queue);
    return queue;
}

static void destroy(tine_queue *queue) {
    quick_destroy(&queue->quick);
    for (struct link *link; (link = list_take(&queue->spare));) free(delivery_at(link));
    for (struct link *link; (link = list_take(&queue->consumers));) free(link);
    table_destroy(&queue->keys);
    executor_let_go(queue->options.executor);
    free(queue);
}

void tine__queue_let_go(tine_queue *queue) {
    quick_lock(&queue->quick);
    queue->references--;
    tine__dispatch(current_fiber(), queue);
}

/* From here on, static functions need the lock. */

static void set_state(struct delivery *delivery, enum delivery_state state, struct list *list) {
    delivery->state = state;
    list_append(list, &delivery->place);
}

static struct delivery *leader_of(tine_queue *queue, struct delivery *delivery) {
    struct hashed *entry = *table_chain(&queue->keys, delivery->hashed.hash);
    while (entry && CONTAINER_OF(entry, struct delivery, hashed)->key != delivery->key)
        entry = entry->next;
    return entry ? CONTAINER_OF(entry, struct delivery, hashed) : NULL;
}

static void insert(tine_queue *queue, struct delivery *delivery) {
    queue->counts.waiting++;
    list_append(&queue->waiting, &delivery->age);
    struct delivery *leader = queue->options.key ? leader_of(queue, delivery) : NULL;
    if (queue->options.key && !leader) tine__table_add(&queue->keys, &delivery->hashed);
    set_state(delivery, leader ? BEHIND : READY, leader ? &leader->followers : &queue->ready);
}

/* Takes it out of the lists of those that wait. It keeps its state. */
static void extract(tine_queue *queue, struct delivery *delivery) {
    queue->counts.waiting--;
    list_remove(&queue->waiting, &delivery->age);
    if (delivery->state == DELAYED)
        tine__timers_remove(&delivery->timer);
    else
        list_remove(delivery->state == READY ? &queue->ready
                                             : &leader_of(queue, delivery)->followers,
                    &delivery->place);
}

static void put_back(tine_queue *queue, struct delivery *delivery) {
    queue->counts.waiting++;
    list_prepend(&queue->waiting, &delivery->age);
}

static void recycle(tine_queue *queue, struct delivery *delivery) {
    delivery->state = SPARE;
    list_prepend(&queue->spare, &delivery->place);
}

/* For one that is in no list. The next of its key takes the lead. */
static void forget(tine_queue *queue, struct delivery *delivery) {
    if (queue->options.key && delivery->state != BEHIND) {
        tine__table_remove(&queue->keys, &delivery->hashed);
        struct delivery *next = delivery_at(list_take(&delivery->followers));
        if (next) {
            next->followers = delivery->followers;
            tine__table_add(&queue->keys, &next->hashed);
            set_state(next, READY, &queue->ready);
        }
    }
    recycle(queue, delivery);
}

static struct delivery *oldest_waiting(tine_queue *queue) {
    return queue->waiting.first ? CONTAINER_OF(queue->waiting.first, struct delivery, age) : NULL;
}

struct delivery *tine__hand_to(tine_consumer *consumer) {
    tine_queue *queue = consumer->queue;
    struct delivery *delivery = delivery_at(queue->ready.first);
    extract(queue, delivery);
    set_state(delivery, IN_HAND, &consumer->hand);
    delivery->consumer = consumer;
    delivery->message.attempt++;
    consumer->in_hand++;
    queue->counts.in_hand++;
    return delivery;
}

static void take_from_hand(tine_consumer *consumer, struct delivery *delivery) {
    list_remove(&consumer->hand, &delivery->place);
    delivery->consumer = NULL;
    consumer->in_hand--;
    consumer->queue->counts.in_hand--;
}

void tine__return_hand(tine_consumer *consumer) {
    tine_queue *queue = consumer->queue;
    /* From the last, to keep their order. */
    struct link *link = consumer->hand.first ? consumer->hand.first->previous : NULL;
    for (size_t left = consumer->in_hand; link && left--;) {
        struct delivery *delivery = CONTAINER_OF(link, struct delivery, place);
        link = link->previous;
        if (delivery->state == SETTLING) continue;
        take_from_hand(consumer, delivery);
        put_back(queue, delivery);
        delivery->state = READY;
        list_prepend(&queue->ready, &delivery->place);
    }
}

static void delay(tine_queue *queue, struct delivery *delivery) {
    const tine_queue_options *options = &queue->options;
    unsigned doublings = MIN(delivery->message.attempt - 1, 62);
    tine_time pause = options->backoff > options->max_backoff >> doublings
                          ? options->max_backoff
                          : options->backoff << doublings;
    put_back(queue, delivery);
    delivery->state = DELAYED;
    delivery->timer = (struct timer){.deadline = clock_in(pause)};
    tine__timers_add(&queue->delayed, &delivery->timer);
}

void tine__end_delays(tine_queue *queue, tine_time time) {
    for (struct timer *timer; (timer = queue->delayed.earliest) && timer->deadline <= time;) {
        tine__timers_remove(timer);
        set_state(CONTAINER_OF(timer, struct delivery, timer), READY, &queue->ready);
    }
}

/* Without the lock. */
static void give_up(struct fiber *self, tine_queue *queue, struct delivery *delivery, int error) {
    const tine_queue_options *options = &queue->options;
    TINE_SHIELD;
    self->context.handlers++;
    if (options->dead_letter)
        options->dead_letter(&delivery->message, error, options->ctx);
    else
        tine__report_to_bus(queue->bus, &delivery->message, error, options->ctx);
    self->context.handlers--;
}

void tine__settle(struct fiber *self, tine_queue *queue, struct delivery *delivery, int result) {
    tine_consumer *consumer = delivery->consumer;
    bool retries = result < 0 && result != -ENOTRECOVERABLE &&
                   delivery->message.attempt < queue->options.attempts && !queue->is_abandoned &&
                   !queue->options.executor->is_cancelled;
    delivery->state = SETTLING;
    if (unlikely(result < 0) && !retries) give_up(self, queue, delivery, result);
    if (!retries) event_let_go(delivery->event);
    quick_lock(&queue->quick);
    take_from_hand(consumer, delivery);
    ++*(retries      ? &queue->counts.retried
        : result < 0 ? &queue->counts.failed
                     : &queue->counts.handled);
    if (retries)
        delay(queue, delivery);
    else
        forget(queue, delivery);
    tine__review_consumer(consumer);
}

static bool has_room(tine_queue *queue) {
    return queue->counts.waiting < queue->options.capacity ||
           (queue->has_stopped_blocking && !queue->handlers);
}

static bool let_publisher_in(tine_queue *queue, struct queue *claimed) {
    struct waiter *waiter =
        has_room(queue) ? claim_next(&queue->quick.source, &queue->publishers) : NULL;
    if (!waiter) return false;
    insert(queue, waiter->data);
    queue_add(claimed, waiter->fiber);
    return true;
}

void tine__give_up_waiting(struct fiber *self, tine_queue *queue, int error) {
    for (struct delivery *delivery; (delivery = oldest_waiting(queue));) {
        struct queue claimed = {0};
        extract(queue, delivery);
        queue->counts.in_hand++;
        let_publisher_in(queue, &claimed);
        quick_unlock(&queue->quick);
        resume_all(self, &claimed);
        give_up(self, queue, delivery, error);
        event_let_go(delivery->event);
        quick_lock(&queue->quick);
        queue->counts.in_hand--;
        queue->counts.failed++;
        forget(queue, delivery);
    }
}

static bool serve_puller(tine_queue *queue, struct queue *claimed) {
    if (!queue->ready.first || !queue->free_pullers.first) return false;
    tine_consumer *consumer = CONTAINER_OF(list_take(&queue->free_pullers), tine_consumer, turn);
    struct waiter *waiter = consumer->in_hand < consumer->limit
                                ? claim_next(&queue->quick.source, &consumer->pullers)
                                : NULL;
    if (waiter) {
        consumer->pulls--;
        waiter->data = tine__hand_to(consumer);
        queue_add(claimed, waiter->fiber);
        tine__review_consumer(consumer);
    }
    return true;
}

static void dismiss_pullers(tine_queue *queue, struct queue *claimed) {
    for (struct link *link; (link = list_take(&queue->free_pullers));) {
        tine_consumer *consumer = CONTAINER_OF(link, tine_consumer, turn);
        for (struct waiter *waiter;
             (waiter = claim_next(&queue->quick.source, &consumer->pullers));) {
            consumer->pulls--;
            waiter->result = -EPIPE;
            queue_add(claimed, waiter->fiber);
        }
    }
}

static void serve_waiters(tine_queue *queue, struct queue *claimed) {
    while (serve_puller(queue, claimed) || let_publisher_in(queue, claimed)) continue;
    struct timer *earliest = queue->delayed.earliest;
    if (!earliest || earliest->deadline < queue->timekeeper_due)
        claim_all(&queue->quick.source, &queue->timekeeper, 0, claimed);
    if (queue->counts.waiting || queue->counts.in_hand) return;
    claim_all(&queue->quick.source, &queue->drainers, 0, claimed);
    if (queue->is_closed) dismiss_pullers(queue, claimed);
}

void tine__dispatch(struct fiber *self, tine_queue *queue) {
    struct queue claimed = {0};
    if (unlikely(load_relaxed(&queue->is_abandoned)))
        tine__give_up_waiting(self, queue, -ECANCELED);
    if (queue->quick.source.waiters) serve_waiters(queue, &claimed);

    bool is_empty = !queue->counts.waiting && !queue->counts.in_hand;
    bool is_busy = !is_empty && (queue->handlers || queue->couriers);
    if (is_busy && !queue->is_busy) tine_wait_group_add(&queue->bus->busy, 1);
    if (!is_busy && queue->is_busy) tine_wait_group_done(&queue->bus->busy);
    queue->is_busy = is_busy;

    bool sends_courier =
        queue->ready.first && queue->free_handlers.first && !queue->has_courier_coming;
    bool sends_timekeeper = queue->delayed.earliest && !queue->has_timekeeper;
    bool is_finished = queue->is_finishing && is_empty;
    queue->has_courier_coming |= sends_courier;
    queue->has_timekeeper |= sends_timekeeper;
    queue->is_finishing &= !is_finished;
    queue->references += (size_t)sends_courier + sends_timekeeper;
    bool is_gone = !queue->references;
    tine_subscription *subscription = queue->subscription;
    tine_executor *timekeepers = sends_timekeeper ? queue->bus->executor : NULL;
    if (sends_timekeeper) executor_hold(timekeepers);
    quick_unlock(&queue->quick);

    resume_all(self, &claimed);
    if (sends_courier) tine__send_courier(self, queue->options.executor, &queue->courier);
    if (unlikely(sends_timekeeper)) {
        tine__send_courier(self, timekeepers, &queue->timekeepers_courier);
        executor_let_go(timekeepers);
    }
    if (unlikely(is_finished)) tine__subscription_let_go(subscription);
    if (unlikely(is_gone)) destroy(queue);
}

/* Returns with the lock, or else returns NULL. */
static struct delivery *lock_with_delivery(tine_queue *queue, struct posting *posting) {
    const tine_queue_options *options = &queue->options;
    const tine_message *message = posting->message;
    uint64_t key = options->key ? options->key(message, options->ctx) : 0;
    bool is_small = !message->release && message->size + posting->length < SMALL_MESSAGE;
    if (!is_small && !posting->event &&
        !(posting->event = tine__event_new(message, posting->length)))
        return NULL;
    quick_lock(&queue->quick);
    struct delivery *delivery = delivery_at(list_take(&queue->spare));
    if (unlikely(!delivery)) {
        quick_unlock(&queue->quick);
        if (!(delivery = allocate(sizeof *delivery))) return NULL;
        quick_lock(&queue->quick);
    }
    delivery->event = is_small ? NULL : posting->event;
    delivery->message =
        (tine_message){.size = message->size, .id = message->id, .origin = message->origin};
    if (is_small) {
        copy_bytes(&delivery->message, message, posting->length, delivery->small);
    } else {
        delivery->message.topic = posting->event->message.topic;
        delivery->message.data = posting->event->message.data;
        posting->event->references++;
    }
    delivery->consumer = NULL;
    delivery->key = key;
    delivery->hashed.hash = hash_word(key, queue->bus->routes.seed);
    delivery->followers.first = NULL;
    return delivery;
}

/* Begins with the lock, and ends with it unless it returns 0. */
static int wait_for_room(struct fiber *self, tine_queue *queue, struct delivery *delivery,
                         tine_time deadline) {
    struct stall stall;
    if (!tine__begin_stall(self, &stall, &queue->station, deadline)) {
        insert(queue, delivery);
        return tine__dispatch(self, queue), 0;
    }
    int error = tine__wait_or_relock(&queue->quick.source, &queue->publishers,
                                     &(struct waiter){.fiber = self, .data = delivery}, deadline,
                                     FOR_CHILDREN);
    tine__end_stall(&stall);
    return error;
}

int tine__queue_put(struct fiber *self, tine_queue *queue, struct posting *posting) {
    struct delivery *delivery = lock_with_delivery(queue, posting);
    if (!delivery) return -ENOMEM;
    tine_overflow policy = queue->options.when_full;
    struct event *dropped = NULL;
    int result = 0;
    if (unlikely(!has_room(queue)) && policy == TINE_WAIT_FOR_ROOM)
        quick_relock_fully(&queue->quick);
    if (unlikely(queue->is_closed || load_relaxed(&queue->options.executor->is_closed))) {
        result = queue->is_closed ? QUEUE_IS_CLOSED : -EPIPE;
    } else if (likely(has_room(queue))) {
        insert(queue, delivery);
    } else if (policy == TINE_WAIT_FOR_ROOM) {
        if (!(result = wait_for_room(self, queue, delivery, posting->deadline))) return 0;
    } else if (policy == TINE_REJECT) {
        result = -EAGAIN;
    } else {
        insert(queue, delivery);
        struct delivery *victim = policy == TINE_DROP_OLDEST ? oldest_waiting(queue) : delivery;
        dropped = victim->event;
        extract(queue, victim);
        forget(queue, victim);
        queue->counts.dropped++;
    }
    if (unlikely(result)) {
        queue->counts.rejected += result < 0;
        dropped = delivery->event;
        recycle(queue, delivery);
    }
    tine__dispatch(self, queue);
    event_let_go(dropped);
    return result;
}
