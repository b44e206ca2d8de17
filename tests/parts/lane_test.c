#include "parts/lane.h"

#include "support/test.h"

static struct lane lane;
static pthread_mutex_t main_lock = PTHREAD_MUTEX_INITIALIZER;
static volatile long guarded;
static atomic_bool enough;

static void add_under_main_lock(uintptr_t thread) {
    pthread_mutex_lock(&main_lock);
    lane_close(&lane, thread);
    guarded++;
    lane_open(&lane, thread);
    pthread_mutex_unlock(&main_lock);
}

static void add(uintptr_t thread) {
    if (lane_enter_leased(&lane, thread)) {
        guarded++;
        lane_leave_leased(&lane);
    } else if (lane_enter_shared(&lane)) {
        guarded++;
        lane_leave_shared(&lane, thread);
    } else {
        add_under_main_lock(thread);
    }
}

static void *keep_adding(void *count) {
    for (; !load_relaxed(&enough); ++*(long *)count) add((uintptr_t)count);
    return NULL;
}

TEST_ONCE(lease_that_is_revoked_again_and_again_loses_no_update) {
    enum { REVOCATIONS = ROUNDS(1000) };
    long count = 0;
    pthread_t lessee = start_thread(keep_adding, &count, 0);
    for (int i = 0; i < REVOCATIONS; i++) {
        WAIT_UNTIL(lane.state == (uintptr_t)&count);
        add((uintptr_t)&lessee);
    }
    enough = true;
    pthread_join(lessee, NULL);
    CHECK_EQUAL(guarded, count + REVOCATIONS);
}

TEST_ONCE(only_the_first_lessee_gets_a_lease) {
    char first, second;
    for (int i = 0; i < 2 * USES_FOR_A_LEASE; i++) add((uintptr_t)&first);
    CHECK(lane.state == (uintptr_t)&first);
    for (int i = 0; i < 2 * USES_FOR_A_LEASE; i++) add((uintptr_t)&second);
    CHECK_EQUAL(lane.state, LANE_SHARED);
}
