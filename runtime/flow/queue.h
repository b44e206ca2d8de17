/* The queue behind a consumer group, and behind a subscription with an executor, which is a group
 * of one. queue.c keeps the messages, consumer.c the members, and courier.c runs the handlers.
 *
 * A message is READY for a consumer; BEHIND the one that leads its key; DELAYED until its next
 * attempt; or IN_HAND. Whoever changes anything ends with tine__dispatch, which does all that has
 * become possible. */
#ifndef TINE_FLOW_QUEUE_H
#define TINE_FLOW_QUEUE_H

#include "flow/bus.h"
#include "flow/executor.h"

#define QUEUE_IS_CLOSED 1

/* Copying this much for each queue costs less than sharing it. */
#define SMALL_MESSAGE 96

enum delivery_state { SPARE, READY, BEHIND, DELAYED, IN_HAND, SETTLING };

/* It lasts as long as its queue, so that a stale message can be told from a live one. */
struct delivery {
    tine_message message;
    struct event *event; /* NULL if the data and topic are in `small` */
    enum delivery_state state;
    tine_consumer *consumer; /* that has it in hand */
    struct link place;       /* in the list that goes with its state */
    struct link age;         /* in `waiting` */
    struct timer timer;
    uint64_t key;
    struct hashed hashed; /* while it leads its key */
    struct list followers;
    alignas(max_align_t) char small[SMALL_MESSAGE];
};

struct tine_consumer {
    struct link link;
    struct link turn; /* in `free_handlers` or `free_pullers` */
    tine_queue *queue;
    int (*handler)(const tine_message *, void *);
    tine_handler *plain_handler;
    void *ctx;
    size_t limit, in_hand, pulls;
    struct list hand, pullers;
    bool has_left;
    tine_event *is_gone; /* if somebody waits for that */
};

struct tine_queue {
    struct quick quick; /* for all down to the next gap, and for the consumers */
    bool is_closed, is_finishing, is_busy;
    bool has_stopped_blocking, has_stopped_keeping;
    atomic_bool is_abandoned; /* every message is given up */
    bool has_courier_coming, has_timekeeper;
    struct list ready, spare, waiting; /* the last has those that are not in hand, by age */
    struct list consumers;
    struct list free_handlers, free_pullers; /* consumers that have room, and want a message */
    size_t handlers, couriers, references;
    struct list publishers, drainers, timekeeper;
    tine_queue_counts counts;
    struct table keys;
    struct timers delayed;
    tine_time timekeeper_due;

    tine_queue_options options; /* with the defaults filled in */
    tine_bus *bus;
    tine_subscription *subscription;
    struct station station;
    struct entry courier, timekeepers_courier;
};

static inline bool has_handler(const tine_consumer *consumer) {
    return consumer->handler || consumer->plain_handler;
}

static inline struct delivery *delivery_at(struct link *place) {
    return place ? CONTAINER_OF(place, struct delivery, place) : NULL;
}

static inline struct list *free_list_of(tine_consumer *consumer) {
    return has_handler(consumer) ? &consumer->queue->free_handlers : &consumer->queue->free_pullers;
}

/* The options are valid, and name an executor. Returns NULL if there is no memory. */
tine_queue *tine__queue_new(tine_bus *bus, const tine_queue_options *options);
void tine__queue_let_go(tine_queue *queue);

/* Returns 0, QUEUE_IS_CLOSED or an error. */
int tine__queue_put(struct fiber *self, tine_queue *queue, struct posting *posting);

/* Its bus is closing. From now on, a queue without a handler holds up no publisher. */
void tine__queue_stop_blocking(struct fiber *self, tine_queue *queue);

/* Its pulling consumers leave; and without a handler, it gives up whatever it has or gets. */
void tine__queue_stop_keeping(struct fiber *self, tine_queue *queue);

/* Its subscription has ended. The queue lets go of that when it is empty, and the caller gets a
 * reference. */
void tine__queue_finish(struct fiber *self, tine_queue *queue, bool delivers);

/* Zeroed, or NULL. It is added when it has its handler and limit. */
tine_consumer *tine__consumer_new(tine_queue *queue);
void tine__consumer_add(tine_consumer *consumer);

void tine__prepare_couriers(tine_queue *queue);

/* For a caller that is about to wait for the queue. If it has a place that the handlers need, it
 * runs them itself. It cannot tell when they come to need that again, and so looks now and then. */
void tine__stand_in(struct fiber *self, tine_queue *queue);

/* Begins without the lock, and ends with it. */
void tine__settle(struct fiber *self, tine_queue *queue, struct delivery *delivery, int result);

/* The rest begin with the lock. */

/* Unlocks. The queue may then be gone, unless the caller has a reference. */
void tine__dispatch(struct fiber *self, tine_queue *queue);

/* Takes the first that is ready. */
struct delivery *tine__hand_to(tine_consumer *consumer);
void tine__return_hand(tine_consumer *consumer);

/* Makes ready those that are delayed until no later than `time`. */
void tine__end_delays(tine_queue *queue, tine_time time);

/* Gives up all that are waiting. */
void tine__give_up_waiting(struct fiber *self, tine_queue *queue, int error);

/* After it may have come to want a message, or to have none. It may free the consumer. */
void tine__review_consumer(tine_consumer *consumer);

#endif
