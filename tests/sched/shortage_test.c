/* The k-th allocation, mapping or thread creation fails, for every k. */
#include <sys/wait.h>

#include "support/system.h"
#include "support/work.h"

enum { NOTHING_FAILED = 9 };

struct large {
    long numbers[40];
};

TINE_TASK(struct large, doubled, struct large);
static struct large doubled(struct large value) {
    value.numbers[39] *= 2;
    return value;
}

static int use_everything(void *unused) {
    errno = EDOM;
    TINE_FORK(one, doubled, (struct large){.numbers[39] = 21});
    long results[300];
    TINE_GROUP(group);
    for (size_t i = 0; i < COUNT_OF(results); i++) TINE_FORK_INTO(group, &results[i], fib, 5);
    TINE_JOIN_ALL(group);
    for (size_t i = 0; i < COUNT_OF(results); i++) CHECK_EQUAL(results[i], 5);
    CHECK_EQUAL(TINE_JOIN(one).numbers[39], 42);
    exercise(unused);
    CHECK_EQUAL(errno, EDOM);
    return 0;
}

static void use_explicit_pool(void) {
    tine_pool *pool = NULL;
    tine_pool_options options = {.workers = 3, .pin = TINE_PIN_ON, .stack_size = 512 * MIB};
    int error = tine_pool_new(&options, &pool);
    CHECK(error ? fake.failures && !pool && (error == -ENOMEM || error == -EAGAIN) : pool != NULL);
    if (error) return;
    CHECK(describe(pool).workers == 3 || fake.failures);
    error = tine_pool_run(pool, use_everything, NULL);
    CHECK(!error || (error == -ENOMEM && fake.failures));
    CHECK_EQUAL(tine_pool_free(pool), 0);
}

TEST_ONCE(explicit_pool_goes_on_or_fails_cleanly_whatever_is_refused) {
    pretend_machine("core:4 pu:1", "0-3");
    for (int keep_failing = 0; keep_failing < 2; keep_failing++) {
        long k = 0;
        do {
            fake.failures = 0;
            fake.keep_failing = keep_failing;
            fake.fail_at = ++k;
            use_explicit_pool();
        } while (fake.failures);
        CHECK(k > 10);
    }
    fake.fail_at = 0;
    WAIT_UNTIL(threads_named("tine-").count == 0);
}

static long refused_call;

static void use_default_pool(void) {
    fake.fail_at = refused_call;
    use_everything(NULL);
    CHECK(tine_workers() >= 1);
    if (!fake.failures) _exit(NOTHING_FAILED);
}

TEST_ONCE(forks_on_the_default_pool_never_fail_whatever_is_refused) {
    setenv("TINE_WORKERS", "3", 1);
    for (int keep_failing = 0; keep_failing < 2; keep_failing++) {
        fake.keep_failing = keep_failing;
        int status = 0;
        for (refused_call = 1; status == 0; refused_call++)
            status = run_in_child(use_default_pool).status;
        CHECK_EQUAL(status, W_EXITCODE(NOTHING_FAILED, 0));
        CHECK(refused_call > 10);
    }
}
