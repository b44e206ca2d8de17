/* The state of a running pipeline: where each item is, and which may run. carriers.c moves them. */
#ifndef TINE_ALGORITHM_PIPELINE_H
#define TINE_ALGORITHM_PIPELINE_H

#include <tine/locks.h>
#include <tine/pipeline.h>

#include "parts/spinlock.h"
#include "sched/scope.h"

#define NEVER UINT64_MAX

/* Its holder's; or the lock's, while it is in a list. */
struct ticket {
    alignas(CACHE_LINE) struct ticket *next;
    void *item;
    uint64_t number;
    size_t stage;
    bool is_in_flight, is_filled;
    bool is_dropped; /* it still passes the in-order stages, which count on every number */
};

struct tickets {
    struct ticket *first, *last;
};

struct gate {
    bool is_busy;
    uint64_t next_number;   /* of an in-order stage */
    struct ticket **parked; /* there, by number */
    struct tickets queue;   /* at any other serial stage */
};

struct pipeline {
    void (*fallback)(void *); /* a recruit's argument points here */
    const tine_stage *stages;
    size_t stage_count, item_size, ring_mask;
    bool clears_items;
    void (*release)(void *, void *);
    struct gate *gates;
    tine_scope *scope;
    _Atomic uint64_t stop_at; /* no item from this number on is wanted; written under the lock */
    tine_event is_over;

    alignas(CACHE_LINE) struct spinlock lock; /* for the rest, and the gates */
    unsigned carriers, recruits;
    struct fiber *napper; /* a recruit that has started, and is not counted among them */
    struct worker *naps_on;
    _Atomic uint64_t steps;
    uint64_t step_ticks; /* a moving average */
    struct ticket *free;
    struct tickets ready; /* each may run its stage */
    size_t wanted;        /* items in flight that are before stop_at */
    int error;
    bool has_told_all; /* that it is finished */
    struct ticket *all;
    size_t in_flight;
};

static inline void tickets_add(struct tickets *list, struct ticket *ticket) {
    ticket->next = NULL;
    *(list->first ? &list->last->next : &list->first) = ticket;
    list->last = ticket;
}

static inline struct ticket *tickets_take(struct tickets *list) {
    struct ticket *ticket = list->first;
    if (ticket) list->first = ticket->next;
    return ticket;
}

/* These need the lock. */

static inline bool can_produce(struct pipeline *pipeline) {
    return pipeline->free && !pipeline->gates[0].is_busy &&
           load_relaxed(&pipeline->stop_at) == NEVER;
}

static inline bool has_work(struct pipeline *pipeline) {
    return pipeline->ready.first || can_produce(pipeline);
}

static inline bool is_finished(struct pipeline *pipeline) {
    return load_relaxed(&pipeline->stop_at) != NEVER && !pipeline->wanted;
}

static inline struct ticket *take_work(struct pipeline *pipeline) {
    if (pipeline->ready.first || !can_produce(pipeline)) return tickets_take(&pipeline->ready);
    struct ticket *ticket = pipeline->free;
    pipeline->free = ticket->next;
    pipeline->gates[0].is_busy = true;
    pipeline->wanted++;
    ticket->number = pipeline->gates[0].next_number;
    ticket->stage = 0;
    ticket->is_in_flight = true;
    ticket->is_filled = ticket->is_dropped = false;
    return ticket;
}

static inline struct ticket **parking_place(struct pipeline *pipeline, struct gate *gate,
                                            uint64_t number) {
    return &gate->parked[number & pipeline->ring_mask];
}

/* Returns whether the item may run its stage; if not, it is parked. */
static inline bool enter_gate(struct pipeline *pipeline, struct ticket *ticket) {
    struct gate *gate = &pipeline->gates[ticket->stage];
    bool is_free = gate->parked ? gate->next_number == ticket->number : !gate->is_busy;
    if (is_free)
        gate->is_busy = true;
    else if (gate->parked)
        *parking_place(pipeline, gate, ticket->number) = ticket;
    else
        tickets_add(&gate->queue, ticket);
    return is_free;
}

static inline void leave_gate(struct pipeline *pipeline, struct gate *gate) {
    gate->next_number++;
    struct ticket *next = tickets_take(&gate->queue);
    if (gate->parked) {
        struct ticket **place = parking_place(pipeline, gate, gate->next_number);
        next = *place;
        *place = NULL;
    }
    gate->is_busy = next != NULL;
    if (next) tickets_add(&pipeline->ready, next);
}

static inline void stop_at(struct pipeline *pipeline, uint64_t number, int error) {
    if (number >= load_relaxed(&pipeline->stop_at)) return;
    store_relaxed(&pipeline->stop_at, number);
    pipeline->error = error;
    pipeline->wanted = 0;
    for (size_t i = 0; i < pipeline->in_flight; i++)
        pipeline->wanted += pipeline->all[i].is_in_flight && pipeline->all[i].number < number;
}

static inline void retire(struct pipeline *pipeline, struct ticket *ticket) {
    pipeline->wanted -= ticket->number < load_relaxed(&pipeline->stop_at);
    ticket->is_in_flight = false;
    ticket->next = pipeline->free;
    pipeline->free = ticket;
}

/* Without the lock. Returns as tine_pipeline. */
int tine__carry_all(struct pipeline *pipeline, tine_time deadline);

#endif
