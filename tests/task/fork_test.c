/* Results, limits and misuse of forks. */
#include <fenv.h>

#include "os/cpu.h"
#include "support/system.h"
#include "support/work.h"

TEST(fib_is_right) { CHECK_EQUAL(fib(27), 196418); }

/* A random tree that uses every way to fork, and joins in any order. */
struct subtree {
    uint64_t seed;
    int depth;
    bool serial;
    uint64_t digest;
};

static atomic_long nodes_visited;

TINE_TASK(uint64_t, digest_of, struct subtree);

static void digest_in_place(void *raw) {
    struct subtree *tree = raw;
    tree->digest = digest_of(*tree);
}

static void fork_with_macros(struct subtree *children, size_t count) {
    if (count == 0) return;
    TINE_FORK(first, digest_of, children[0]);
    TINE_GROUP(group);
    for (size_t i = 1; i < count; i++)
        TINE_FORK_INTO(group, &children[i].digest, digest_of, children[i]);
    if (children[0].seed % 2) TINE_JOIN_ALL(group);
    children[0].digest = TINE_JOIN(first);
}

static void fork_with_functions(struct subtree *children, size_t count, uint64_t seed) {
    tine_task tasks[5];
    tine_group group = {0};
    size_t singles = random_below(&seed, count + 1), start = random_below(&seed, 5);
    for (size_t i = 0; i < count; i++) {
        if (i < singles)
            tine_fork(&tasks[i], digest_in_place, &children[i]);
        else
            tine_group_fork(&group, digest_in_place, &children[i]);
    }
    for (size_t i = 0; i < singles; i++) tine_join(&tasks[(start + i) % singles]);
    tine_group_join(&group);
}

static uint64_t digest_of(struct subtree tree) {
    atomic_fetch_add_explicit(&nodes_visited, 1, memory_order_relaxed);
    if (!tree.serial && tree.seed % 128 == 0) busy_for_ns(tree.seed % 100000);
    struct subtree children[5];
    size_t count = tree.depth ? random_below(&tree.seed, COUNT_OF(children) + 1) : 0;
    for (size_t i = 0; i < count; i++)
        children[i] =
            (struct subtree){random_below(&tree.seed, UINT64_MAX), tree.depth - 1, tree.serial, 0};
    if (tree.serial)
        for (size_t i = 0; i < count; i++) digest_in_place(&children[i]);
    else if (tree.seed % 4)
        fork_with_macros(children, count);
    else
        fork_with_functions(children, count, tree.seed);
    for (size_t i = 0; i < count; i++) tree.seed = tree.seed * 31 + children[i].digest;
    return tree.seed;
}

TEST(random_trees_run_each_task_once_and_match_the_serial_program) {
    for (uint64_t seed = 0; seed < ROUNDS(200); seed++) {
        uint64_t expected = digest_of((struct subtree){seed, 9, true, 0});
        long nodes = atomic_exchange(&nodes_visited, 0);
        CHECK_EQUAL(digest_of((struct subtree){seed, 9, false, 0}), expected);
        CHECK_EQUAL(atomic_exchange(&nodes_visited, 0), nodes);
    }
}

TINE_TASK(void, mark, unsigned char *);
static void mark(unsigned char *cell) { ++*cell; }

TEST(ten_million_forks_before_one_join_run_in_bounded_memory) {
    static unsigned char cells[ROUNDS(10000000)];
    TINE_GROUP(group);
    for (size_t i = 0; i < sizeof cells; i++) TINE_FORK_IN(group, mark, &cells[i]);
    TINE_JOIN_ALL(group);
    CHECK(cells[0] == 1 && memcmp(cells, cells + 1, sizeof cells - 1) == 0);
    CHECK(fake.allocated < 64 * MIB);
}

static void mark_raw(void *cell) { mark(cell); }

/* Joining oldest first takes each fork from the far end of the deque. */
TEST(many_forks_can_be_joined_in_the_order_they_were_made) {
    static unsigned char cells[ROUNDS(1000000)];
    static tine_task tasks[sizeof cells];
    TINE_FORK(older, fib, 3);
    for (size_t i = 0; i < sizeof cells; i++) tine_fork(&tasks[i], mark_raw, &cells[i]);
    for (size_t i = 0; i < sizeof cells; i++) {
        tine_join(&tasks[i]);
        CHECK_EQUAL(cells[i], 1);
    }
    CHECK_EQUAL(TINE_JOIN(older), 2);
}

TINE_TASK(long, chain, long);
static long chain(long links) {
    volatile char frame[ROUNDS(300)];
    frame[0] = 1;
    if (links == 0) return 0;
    TINE_FORK(rest, chain, links - 1);
    return TINE_JOIN(rest) + frame[0];
}

/* Serially this would just fit 8 MiB. ThreadSanitizer has room for only 64K frames. */
static void *run_deep_chain(void *unused) {
    CHECK_EQUAL(chain(ROUNDS(20000)), ROUNDS(20000));
    return unused;
}

static void run_deep_chain_as_task(void *unused) { run_deep_chain(unused); }

TEST(chain_of_20000_forks_fits_on_a_small_thread_and_in_a_stolen_task) {
    pthread_join(start_thread(run_deep_chain, NULL, 256 * KIB), NULL);
    run_stolen(run_deep_chain_as_task, NULL);
}

