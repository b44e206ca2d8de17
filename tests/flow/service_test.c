#include "support/flow.h"

static tine_service *service;
static tine_event gate;
static atomic_int runs, errors;

static void start(int (*fn)(void *), tine_service_options options) {
    OK(tine_service_start(fn, &gate, &options, &service));
}

static int count_and_wait(void *event) {
    runs++;
    return wait_for_event(event);
}

TEST(wake_ups_during_a_run_come_to_exactly_one_more) {
    start(count_and_wait, (tine_service_options){0});
    tine_sleep(2 * TINE_MS);
    CHECK_EQUAL(runs, 0);
    tine_service_wake(service);
    SLEEP_UNTIL(runs == 1);
    for (int i = 0; i < 100; i++) tine_service_wake(service);
    tine_event_set(&gate);
    OK(tine_service_stop(service, ALWAYS));
    CHECK_EQUAL(runs, 2);
}

static atomic_int posted, seen;

static int catch_up(void *unused) {
    seen = posted;
    return unused == NULL;
}

static int post_and_wake(void *unused) {
    for (int i = 0; i < ROUNDS(3000); i++) {
        int mine = ++posted;
        tine_service_wake(service);
        while (i % 16 == 0 && seen < mine) tine_yield(), sched_yield();
    }
    return unused != NULL;
}

TEST(no_wake_up_is_lost_even_from_a_cancelled_caller) {
    start(catch_up, (tine_service_options){.period = 1000 * TINE_SEC});
    TINE_SCOPE(scope);
    tine_scope_cancel(scope);
    for (int i = 0; i < 2; i++) SPAWN(scope, post_and_wake, NULL);
    FINISH(scope);
    OK(tine_service_stop(service, ALWAYS));
    CHECK_EQUAL(seen, posted);
}

static int fail_inside(void *unused) {
    CHECK(strcmp(tine_name(), "flush") == 0 && !tine_cancelled() && unused);
    CHECK_EQUAL(tine_service_stop(service, ALWAYS), -EINVAL);
    if (runs++ % 2) return -EIO;
    TINE_SCOPE(scope);
    return tine_spawn(scope, return_argument, as_pointer(-EIO));
}

static void count_error(int error, void *arg) { errors += error == -EIO && arg == &gate; }

TEST(periodic_service_keeps_its_period_and_goes_on_after_failures) {
    tine_time began = tine_now();
    start(fail_inside, (tine_service_options){"flush", TINE_MS, .on_error = count_error});
    SLEEP_UNTIL(runs >= 5);
    OK(tine_service_stop(service, ALWAYS));
    CHECK(tine_now() - began >= runs * TINE_MS && errors == runs);
}

TEST(stop_cancels_a_run_at_the_deadline) {
    start(count_and_wait, (tine_service_options){.on_error = count_error});
    tine_service_wake(service);
    CHECK_EQUAL(tine_service_stop(service, tine_in(TINE_MS)), -ETIMEDOUT);
    CHECK_EQUAL(runs, 1);
    start(count_and_wait, (tine_service_options){0});
    OK(tine_service_stop(service, TINE_NO_WAIT));
}

static void use_service(void) {
    runs = 0;
    if (tine_service_start(count_and_wait, &gate, NULL, &service) != 0) return;
    tine_service_wake(service);
    int error = tine_service_stop(service, ALWAYS);
    CHECK_EQUAL(error, runs ? 0 : -ENOMEM);
}

TEST_ONCE(service_reports_bad_options_and_lack_of_memory) {
    CHECK_EQUAL(tine_service_start(NULL, NULL, NULL, &service), -EINVAL);
    CHECK_EQUAL(tine_service_start(catch_up, NULL, &(tine_service_options){.period = -1}, &service),
                -EINVAL);
    tine_event_set(&gate);
    with_each_allocation_failing(use_service);
}
