#include <math.h>

#include "support/coroutines.h"
#include "support/system.h"

enum shape {
    RANDOM,
    FEW_VALUES,
    SORTED,
    REVERSED,
    REVERSED_WITH_TIES,
    NEARLY_SORTED,
    ORGAN_PIPE,
    SKEWED,
    CLUSTERED,
    SHAPES
};

static uint64_t value_for(enum shape shape, size_t i, size_t count, uint64_t *seed) {
    uint64_t random = random_below(seed, UINT64_MAX);
    switch (shape) {
    case FEW_VALUES:
        return random % 5 * 0x9e3779b97f4a7c15;
    case SORTED:
        return i / 2;
    case REVERSED:
        return count - i;
    case REVERSED_WITH_TIES:
        return (count - i) / 3;
    case NEARLY_SORTED:
        return random % 100 ? i : random % (count + 1);
    case ORGAN_PIPE:
        return MIN(i, count - i);
    case SKEWED:
        return random >> random % 64;
    case CLUSTERED:
        return random % 50 << 56 | random >> 58;
    default:
        return random;
    }
}

/* An item's other bytes tell it from its equals. */
static char *make_items(enum shape shape, size_t count, size_t size, tine_key key, uint64_t *seed) {
    char *items = calloc(count * size + 1, 1);
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < size; j++) items[i * size + j] = (char)(i >> j % 3 * 8);
        uint64_t value = value_for(shape, i, count, seed);
        memcpy(items + i * size + key.offset, &value, key.size);
    }
    return items;
}

#define COMPARE_AS(type)                       \
    do {                                       \
        type x, y;                             \
        memcpy(&x, a + key->offset, sizeof x); \
        memcpy(&y, b + key->offset, sizeof y); \
        return (x > y) - (x < y);              \
    } while (0)

static int compare_integers(const char *a, const char *b, const tine_key *key) {
    switch (key->kind == TINE_SIGNED ? -(int)key->size : (int)key->size) {
    case 1:
        COMPARE_AS(uint8_t);
    case 2:
        COMPARE_AS(uint16_t);
    case 4:
        COMPARE_AS(uint32_t);
    case 8:
        COMPARE_AS(uint64_t);
    case -1:
        COMPARE_AS(int8_t);
    case -2:
        COMPARE_AS(int16_t);
    case -4:
        COMPARE_AS(int32_t);
    default:
        COMPARE_AS(int64_t);
    }
}

static int compare_by(const void *a, const void *b, void *raw) {
    const tine_key *key = raw;
    if (key->kind != TINE_FLOATING) return compare_integers(a, b, key);
    union {
        float narrow;
        double wide;
    } x, y;
    memcpy(&x, (const char *)a + key->offset, key->size);
    memcpy(&y, (const char *)b + key->offset, key->size);
    return key->size == 4 ? totalorderf(&y.narrow, &x.narrow) - totalorderf(&x.narrow, &y.narrow)
                          : totalorder(&y.wide, &x.wide) - totalorder(&x.wide, &y.wide);
}

static tine_key plain_key;

static int compare_plainly(const void *a, const void *b) { return compare_by(a, b, &plain_key); }

/* The textbook's, to compare with. */
static void sort_serially(char *items, char *spare, size_t count, size_t size, tine_key *key) {
    if (count < 2) return;
    char *left = items, *middle = items + count / 2 * size, *right = middle,
         *end = items + count * size;
    sort_serially(left, spare, count / 2, size, key);
    sort_serially(right, spare, count - count / 2, size, key);
    for (size_t i = 0; i < count; i++) {
        char **from =
            left == middle || (right < end && compare_by(left, right, key) > 0) ? &right : &left;
        memcpy(spare + i * size, *from, size);
        *from += size;
    }
    memcpy(items, spare, count * size);
}

enum form { PLAIN, WITH_CTX, STABLE, BY_KEY, FORMS };

static int sort_as(enum form form, char *items, size_t count, size_t size, tine_key key) {
    plain_key = key;
    if (form == PLAIN) tine_sort(items, count, size, compare_plainly);
    if (form == WITH_CTX) tine_sort_r(items, count, size, compare_by, &key);
    return form == STABLE   ? tine_sort_stable(items, count, size, compare_by, &key)
           : form == BY_KEY ? tine_sort_by_key(items, count, size, key)
                            : 0;
}

