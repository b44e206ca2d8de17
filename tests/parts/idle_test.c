#include "parts/idle.h"

#include "os/parker.h"
#include "support/test.h"

enum { WORKERS = 3 };

static atomic_uchar rest[WORKERS] = {ASLEEP, ASLEEP, ASLEEP};
static struct idle idle = {
    .counts = WORKERS * IDLE_SLEEPER, .workers = WORKERS, .max_searchers = 2, .rest = rest};

static int claim(unsigned wanted) {
    return tine__idle_claim_sleeper(&idle, FORKS, wanted, 0, NO_SLEEPER);
}

TEST_ONCE(nobody_is_woken_while_enough_search) {
    CHECK_EQUAL(claim(1), 0);
    CHECK_EQUAL(claim(1), NO_SLEEPER);
    CHECK_EQUAL(claim(3), 1);
    CHECK_EQUAL(claim(3), NO_SLEEPER);
    idle_stop_searching(&idle);
    CHECK_EQUAL(claim(3), 2);
}

TEST_ONCE(nobody_is_woken_without_a_free_seat) {
    for (int i = 0; i < WORKERS; i++) idle_take_seat(&idle);
    CHECK_EQUAL(claim(1), NO_SLEEPER);
    idle_leave_seat(&idle);
    CHECK_EQUAL(claim(1), 0);
    CHECK(!idle_is_crowded(&idle));
    idle_take_seat(&idle);
    CHECK(idle_is_crowded(&idle));
}

TEST_ONCE(last_resort_is_woken_last) {
    static const int order[] = {2, 0, 1};
    for (int i = 0; i < WORKERS; i++) {
        CHECK_EQUAL(tine__idle_claim_sleeper(&idle, FORKS, 1, 1, 1), order[i]);
        idle_stop_searching(&idle);
    }
}

TEST_ONCE(coroutines_need_no_seat_and_alone_wake_a_dozer) {
    for (int i = 0; i < WORKERS; i++) CHECK_EQUAL(tine__idle_claim_self(&idle, (unsigned)i), i);
    CHECK_EQUAL(tine__idle_claim_self(&idle, 0), NO_SLEEPER);
    idle_stop_searching(&idle);
    idle_stop_searching(&idle);
    idle_fall_asleep(&idle, 2, DOZING);
    CHECK_EQUAL(claim(1), NO_SLEEPER);
    idle_take_seat(&idle);
    CHECK_EQUAL(tine__idle_claim_sleeper(&idle, COROUTINES, 1, 0, NO_SLEEPER), 2);
    CHECK(idle_is_overbooked(&idle));
}

static struct parker parkers[WORKERS];
static atomic_int jobs;
static atomic_bool stopping;

static void wake_one(void) {
    int sleeper = claim(1);
    if (sleeper != NO_SLEEPER) tine__unpark(&parkers[sleeper]);
}

/* A worker that never spins, so that every job races with its falling asleep. */
static void *take_jobs(void *parker) {
    unsigned self = (unsigned)((struct parker *)parker - parkers);
    while (!stopping) {
        if (idle_is_asleep(&idle, self)) {
            tine__park(parker, TINE_FOREVER);
            continue;
        }
        if (atomic_exchange(&jobs, 0)) continue;
        idle_fall_asleep(&idle, self, ASLEEP);
        if (jobs) wake_one();
    }
    return NULL;
}

TEST_ONCE(job_added_as_the_last_worker_falls_asleep_is_taken) {
    pthread_t threads[WORKERS];
    for (int i = 0; i < WORKERS; i++) threads[i] = start_thread(take_jobs, &parkers[i], 0);
    for (int round = 0; round < ROUNDS(50000); round++) {
        jobs = 1;
        wake_one();
        for (int spins = 0; jobs; spins++)
            if (spins > 1000) sched_yield();
    }
    WAIT_UNTIL(idle.counts == WORKERS * IDLE_SLEEPER);
    stopping = true;
    for (int i = 0; i < WORKERS; i++) {
        CHECK(idle_is_asleep(&idle, (unsigned)i));
        tine__unpark(&parkers[i]);
        pthread_join(threads[i], NULL);
    }
}
