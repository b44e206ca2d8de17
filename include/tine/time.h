/* Time, deadlines and tickers. */
#ifndef TINE_TIME_H
#define TINE_TIME_H

#include "detail/api.h"

/* Nanoseconds on CLOCK_MONOTONIC, or a number of them. */
typedef int64_t tine_time;

#define TINE_US INT64_C(1000)
#define TINE_MS INT64_C(1000000)
#define TINE_SEC INT64_C(1000000000)

/* The deadline that never expires, and one that has expired already; which is not zero, so that
 * it means the same in an options struct. */
#define TINE_FOREVER INT64_MAX
#define TINE_NO_WAIT INT64_C(1)

TINE__API tine_time tine_now(void);

/* The deadline that far ahead. Saturates. */
TINE__API tine_time tine_in(tine_time duration);

/* Waits for at least that long. Returns 0 or -ECANCELED. */
TINE__API int tine_sleep(tine_time duration);

/* Calls test(arg) until it returns something other than 0, and waits in between without holding a
 * worker. For what has no descriptor, such as MPI_Test. The pauses are an eighth of the time so
 * far, and at most 1 ms. Returns that result, -EINVAL, -ETIMEDOUT or -ECANCELED. */
TINE__API int tine_wait_until(int (*test)(void *arg), void *arg, tine_time deadline);

/* A plain value with nothing to free, for one waiter at a time. */
typedef struct tine_ticker {
    tine_time next, period;
} tine_ticker;

/* A ticker whose first tick is one period from now. */
TINE__API tine_ticker tine_ticker_every(tine_time period);

/* Waits for the next tick. Ticks fall at whole periods from the first, however late the caller is.
 * Returns how many fell since the last call, -EINVAL (period < 1), -ETIMEDOUT or -ECANCELED. */
TINE__API int64_t tine_ticker_wait(tine_ticker *ticker, tine_time deadline);

#endif