static void check_sorts(enum shape shape, size_t count, size_t size, tine_key key, uint64_t *seed) {
    char *original = make_items(shape, count, size, key, seed);
    char *wanted = calloc(2, count * size + 1), *items = wanted + count * size;
    sort_serially(memcpy(wanted, original, count * size), items, count, size, &key);
    for (enum form form = 0; form < FORMS; form++) {
        CHECK_EQUAL(sort_as(form, memcpy(items, original, count * size), count, size, key), 0);
        bool is_right = memcmp(items, wanted, count * size) == 0;
        if (!is_right)
            fprintf(stderr, "form %d, shape %d, %zu of size %zu\n", form, shape, count, size);
        CHECK(is_right);
    }
    free(original);
    free(wanted);
}

static void check_random_layout(int round, size_t count, uint64_t *seed) {
    const size_t sizes[] = {1, 2, 3, 4, 4, 7, 8, 8, 8, 12, 16, 16, 23, 40, 65, 128, 131};
    size_t size = sizes[random_below(seed, COUNT_OF(sizes))];
    tine_key key = {0, 8U >> (random_below(seed, 3) ? 0 : random_below(seed, 4)),
                    (tine_key_kind)random_below(seed, 3)};
    while (key.size > size) key.size /= 2;
    if (key.size < 4 && key.kind == TINE_FLOATING) key.kind = TINE_SIGNED;
    key.offset = random_below(seed, size - key.size + 1);
    check_sorts((enum shape)(round % SHAPES), count, size, key, seed);
}

TEST_ONCE(every_sort_of_a_small_array_agrees_with_a_stable_serial_one) {
    uint64_t seed = 1;
    for (int round = 0; round < ROUNDS(9000); round++)
        check_random_layout(round, round < 900 ? (size_t)round / 18 : random_below(&seed, 700),
                            &seed);
}

TEST(every_sort_of_a_large_array_agrees_with_a_stable_serial_one) {
    uint64_t seed = tine_workers();
    for (int round = 0; round < SHAPES + ROUNDS(9); round++)
        check_random_layout(round, random_below(&seed, round % 2 ? 20000 : 60000), &seed);
}

TEST_ONCE(sort_of_millions_by_key_is_in_order_and_keeps_every_item) {
    enum { COUNT = ROUNDS(5000000) };
    for (enum shape shape = 0; shape < SHAPES; shape++) {
        uint64_t *items = (uint64_t *)make_items(shape, COUNT, 8, TINE_KEY_ITSELF(uint64_t),
                                                 &(uint64_t){3}),
                 sum = 0, descents = 0;
        for (size_t i = 0; i < COUNT; i++) sum += random_below(&(uint64_t){items[i]}, UINT64_MAX);
        CHECK_EQUAL(tine_sort_by_key(items, COUNT, 8, TINE_KEY_ITSELF(uint64_t)), 0);
        for (size_t i = 0; i < COUNT; i++)
            sum -= random_below(&(uint64_t){items[i]}, UINT64_MAX),
                descents += i && items[i - 1] > items[i];
        CHECK(sum == 0 && descents == 0);
        free(items);
    }
}

TEST_ONCE(key_macros_describe_their_types_and_floats_have_a_total_order) {
    struct row {
        char tag;
        short small;
        unsigned count;
        float weight;
        double value;
    };
    const tine_key got[] = {TINE_KEY(struct row, small), TINE_KEY(struct row, count),
                            TINE_KEY(struct row, weight), TINE_KEY_ITSELF(unsigned char)};
    const tine_key wanted[] = {
        {2, 2, TINE_SIGNED}, {4, 4, TINE_UNSIGNED}, {8, 4, TINE_FLOATING}, {0, 1, TINE_UNSIGNED}};
    for (size_t i = 0; i < COUNT_OF(got); i++)
        CHECK(got[i].offset == wanted[i].offset && got[i].size == wanted[i].size &&
              got[i].kind == wanted[i].kind);
    double values[] = {NAN, 1.5, 0.0, -INFINITY, -0.0, INFINITY, -2};
    CHECK_EQUAL(tine_sort_by_key(values, COUNT_OF(values), sizeof *values, TINE_KEY_ITSELF(double)),
                0);
    CHECK(values[0] == -INFINITY && values[1] == -2 && signbit(values[2]) && !signbit(values[3]) &&
          values[4] == 1.5 && values[5] == INFINITY && isnan(values[6]));
}

