/* Tiny recursive forks become calls, and coarse work is never hidden. In each shape the leaves
 * meet, so the test ends only if all of them were stealable at once. */
#include "support/work.h"

enum shape { TRIVIAL, LEAF, CHAIN, COMB, TREE, GROUP };

static struct meeting meeting;

TINE_TASK(void, shape, enum shape, unsigned);

static void pair(enum shape forked, unsigned forked_leaves, enum shape called,
                 unsigned called_leaves) {
    TINE_FORK(first, shape, forked, forked_leaves);
    shape(called, called_leaves);
}

static void shape(enum shape kind, unsigned leaves) {
    if (kind == TRIVIAL) {
        if (leaves > 1) pair(TRIVIAL, leaves / 2, TRIVIAL, leaves / 2);
    } else if (leaves == 1) {
        meet(&meeting);
    } else if (kind == GROUP) {
        TINE_GROUP(group);
        for (unsigned i = 0; i < leaves; i++) TINE_FORK_IN(group, shape, LEAF, 1);
    } else {
        unsigned forked = kind == CHAIN ? leaves - 1 : kind == COMB ? 1 : leaves / 2;
        pair(kind, forked, kind, leaves - forked);
    }
}

static void check_every_shape(void (*run)(enum shape, unsigned)) {
    for (enum shape kind = CHAIN; kind <= GROUP; kind++) {
        meeting.expected = tine_workers();
        meeting.arrived = 0;
        run(kind, meeting.expected);
        CHECK_EQUAL(meeting.arrived, meeting.expected);
    }
}

TEST(coarse_shapes_use_every_worker) { check_every_shape(shape); }

static void after_trivial_sibling(enum shape kind, unsigned leaves) {
    TINE_FORK(reserve, fib, 1);
    pair(kind, leaves, TRIVIAL, 1);
}

TEST(shapes_after_a_trivial_sibling_use_every_worker) { check_every_shape(after_trivial_sibling); }

static void after_trivial_siblings(enum shape kind, unsigned leaves) {
    TINE_GROUP(group);
    for (int i = 0; i < 8; i++) TINE_FORK_IN(group, fib, 1); /* a reserve */
    TINE_FORK_IN(group, shape, kind, leaves);
    for (int i = 0; i < 8; i++) TINE_FORK_IN(group, shape, TRIVIAL, 1);
}

TEST(shapes_after_a_group_of_trivial_siblings_use_every_worker) {
    check_every_shape(after_trivial_siblings);
}

static void after_many_tiny_calls(enum shape kind, unsigned leaves) {
    for (int i = 0; i < 1000; i++) shape(TRIVIAL, 64);
    shape(kind, leaves);
}

TEST(heavy_call_after_many_tiny_ones_uses_every_worker) {
    check_every_shape(after_many_tiny_calls);
}

static bool is_lean(void) { return __atomic_load_n(&tine__lean, __ATOMIC_RELAXED) != NULL; }

static atomic_bool went_lean;
static void (*when_lean)(void);

TINE_TASK(void, probe, int);
static void probe(int depth) {
    if (depth > 0) {
        TINE_FORK(half, probe, depth - 1);
        probe(depth - 1);
    } else if (is_lean() && !atomic_exchange(&went_lean, true)) {
        when_lean();
    }
}

static void in_a_lean_call(void (*fn)(void)) {
    when_lean = fn;
    while (!went_lean) probe(8);
    CHECK(!is_lean());
}

static void wait_for_a_thief(void) { WAIT_UNTIL(tine_workers() == 1 || !is_lean()); }

TEST(tiny_forks_go_lean_until_a_worker_runs_dry) { in_a_lean_call(wait_for_a_thief); }

TINE_TASK(bool, other_function);
static bool other_function(void) { return is_lean(); }

static void fork_something_else(void) {
    TINE_FORK(other, other_function);
    CHECK(!TINE_JOIN(other));
}

TEST(fork_of_another_function_in_a_lean_call_is_recorded) { in_a_lean_call(fork_something_else); }
