#include "sched/wait.h"

/* A sleep would take longer than was asked. */
#define SHORTEST_PAUSE (10 * TINE_US)

tine_time tine_now(void) { return clock_now(); }

/* Never zero, which as an option means no deadline. */
tine_time tine_in(tine_time duration) {
    tine_time deadline = clock_in(duration);
    return MAX(deadline, TINE_NO_WAIT);
}

/* It gives no turn first: one that computed before would queue as a hog, and oversleep. */
static int sleep_until(struct fiber *self, tine_time time) {
    if (is_cancelled(self)) return -ECANCELED;
    wait_arm(self, 0);
    return tine__wait(self, time, 0) == -ECANCELED ? -ECANCELED : 0;
}

int tine_sleep(tine_time duration) {
    struct fiber *self = current_fiber();
    return duration > 0 ? sleep_until(self, tine_in(duration)) : wait_begin(self);
}

tine_ticker tine_ticker_every(tine_time period) { return (tine_ticker){tine_in(period), period}; }

int64_t tine_ticker_wait(tine_ticker *ticker, tine_time deadline) {
    if (!ticker || ticker->period < 1 || ticker->next < 0) return -EINVAL;
    struct fiber *self = current_fiber();
    tine_time until = MIN(ticker->next, deadline);
    if (has_expired(until) ? wait_begin(self) : sleep_until(self, until)) return -ECANCELED;
    tine_time late = clock_now() - ticker->next;
    if (late < 0) return -ETIMEDOUT;
    ticker->next = add_saturating(ticker->next + (late - late % ticker->period), ticker->period);
    return late / ticker->period + 1;
}

int tine_wait_until(int (*test)(void *), void *arg, tine_time deadline) {
    if (!test) return -EINVAL;
    if (wait_begin(current_fiber())) return -ECANCELED;
    tine_time began = clock_now();
    int result;
    while (!(result = test(arg))) {
        tine_time now = clock_now(), pause = MIN((now - began) / 8, TINE_MS);
        if (now >= deadline) return -ETIMEDOUT;
        if (pause < SHORTEST_PAUSE ? tine_yield()
                                   : sleep_until(current_fiber(), MIN(now + pause, deadline)))
            return -ECANCELED;
    }
    return result;
}