TEST_ONCE(bad_sort_arguments_are_einval) {
    char items[32];
    const tine_key bad[] = {{0, 0, TINE_UNSIGNED},   {0, 3, TINE_SIGNED},
                            {0, 16, TINE_FLOATING},  {0, 2, TINE_FLOATING},
                            {9, 8, TINE_SIGNED},     {SIZE_MAX, 2, TINE_SIGNED},
                            {0, 4, (tine_key_kind)3}};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        CHECK_EQUAL(tine_sort_by_key(items, 2, 16, bad[i]), -EINVAL);
    CHECK_EQUAL(tine_sort_stable(items, SIZE_MAX / 2, 4, compare_by, NULL), -EINVAL);
    CHECK_EQUAL(tine_sort_stable(NULL, 2, 4, compare_by, NULL), -EINVAL);
    CHECK_EQUAL(tine_sort_stable(NULL, 0, 4, compare_by, NULL), 0);
}

static atomic_size_t comparisons;

static int lie(const void *a, const void *b, void *way) {
    uint64_t seed = atomic_fetch_add_explicit(&comparisons, 1, memory_order_relaxed);
    if ((intptr_t)way == 0) return (int)random_below(&seed, 3) - 1;
    if ((intptr_t)way == 1) return seed < 6 ? (int)seed % 2 : 1;
    return (int)((*(const uint32_t *)a - *(const uint32_t *)b) * 0x9e3779b9U); /* overflows */
}

static void check_lies(size_t count, size_t size, intptr_t way) {
    char *items = calloc(count, size), *is_seen = calloc(count, 1);
    for (uint32_t i = 0; i < count; i++)
        memcpy(items + i * size, &(uint32_t){i * 7919 % (uint32_t)count}, 4);
    comparisons = 0;
    tine_sort_r(items, count, size, lie, as_pointer(way));
    for (size_t i = 0; i < count; i++) is_seen[*(uint32_t *)(items + i * size)] = true;
    CHECK(!memchr(is_seen, false, count));
    CHECK((double)comparisons < 3 * (double)count * log2((double)count) + 10);
    free(items);
    free(is_seen);
}

static void check_all_lies(void) {
    const size_t counts[] = {2, 3, 5, 9, 33, 100, 1001, 12011}, sizes[] = {4, 12, 200};
    for (size_t i = 0; i < COUNT_OF(counts) * COUNT_OF(sizes); i++)
        for (intptr_t way = 0; way < 3; way++)
            check_lies(counts[i / COUNT_OF(sizes)], sizes[i % COUNT_OF(sizes)], way);
}

TEST(inconsistent_comparator_loses_no_item_and_takes_n_log_n) { check_all_lies(); }

TEST(sort_without_memory_finishes_or_leaves_the_array_unchanged) {
    enum { COUNT = 20000, SIZE = 12 };
    tine_key key = {1, 8, TINE_UNSIGNED};
    char *original = make_items(SKEWED, COUNT, SIZE, key, &(uint64_t){4}),
         *items = calloc(COUNT, SIZE);
    exercise(NULL);
    for (int trial = 0; trial < 3 * FORMS; trial++) {
        memcpy(items, original, (size_t)COUNT * SIZE);
        fake.failures = 0;
        fake.keep_failing = true;
        fake.fail_at = trial / FORMS + 1;
        int error = sort_as((enum form)(trial % FORMS), items, COUNT, SIZE, key);
        CHECK_EQUAL(error, trial == STABLE || trial == BY_KEY ? -ENOMEM : 0);
        if (trial == 0) check_all_lies();
        fake.keep_failing = false;
        fake.fail_at = 0;
        size_t descents = 0;
        for (size_t i = 1; i < COUNT; i++)
            descents += compare_by(items + (i - 1) * SIZE, items + i * SIZE, &key) > 0;
        CHECK(error ? memcmp(items, original, (size_t)COUNT * SIZE) == 0 : descents == 0);
    }
    free(original);
    free(items);
}

static int compare_after_sorting(const void *a, const void *b) {
    int inner[] = {3, *(const int *)a - *(const int *)b, -3};
    CHECK_EQUAL(tine_sort_by_key(inner, 3, sizeof *inner, TINE_KEY_ITSELF(int)), 0);
    if (*(const int *)a % 500 == 0) tine_sleep(TINE_US);
    return inner[1];
}

static void sort_with_busy_comparator(void) {
    int items[2000];
    for (int i = 0; i < 2000; i++) items[i] = i * 7919 % 2000;
    tine_sort(items, 2000, sizeof *items, compare_after_sorting);
    for (int i = 0; i < 2000; i++) CHECK_EQUAL(items[i], i);
}

TEST(comparator_may_sort_and_wait) { in_every_context(sort_with_busy_comparator); }
