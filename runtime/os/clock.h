#ifndef TINE_OS_CLOCK_H
#define TINE_OS_CLOCK_H

#include <sys/param.h>
#include <time.h>

#include <tine/time.h>

static inline tine_time clock_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * TINE_SEC + now.tv_nsec;
}

static inline tine_time add_saturating(tine_time time, tine_time duration) {
    tine_time sum;
    return __builtin_add_overflow(time, duration, &sum) ? TINE_FOREVER : sum;
}

static inline tine_time clock_in(tine_time duration) {
    return add_saturating(clock_now(), duration);
}

static inline bool has_expired(tine_time deadline) {
    return deadline != TINE_FOREVER && (deadline <= TINE_NO_WAIT || deadline <= clock_now());
}

/* For what the kernel gives no event: when to look again. *pause starts at 0, and grows. */
static inline tine_time next_look(tine_time *pause, tine_time deadline) {
    *pause = MIN(*pause ? 2 * *pause : TINE_MS, 100 * TINE_MS);
    tine_time next = clock_now() + *pause;
    return MIN(next, deadline);
}

#endif
