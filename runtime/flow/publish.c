/* Takes a message to the subscriptions that match it. */
#include "flow/bus.h"
#include "flow/queue.h"
#include "sync/report.h"

#define MAX_NESTING 64

struct event *tine__event_new(const tine_message *message, size_t length) {
    struct event *event = allocate(sizeof *event + message->size + length + 1);
    if (!event) return NULL;
    atomic_init(&event->references, 1);
    event->message = *message;
    copy_bytes(&event->message, message, length, event->bytes);
    return event;
}

void tine__report_to_bus(tine_bus *bus, const tine_message *message, int error, void *ctx) {
    if (bus->options.on_error) {
        struct fiber *self = current_fiber();
        tine_message lent = *message;
        lent.release = NULL;
        shield(self);
        bus->options.on_error(&lent, error, ctx, bus->options.ctx);
        unshield(self);
        return;
    }
    char topic[TINE_TOPIC_MAX + 1] = "";
    for (size_t i = 0; message->topic[i]; i++)
        topic[i] = (char)((unsigned char)message->topic[i] < ' ' ? '?' : message->topic[i]);
    report_lost_failure("a subscriber to ", topic, error);
}

/* Returns whether to go on. */
OUT_OF_LINE static bool enqueue(struct fiber *self, tine_subscription *subscription,
                                struct posting *posting) {
    int result = tine__queue_put(self, subscription->queue, posting);
    posting->matched += result != QUEUE_IS_CLOSED && (result >= 0 || !posting->stops);
    posting->reached += result == 0;
    if (result >= 0) return true;
    if (!posting->error) posting->error = result;
    tine_bus *bus = subscription->bus;
    if (posting->stops) {
        posting->stopped_in = bus;
        posting->stopped_at = subscription->route.order;
    } else if (bus->options.on_error) { /* the result does not say whose queue it was */
        tine__report_to_bus(bus, posting->message, result, subscription->ctx);
    }
    return !posting->stops;
}

/* The publisher is done with that match. `round` is to be taken off the list, unless it is NULL. */
static ALWAYS_INLINE void pay_for(struct stripe *stripe, struct match *done, struct round *round) {
    quick_lock(&stripe->quick);
    if (round) list_remove(&stripe->rounds, &round->link);
    bool is_owed = done->is_owed;
    quick_unlock(&stripe->quick);
    if (unlikely(is_owed)) tine__subscription_let_go((tine_subscription *)done->route);
}

OUT_OF_LINE static void step_with_care(tine_bus *bus, struct stripe *stripe, struct round *round,
                                       struct match *next) {
    if (bus->publishers_fence) round->at = next;
    if (round->is_disturbed) pay_for(stripe, next - 1, NULL);
}

/* Returns the last that it got to. */
static ALWAYS_INLINE struct match *call_matches(struct fiber *self, tine_bus *bus,
                                                struct stripe *stripe, struct round *round,
                                                struct posting *posting, uint64_t first) {
    const tine_message *message = posting->message;
    struct match *match = round->matches.list, *last = match + round->matches.count - 1;
    bool takes_care = bus->publishers_fence || takes_notes();
    size_t called = 0;
    for (;;) {
        tine_subscription *to = (tine_subscription *)match->route;
        if (unlikely(!to || match->order < first) ||
            (to->condition &&
             !to->condition(message->topic, message->data, message->size, to->ctx))) {
            /* Not for this one. */
        } else if (to->queue) {
            if (!enqueue(self, to, posting)) break;
        } else {
            called++;
            int result = to->handler(message->topic, message->data, message->size, to->ctx);
            if (unlikely(result < 0)) tine__report_to_bus(bus, message, result, to->ctx);
        }
        if (match == last) break;
        if (unlikely(takes_care)) note_release(&round->at);
        /* Release: an unsubscriber that sees it frees what the last handler used. */
        store_release(&round->at, ++match);
        atomic_signal_fence(memory_order_seq_cst);
        if (unlikely(takes_care || load_relaxed(&round->is_disturbed)))
            step_with_care(bus, stripe, round, match);
    }
    posting->matched += called;
    posting->reached += called;
    return match;
}

