#include <math.h>

#include "support/work.h"

struct coverage {
    size_t begin, end;
    unsigned char *visits;
    atomic_uint in_flight;
};

static void visit(size_t lo, size_t hi, void *raw) {
    struct coverage *coverage = raw;
    CHECK(coverage->begin <= lo && lo < hi && hi <= coverage->end);
    CHECK(atomic_fetch_add_explicit(&coverage->in_flight, 1, memory_order_relaxed) <
          tine_workers());
    for (size_t i = lo; i < hi; i++) coverage->visits[i - coverage->begin]++;
    if (lo % 16 == 5) busy_for_ns(20000);
    atomic_fetch_sub_explicit(&coverage->in_flight, 1, memory_order_relaxed);
}

static void check_coverage(size_t begin, size_t count) {
    struct coverage coverage = {
        .begin = begin, .end = begin + count, .visits = calloc(count + 1, 1)};
    CHECK(coverage.visits);
    tine_for(begin, begin + count, visit, &coverage);
    CHECK(count == 0 ||
          (*coverage.visits == 1 && !memcmp(coverage.visits, coverage.visits + 1, count - 1)));
    free(coverage.visits);
}

TEST(loop_visits_each_index_once_at_any_size_and_up_to_size_max) {
    uint64_t seed = 7;
    for (size_t round = 0; round < ROUNDS(1000); round++) {
        size_t count = round < 70 ? round : random_below(&seed, 1 << random_below(&seed, 19));
        check_coverage(round % 2 ? SIZE_MAX - count : random_below(&seed, 1000), count);
    }
}

static void add_lengths(size_t lo, size_t hi, void *total) { *(atomic_size_t *)total += hi - lo; }

/* Long enough to pass through a trial of help, and the patience that may follow it. */
TEST(tiny_loops_back_to_back_are_complete) {
    for (size_t round = 0; round < ROUNDS(20000); round++) {
        atomic_size_t total = 0;
        tine_for(0, 100, add_lengths, &total);
        CHECK_EQUAL(total, 100);
    }
}

static void nest(size_t lo, size_t hi, void *depth) {
    for (size_t i = lo; i < hi; i++) {
        if (*(int *)depth > 0)
            tine_for(0, 5, nest, &(int){*(int *)depth - 1});
        else
            exercise(NULL), check_coverage(i, 100);
    }
}

TEST(loops_reductions_and_forks_nest) { tine_for(0, 5, nest, &(int){2}); }

static void meet_for_each(size_t lo, size_t hi, void *meeting) {
    for (size_t i = lo; i < hi && meeting; i++) meet(meeting);
}

TEST(loop_of_n_long_iterations_uses_n_workers_even_after_tiny_ones) {
    for (int round = 0; round < 1000; round++) tine_for(0, tine_workers(), meet_for_each, NULL);
    struct meeting meeting = {.expected = tine_workers()};
    tine_for(0, meeting.expected, meet_for_each, &meeting);
    CHECK_EQUAL(meeting.arrived, meeting.expected);
}

enum { LENGTH = 100000 };

struct straggler {
    atomic_size_t claimed;
    atomic_int chunks;
    size_t held;
};

/* The fourth chunk's thread is as slow as can be: it waits for the others to do all the rest. */
static void straggle(size_t lo, size_t hi, void *raw) {
    struct straggler *straggler = raw;
    straggler->claimed += hi - lo;
    if (++straggler->chunks != 4) return;
    straggler->held = hi - lo;
    WAIT_UNTIL(straggler->claimed == LENGTH);
}

TEST(slow_worker_holds_only_the_chunk_that_it_is_running) {
    struct straggler straggler = {0};
    tine_for(0, LENGTH, straggle, &straggler);
    CHECK_EQUAL(straggler.claimed, LENGTH);
    CHECK(straggler.held <= LENGTH / 8 / tine_workers());
}

/* Joining adjacent spans is associative but not commutative. */
struct span {
    size_t lo, hi;
    bool empty;
};

static void append(void *raw, const void *raw_right, void *unused) {
    struct span *span = raw;
    const struct span *right = raw_right;
    CHECK(!unused && !right->empty && right->lo < right->hi &&
          (span->empty || span->hi == right->lo));
    *span = (struct span){span->empty ? right->lo : span->lo, right->hi, false};
}

static void extend(void *span, size_t lo, size_t hi, void *unused) {
    append(span, &(struct span){lo, hi, false}, unused);
}

static void check_span(size_t begin, size_t end, size_t acc_size) {
    struct span *span = calloc(1, acc_size);
    CHECK(span);
    span->empty = true;
    tine_reduce(begin, end, span, acc_size, extend, append, NULL);
    CHECK(begin < end ? span->lo == begin && span->hi == end : span->empty);
    free(span);
}

TEST(reduction_combines_in_order_for_any_range_and_accumulator) {
    uint64_t seed = 8;
    for (size_t round = 0; round < ROUNDS(1000); round++) {
        size_t count = round < 70 ? round : random_below(&seed, 1 << random_below(&seed, 22));
        size_t begin = round % 2 ? SIZE_MAX - count : random_below(&seed, 1000);
        check_span(begin, begin + count, sizeof(struct span) + random_below(&seed, 1000));
    }
    check_span(0, 100, (size_t)20 << 20);
}

TEST(reversed_ranges_are_empty_and_the_widest_is_whole) {
    atomic_size_t total = 0;
    tine_for(9, 3, add_lengths, &total);
    tine_for(SIZE_MAX, 0, add_lengths, &total);
    CHECK_EQUAL(total, 0);
    tine_for(0, SIZE_MAX, add_lengths, &total);
    CHECK(total == SIZE_MAX);
    check_span(9, 3, sizeof(struct span));
    check_span(0, SIZE_MAX, sizeof(struct span));
}

static void add_terms(void *sum, size_t lo, size_t hi, void *unused) {
    (void)unused;
    for (size_t i = lo; i < hi; i++) *(double *)sum += ldexp(i % 2 ? 1.1 : -1.3, (int)(i * 7 % 50));
}

static void add_sums(void *sum, const void *right, void *unused) {
    (void)unused;
    *(double *)sum += *(const double *)right;
}

static int sum_terms(void *sum) {
    *(double *)sum = 0;
    tine_reduce(0, 300000, sum, sizeof(double), add_terms, add_sums, NULL);
    return 0;
}

TEST(sum_of_doubles_has_the_same_bits_on_any_number_of_workers) {
    double expected, sum, in_sequence = 0;
    tine_pool *one = new_pool((tine_pool_options){.workers = 1});
    tine_pool_run(one, sum_terms, &expected);
    tine_pool_free(one);
    add_terms(&in_sequence, 0, 300000, NULL);
    CHECK(in_sequence != expected); /* so the order does matter */
    for (int round = 0; round < ROUNDS(30); round++) {
        sum_terms(&sum);
        CHECK(sum == expected);
    }
}
