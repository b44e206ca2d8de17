#ifndef TINE_OS_CLOCK_H
#define TINE_OS_CLOCK_H

#include <time.h>

#include <tine/time.h>

static inline tine_time clock_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * TINE_SEC + now.tv_nsec;
}

static inline bool has_expired(tine_time deadline) {
    return deadline != TINE_FOREVER && (deadline <= TINE_NO_WAIT || deadline <= clock_now());
}

#endif
