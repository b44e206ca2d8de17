#include "sched/wait.h"

tine_time tine_now(void) { return clock_now(); }

static tine_time add_saturating(tine_time time, tine_time duration) {
    tine_time sum;
    return __builtin_add_overflow(time, duration, &sum) ? TINE_FOREVER : sum;
}

/* Never zero, which as an option means no deadline. */
tine_time tine_in(tine_time duration) {
    tine_time deadline = add_saturating(clock_now(), duration);
    return MAX(deadline, TINE_NO_WAIT);
}

static int sleep_until(struct fiber *self, tine_time time) {
    if (has_expired(time)) return 0;
    wait_arm(self, 0);
    return tine__wait(self, time, 0) == -ECANCELED ? -ECANCELED : 0;
}

int tine_sleep(tine_time duration) {
    tine_time time = tine_in(duration);
    struct fiber *self = current_fiber();
    return wait_begin(self) ? -ECANCELED : sleep_until(self, time);
}

tine_ticker tine_ticker_every(tine_time period) { return (tine_ticker){tine_in(period), period}; }

int64_t tine_ticker_wait(tine_ticker *ticker, tine_time deadline) {
    if (!ticker || ticker->period < 1 || ticker->next < 0) return -EINVAL;
    struct fiber *self = current_fiber();
    if (wait_begin(self) || sleep_until(self, MIN(ticker->next, deadline))) return -ECANCELED;
    tine_time late = clock_now() - ticker->next;
    if (late < 0) return -ETIMEDOUT;
    ticker->next = add_saturating(ticker->next + (late - late % ticker->period), ticker->period);
    return late / ticker->period + 1;
}
