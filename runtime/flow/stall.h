/* A job or handler that waits for room in a queue keeps its own place meanwhile. If that queue can
 * only drain through that place, the wait would never end. So waits without a deadline are kept as
 * a graph, and the one that would close a cycle overfills the queue instead. */
#ifndef TINE_FLOW_STALL_H
#define TINE_FLOW_STALL_H

#include "sched/fiber.h"

/* An executor, or the queue of a subscription. Under one lock for the process. */
struct station {
    size_t places;        /* it may be stuck once this many of its calls have stalled; fixed */
    struct station *host; /* the executor that a queue's handlers need; fixed */
    struct list stalls;
    size_t stall_count; /* an executor counts each runner once, however many coroutines it has */
    uint64_t visit;
};

struct stall {
    struct station *target;
    struct runner *runner;
    struct stalled_at {
        struct link link;
        struct station *station;
        struct stall *stall;
    } at[2];
};

/* Returns false if the caller must not wait for `target`. Else tine__end_stall follows the wait. */
bool tine__begin_stall(struct fiber *self, struct stall *stall, struct station *target,
                       tine_time deadline);
void tine__end_stall(struct stall *stall);

#endif