struct on_heap {
    tine_task task;
    atomic_bool started;
    long result;
};

static void fill_in(void *raw) {
    struct on_heap *job = raw;
    job->started = true;
    job->result = 42;
}

static int fork_join_and_free(void *unused) {
    (void)unused;
    for (int round = 0; round < 10; round++) {
        struct on_heap *job = calloc(1, sizeof *job);
        CHECK(job);
        tine_fork(&job->task, fill_in, job);
        while (!job->started) sched_yield();
        tine_join(&job->task);
        CHECK_EQUAL(job->result, 42);
        free(job);
    }
    return 0;
}

TEST_ONCE(task_and_pool_can_be_freed_the_moment_a_join_returns) {
    for (int round = 0; round < ROUNDS(500); round++) {
        tine_pool *pool = new_pool((tine_pool_options){.workers = 2});
        tine_pool_run(pool, fork_join_and_free, NULL);
        CHECK_EQUAL(tine_pool_free(pool), 0);
    }
}

TINE_TASK(long, set_errno_everywhere, int);
static long set_errno_everywhere(int n) {
    errno = 1000 + n;
    if (n < 2) return n;
    TINE_FORK(a, set_errno_everywhere, n - 1);
    CHECK_EQUAL(errno, 1000 + n);
    long b = set_errno_everywhere(n - 2);
    errno = 1000 + n;
    b += TINE_JOIN(a);
    CHECK_EQUAL(errno, 1000 + n);
    return b;
}

TEST(forks_and_joins_preserve_errno) { CHECK_EQUAL(set_errno_everywhere(24), 46368); }

static int expected_rounding;

static void check_rounding(void) {
    volatile double one = 1, three = 3;
    volatile long double long_one = 1, long_three = 3;
    CHECK_EQUAL(fegetround(), expected_rounding);
    CHECK_EQUAL(one / three * three > 1, expected_rounding == FE_UPWARD);
    CHECK_EQUAL(long_one / long_three * long_three > 1, expected_rounding == FE_UPWARD);
}

TEST(tasks_run_with_their_forkers_rounding_mode) {
    static const int modes[] = {FE_TONEAREST, FE_UPWARD, FE_TOWARDZERO, FE_TONEAREST};
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        fesetround(expected_rounding = modes[i]);
        on_every_seat(check_rounding);
    }
}

TINE_TASK(int, rounding);
static int rounding(void) { return fegetround(); }

TEST(mode_at_the_fork_counts_and_the_joiner_keeps_its_own) {
    fesetround(FE_UPWARD);
    TINE_FORK(upward, rounding);
    fesetround(FE_DOWNWARD);
    CHECK_EQUAL(TINE_JOIN(upward), FE_UPWARD);
    CHECK_EQUAL(fegetround(), FE_DOWNWARD);
}

static void divide_by_zero(void) {
    volatile long double zero = 0, infinity = 1 / zero;
    CHECK(infinity > 1);
}

static void add_long_doubles(void) {
    volatile long double one = 1;
    CHECK(one + one == 2);
}

TEST(enabling_a_trap_does_not_fire_it_for_an_earlier_task) {
    on_every_seat(divide_by_zero);
    feclearexcept(FE_ALL_EXCEPT);
    feenableexcept(FE_DIVBYZERO);
    on_every_seat(add_long_doubles);
}

#ifdef __x86_64__
#define FLUSH_TO_ZERO (1U << 15)
#else
#define FLUSH_TO_ZERO (1U << 24)
#endif

static void check_flushed(size_t lo, size_t hi, void *meeting) {
    volatile double smallest_normal = 0x1p-1022, half = smallest_normal / 2;
    CHECK(half == 0);
    for (size_t i = lo; i < hi; i++) meet(meeting);
}

TEST(loop_bodies_run_with_the_callers_flush_to_zero) {
    exercise(NULL);
    cpu_set_fp_mode(cpu_fp_mode() | FLUSH_TO_ZERO);
    tine_for(0, tine_workers(), check_flushed, &(struct meeting){.expected = tine_workers()});
}

static void do_nothing(void *unused) { (void)unused; }

static void join_macro_twice(void) {
    TINE_FORK(a, fib, 3);
    TINE_JOIN(a);
    TINE_JOIN(a);
}

static void join_twice(void) {
    tine_task task;
    tine_fork(&task, do_nothing, NULL);
    tine_join(&task);
    tine_join(&task);
}

static void *join_it(void *task) {
    tine_join(task);
    return NULL;
}

static void join_on_another_thread(void) {
    tine_task task;
    tine_fork(&task, do_nothing, NULL);
    pthread_join(start_thread(join_it, &task, 0), NULL);
}

static void fork_into(void *group) { tine_group_fork(group, do_nothing, NULL); }

static void return_without_joining(void) { run_stolen(fork_into, &(tine_group){0}); }

static void fork_null(void) { tine_fork(&(tine_task){0}, NULL, NULL); }

TEST(misuse_aborts_with_the_call_and_the_cause) {
    check_aborts(join_macro_twice, "TINE_JOIN: this fork was joined already");
    check_aborts(join_twice, "tine_join: this fork was joined already");
    check_aborts(join_on_another_thread, "tine_join: the fork was made by another thread");
    check_aborts(return_without_joining, "tine_fork: a task must join the forks that it makes");
    check_aborts(fork_null, "tine_fork: the function is NULL");
}