/* Skips the subscriptions before `first`. */
static ALWAYS_INLINE void go_round(struct fiber *self, tine_bus *bus, struct posting *posting,
                                   uint64_t first) {
    size_t number = self->home ? self->home->index % MATCHERS : slot_for((uintptr_t)self, MATCHERS);
    struct stripe *stripe = &bus->stripes[number];
    struct round round;
    round.fiber = self;
    atomic_init(&round.is_disturbed, false);
    quick_lock(&stripe->quick);
    uint64_t id = stripe->next_id++;
    struct search search = {posting->message->topic, posting->length, posting->is_announcement,
                            (unsigned)number, id};
    tine__routes_match(&bus->routes, &search, &round.matches);
    bool has_any = round.matches.count && likely(!round.matches.is_short);
    atomic_init(&round.at, round.matches.list);
    if (has_any) list_append(&stripe->rounds, &round.link);
    quick_unlock(&stripe->quick);

    if (!posting->message->id) posting->message->id = id;
    if (likely(has_any)) {
        pay_for(stripe, call_matches(self, bus, stripe, &round, posting, first), &round);
    } else if (unlikely(round.matches.is_short)) {
        if (!posting->error) posting->error = -ENOMEM;
        posting->stopped_in = bus;
        posting->stopped_at = first;
    }
    matches_destroy(&round.matches);
}

OUT_OF_LINE static void catch_unmatched(tine_bus *bus, const tine_message *message) {
    while (bus && !bus->options.on_unmatched) bus = bus->options.parent;
    if (!bus) return;
    int result =
        bus->options.on_unmatched(message->topic, message->data, message->size, bus->options.ctx);
    if (result < 0) tine__report_to_bus(bus, message, result, bus->options.ctx);
}

static ALWAYS_INLINE int post(tine_bus *bus, struct posting *posting) {
    struct fiber *self = current_fiber();
    if (wait_begin(self)) return -ECANCELED;
    if (unlikely(self->context.handlers >= MAX_NESTING)) return -ELOOP;
    self->context.handlers++;
    uint64_t first = posting->stopped_at;
    for (tine_bus *at = posting->stopped_in ? posting->stopped_in : bus;
         at && !(posting->stops && posting->error); at = at->options.parent, first = 0)
        go_round(self, at, posting, first);
    if (unlikely(!posting->matched) && !posting->error && !posting->is_announcement)
        catch_unmatched(bus, posting->message);
    self->context.handlers--;
    return unlikely(posting->error) ? posting->error : (int)MIN(posting->matched, INT_MAX);
}

int tine__post(tine_bus *bus, struct posting *posting) { return post(bus, posting); }

static ALWAYS_INLINE int send(tine_bus *bus, tine_message *message, size_t *reached,
                              tine_time deadline) {
    ssize_t length = likely(bus) ? check_message(message) : -EINVAL;
    struct posting posting;
    /* Field by field, which is quicker than the string instruction that clears a whole struct. */
    posting.message = message;
    message->attempt = 1;
    posting.length = (size_t)length;
    posting.event = NULL;
    posting.deadline = deadline;
    posting.is_announcement = posting.stops = false;
    posting.error = 0;
    posting.matched = posting.reached = posting.stopped_at = 0;
    posting.stopped_in = NULL;
    int result = likely(length >= 0) ? post(bus, &posting) : (int)length;
    if (posting.event)
        event_let_go(posting.event);
    else
        release_data(message);
    if (reached) *reached = posting.reached;
    return result;
}

int tine_bus_publish(tine_bus *bus, const char *topic, const void *data, size_t size,
                     tine_time deadline) {
    return send(bus, &(tine_message){.topic = topic, .data = data, .size = size}, NULL, deadline);
}

int tine_bus_send(tine_bus *bus, const tine_message *message, size_t *reached, tine_time deadline) {
    tine_message own = message ? *message : (tine_message){0};
    return send(bus, &own, reached, deadline);
}
