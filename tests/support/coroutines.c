#include "support/coroutines.h"

#include <sys/syscall.h>

#include "sched/scope.h"

struct action {
    void (*fn)(void);
};

static int act(void *action) {
    ((struct action *)action)->fn();
    return 0;
}

static void act_as_task(void *action) { act(action); }

static int act_in_task(void *action) {
    tine_task task;
    tine_fork(&task, act_as_task, action);
    tine_sleep(TINE_MS); /* which lets a worker steal it */
    tine_join(&task);
    return 0;
}

static void run_coroutine(int (*fn)(void *), void *arg, bool migrate) {
    TINE_SCOPE(scope, .migrate = migrate);
    SPAWN(scope, fn, arg);
    FINISH(scope);
}

void in_coroutine(void (*fn)(void)) { run_coroutine(act, &(struct action){fn}, false); }

void in_every_context(void (*fn)(void)) {
    struct action action = {fn};
    fn();
    run_stolen(act_as_task, &action);
    run_coroutine(act, &action, false);
    run_coroutine(act, &action, true);
    run_coroutine(act_in_task, &action, false);
}

static int (*waiting_call)(tine_time deadline);

static void time_out(void) {
    CHECK_EQUAL(waiting_call(TINE_NO_WAIT), -ETIMEDOUT);
    CHECK_EQUAL(waiting_call(tine_in(-TINE_SEC)), -ETIMEDOUT);
    tine_time deadline = tine_in(TINE_MS);
    CHECK_EQUAL(waiting_call(deadline), -ETIMEDOUT);
    CHECK(tine_now() >= deadline);
}

static void get_cancelled(void) {
    CHECK_EQUAL(waiting_call(TINE_FOREVER), -ECANCELED);
    CHECK_EQUAL(waiting_call(TINE_NO_WAIT), -ECANCELED);
}

void check_waits(int (*call)(tine_time deadline)) {
    waiting_call = call;
    in_every_context(time_out);
    for (int variant = 0; variant < 4; variant++) {
        struct action action = {get_cancelled};
        TINE_SCOPE(scope, .migrate = variant & 1);
        SPAWN(scope, variant & 2 ? act_in_task : act, &action);
        tine_sleep(3 * TINE_MS);
        tine_scope_cancel(scope);
        FINISH(scope);
    }
}

static unsigned waiters_at(struct source *source) {
    spin_lock(&source->lock);
    unsigned waiters = source->waiters;
    spin_unlock(&source->lock);
    return waiters;
}

void await_waiters(void *object, unsigned count) { SLEEP_UNTIL(waiters_at(object) == count); }

int return_argument(void *number) { return (int)(intptr_t)number; }

int sleep_for_ever(void *unused) {
    (void)unused;
    return tine_sleep(TINE_FOREVER);
}

int wait_for_event(void *event) { return tine_event_wait(event, TINE_FOREVER); }

pid_t thread_id(void) { return (pid_t)syscall(SYS_gettid); }
