/* A join runs no unrelated fork, and code stays on its thread. */
#include "support/work.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static long guarded;

static void dawdle(size_t lo, size_t hi, void *done) {
    busy_for_ns(10000 * (lo % 7 + 1) * (hi - lo));
    *(atomic_long *)done += (long)(hi - lo);
}

TINE_TASK(void, loop_under_mutex);
static void loop_under_mutex(void) {
    pthread_mutex_lock(&mutex);
    atomic_long done = 0;
    tine_for(0, 8, dawdle, &done);
    guarded += done;
    pthread_mutex_unlock(&mutex);
}

/* Some workers stay free of the mutex, to take inner iterations and make the holder wait. */
static void lock_now_and_then(size_t lo, size_t hi, void *unused) {
    for (size_t i = lo; i < hi; i++) {
        TINE_FORK(locking, loop_under_mutex);
        CHECK_EQUAL(fib(15), 610);
    }
    (void)unused;
}

TEST(mutex_held_across_an_inner_loop_does_not_deadlock) {
    tine_for(0, 400, lock_now_and_then, NULL);
    CHECK_EQUAL(guarded, 400 * 8);
}

TEST(join_does_not_run_a_later_sibling) {
    for (int round = 0; round < 100; round++) {
        TINE_FORK(first, fib, 18);
        TINE_FORK(later, loop_under_mutex);
        pthread_mutex_lock(&mutex);
        CHECK_EQUAL(TINE_JOIN(first), 2584);
        pthread_mutex_unlock(&mutex);
    }
    CHECK_EQUAL(guarded, 100 * 8);
}

struct place {
    const struct place *parent;
};

static _Thread_local const struct place *running;

/* If whatever runs on top of a task descends from it, no stack is deeper than the serial one. */
TINE_TASK(long, uneven, const struct place *, int, uint64_t);
static long uneven(const struct place *parent, int depth, uint64_t seed) {
    volatile unsigned char frame[4096];
    frame[0] = frame[sizeof frame - 1] = 1;
    const struct place self = {parent}, *beneath = running, *ancestor = parent;
    while (ancestor && ancestor != beneath) ancestor = ancestor->parent;
    CHECK(ancestor == beneath);

    pthread_t thread = pthread_self();
    running = &self;
    long leaves = frame[0];
    if (depth > 0) {
        TINE_FORK(left, uneven, &self, depth - 1, random_below(&seed, UINT64_MAX));
        leaves = uneven(&self, (depth - 1) / 2, seed) + TINE_JOIN(left);
    } else if (seed % 512 == 0) {
        busy_for_ns(50000);
    }
    CHECK(running == &self && pthread_equal(thread, pthread_self()));
    running = beneath;
    return leaves;
}

static long leaves_of(int depth) {
    return depth ? leaves_of(depth - 1) + leaves_of((depth - 1) / 2) : 1;
}

TEST(only_descendants_pile_up_on_a_stack_among_100000_uneven_trees) {
    static long leaves[ROUNDS(100000)];
    TINE_GROUP(group);
    for (size_t i = 0; i < COUNT_OF(leaves); i++)
        TINE_FORK_INTO(group, &leaves[i], uneven, NULL, i % 1000 ? (int)(i % 5) : 30, i);
    TINE_JOIN_ALL(group);
    for (size_t i = 0; i < COUNT_OF(leaves); i++)
        CHECK_EQUAL(leaves[i], leaves_of(i % 1000 ? (int)(i % 5) : 30));
}
