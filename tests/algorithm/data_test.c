#include <math.h>

#include "support/coroutines.h"
#include "support/system.h"

/* x -> a x + b. Composing these is associative, and not commutative. */
struct map {
    uint32_t a, b;
};

TINE_OPERATOR(struct map, compose);

static struct map compose(struct map first, struct map then) {
    return (struct map){first.a * then.a, first.b * then.a + then.b};
}

static size_t random_count(uint64_t *seed, int round, size_t most) {
    return round < 10 ? (size_t)round : random_below(seed, (most >> round % 8) + 1);
}

TEST(scans_agree_with_the_serial_loop) {
    enum { MOST = 300000 };
    static struct map in[MOST], out[MOST], in_place[MOST];
    uint64_t seed = 1;
    for (int round = 0; round < 10 + ROUNDS(60); round++) {
        size_t count = random_count(&seed, round, MOST);
        for (size_t i = 0; i < count; i++)
            in_place[i] = in[i] =
                (struct map){(uint32_t)random_below(&seed, 1000) | 1, (uint32_t)i};
        struct map totals[] = {
            TINE_SCAN_INCLUSIVE(out, in, count, compose, (struct map){1, 0}),
            TINE_SCAN_EXCLUSIVE(in_place, in_place, count, compose, (struct map){1, 0})};
        struct map total = {1, 0};
        size_t wrong = 0;
        for (size_t i = 0; i < count; i++) {
            wrong += memcmp(&in_place[i], &total, sizeof total) != 0;
            total = compose(total, in[i]);
            wrong += memcmp(&out[i], &total, sizeof total) != 0;
        }
        CHECK(!wrong && !memcmp(&totals[0], &total, sizeof total) &&
              !memcmp(&totals[1], &total, sizeof total));
    }
}

TINE_OPERATOR(double, add);

static double add(double left, double right) { return left + right; }

enum { TERMS = 500000 };

static int scan_terms(void *raw) {
    double *terms = raw;
    for (int i = 0; i < TERMS; i++) terms[i] = sin(i) * exp(i % 30);
    terms[TERMS] = TINE_SCAN_INCLUSIVE(terms, terms, TERMS, add, 0);
    return 0;
}

TEST_ONCE(scan_has_the_same_bits_for_any_number_of_workers) {
    static union {
        double terms[TERMS + 1];
        char bytes[sizeof(double[TERMS + 1])];
    } results[2];
    const unsigned counts[] = {1, 2, 8, 64};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        tine_pool *pool = new_pool((tine_pool_options){.workers = counts[i]});
        tine_pool_run(pool, scan_terms, results[i > 0].terms);
        tine_pool_free(pool);
        CHECK(!i || memcmp(results[0].bytes, results[1].bytes, sizeof results->bytes) == 0);
    }
}

/* Counts how often each residue has come; its size is that of the accumulator. */
struct tally {
    size_t size;
    unsigned char *before;
};

static void fold_tally(void *acc, size_t lo, size_t hi, void *tally) {
    for (; lo < hi; lo++) ((unsigned char *)acc)[lo % ((struct tally *)tally)->size]++;
}

static void combine_tally(void *acc, const void *right, void *tally) {
    for (size_t i = 0; i < ((struct tally *)tally)->size; i++)
        ((unsigned char *)acc)[i] += ((const unsigned char *)right)[i];
}

static void emit_tally(void *acc, size_t lo, size_t hi, void *raw) {
    struct tally *tally = raw;
    for (; lo < hi; lo++) tally->before[lo] = ((unsigned char *)acc)[lo % tally->size]++;
}

static int scan_tally(size_t size, size_t grain) {
    enum { BEGIN = 5, END = 5000 };
    static unsigned char before[END], acc[3000];
    memset(acc, 0, size);
    memset(before, 0xff, sizeof before);
    int error = tine_scan(BEGIN, END, acc, size, fold_tally, combine_tally, emit_tally,
                          &(struct tally){size, before}, &(tine_loop_options){.grain = grain});
    size_t wrong = 0;
    for (size_t i = BEGIN; i < END; i++)
        wrong += before[i] != (unsigned char)(error ? 0xff : (i - BEGIN) / size);
    CHECK_EQUAL(wrong, 0);
    return error;
}

TEST(scan_takes_any_accumulator_and_grain) {
    const size_t sizes[] = {1, 3, 7, 333, 2999}, grains[] = {0, 1, 100, 4994};
    for (size_t i = 0; i < COUNT_OF(sizes) * COUNT_OF(grains); i++)
        CHECK_EQUAL(scan_tally(sizes[i / COUNT_OF(grains)], grains[i % COUNT_OF(grains)]), 0);
    CHECK_EQUAL(tine_scan(0, 1, NULL, 1, fold_tally, combine_tally, emit_tally, NULL, NULL),
                -EINVAL);
}

struct sieve {
    unsigned char below;
    atomic_size_t questions;
};

static bool is_low(const void *item, void *raw) {
    struct sieve *sieve = raw;
    atomic_fetch_add_explicit(&sieve->questions, 1, memory_order_relaxed);
    return *(const unsigned char *)item < sieve->below;
}

static void check_filter(uint64_t *seed, size_t count, size_t size, bool is_in_place) {
    enum { MOST_BYTES = 3000000 };
    static unsigned char in[MOST_BYTES], wanted[MOST_BYTES], out[MOST_BYTES + 1];
    struct sieve sieve = {(unsigned char)(random_below(seed, 5) * 50), 0};
    size_t kept = 0;
    for (size_t i = 0; i < count * size; i++)
        in[i] = (unsigned char)(i % size ? i / size + i : random_below(seed, 200));
    for (size_t i = 0; i < count; i++)
        if (in[i * size] < sieve.below) memcpy(wanted + kept++ * size, in + i * size, size);
    out[kept * size] = 77;
    CHECK_EQUAL(tine_filter(is_in_place ? in : out, in, count, size, is_low, &sieve), kept);
    CHECK(memcmp(is_in_place ? in : out, wanted, kept * size) == 0 && out[kept * size] == 77);
    CHECK_EQUAL(sieve.questions, count);
}

TEST(filter_agrees_with_the_serial_loop) {
    const size_t sizes[] = {1, 3, 4, 8, 13, 16, 31, 50, 201};
    uint64_t seed = 2;
    for (int round = 0; round < 20 + ROUNDS(100); round++) {
        size_t size = sizes[random_below(&seed, COUNT_OF(sizes))];
        check_filter(&seed, random_count(&seed, round, MIN(3000000 / size, 400000)), size,
                     round % 3 == 0);
    }
}

static bool meet_and_keep(const void *item, void *meeting) { return meet(meeting), item != NULL; }

TEST(few_heavy_questions_are_all_asked_at_once) {
    char items[64];
    CHECK_EQUAL(tine_filter(items, items, tine_workers(), 1, meet_and_keep,
                            &(struct meeting){.expected = tine_workers()}),
                tine_workers());
}

TEST(scan_and_filter_get_by_without_memory) {
    exercise(NULL);
    fake.keep_failing = true;
    fake.failures = 1;
    check_filter(&(uint64_t){5}, 100000, 8, false);
    CHECK_EQUAL(scan_tally(333, 0), 0);
    CHECK_EQUAL(scan_tally(2999, 0), -ENOMEM);
    fake.keep_failing = false;
}
