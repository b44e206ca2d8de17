/* What a bounded queue does with one item too many. */
#ifndef TINE_OVERFLOW_H
#define TINE_OVERFLOW_H

#define TINE_DEFAULT_CAPACITY 1024

typedef enum tine_overflow {
    TINE_WAIT_FOR_ROOM, /* until the deadline; but it overfills the queue rather than deadlock */
    TINE_REJECT,        /* with -EAGAIN */
    TINE_DROP_NEWEST,
    TINE_DROP_OLDEST,
    TINE_RUN_IN_CALLER, /* only for an executor */
} tine_overflow;

#endif
