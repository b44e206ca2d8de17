/* What the fork macros accept. Compiled as C and as C++, at several levels of optimisation. */
#include "support/test.h"

struct pair {
    int first;
    const double second;
};

struct wide {
    __attribute__((aligned(128))) char bytes[1000];
};

static int counter;

TINE_TASK(void, bump);
static void bump(void) { __atomic_add_fetch(&counter, 1, __ATOMIC_RELAXED); }

TINE_TASK(int, seven, void);
static int seven(void) { return 7; }

TINE_TASK(void *, same_pointer, void *);
static void *same_pointer(void *pointer) { return pointer; }

TINE_TASK(double, eight, char, short, int, long, float, double, const char *, bool);
static double eight(char a, short b, int c, long d, float e, double f, const char *g, bool h) {
    return (double)(a + b + c + d + *g + h) + e + f;
}

TINE_TASK(struct pair, swapped, struct pair);
static struct pair swapped(struct pair pair) {
    struct pair result = {(int)pair.second, (double)pair.first};
    return result;
}

TINE_TASK(struct wide, copied, const struct wide);
static struct wide copied(const struct wide value) { return value; }

TINE_TASK(int, apply, int (*)(void), const int[2]);
static int apply(int (*fn)(void), const int numbers[2]) { return fn() + numbers[1]; }

TINE_TASK(void, store, int *, int);
static void store(int *place, int value) { *place = value; }

static void check_signatures(void) {
    static struct wide wide;
    wide.bytes[999] = 9;
    const struct pair pair = {1, 2};
    const int numbers[2] = {0, 3};
    TINE_FORK(a, bump);
    TINE_FORK(b, seven);
    TINE_FORK(c, same_pointer, &counter);
    TINE_FORK(d, eight, 1, 2, 3, 4, 0.5F, 0.25, "\5", true);
    TINE_FORK(e, swapped, pair);
    TINE_FORK(f, copied, wide);
    TINE_FORK(g, apply, seven, numbers);
    wide.bytes[999] = 0;
    TINE_JOIN(a);
    CHECK_EQUAL(counter, 1);
    CHECK_EQUAL(TINE_JOIN(g), 10);
    CHECK_EQUAL(TINE_JOIN(b), 7);
    CHECK(TINE_JOIN(c) == &counter);
    CHECK_EQUAL(TINE_JOIN(f).bytes[999], 9);
    CHECK(TINE_JOIN(d) == 16.75);
    CHECK_EQUAL(TINE_JOIN(e).first, 2);
}

static void check_arguments_are_evaluated_once(void) {
    int evaluations = 0, stored[2] = {0}, results[2] = {0}, *into = results;
    TINE_FORK(one, store, &stored[0], ++evaluations);
    TINE_GROUP(group);
    TINE_FORK_IN(group, store, &stored[1], ++evaluations);
    TINE_FORK_IN(group, seven);
    TINE_FORK_INTO(group, into++, seven);
    CHECK_EQUAL(evaluations, 2);
    TINE_JOIN_ALL(group);
    TINE_JOIN(one);
    CHECK(stored[0] == 1 && stored[1] == 2 && results[0] == 7 && into == &results[1]);
}

static void fork_and_leave(int *results, int way) {
    for (int round = 0; round < 2; round++) {
        TINE_FORK(one, store, &results[0], way);
        TINE_GROUP(group);
        TINE_FORK_IN(group, store, &results[1], way);
        if (way == 1) return;
        if (way == 2) break;
        if (way == 3) goto out;
    }
out:
    CHECK(results[0] == way && results[1] == way);
}

TINE_LOOP(scale, float *, const float *, float);
static void scale(size_t i, float *out, const float *in, float factor) { out[i] = factor * in[i]; }

static char marks[50];

TINE_LOOP(mark);
static void mark(size_t i) { marks[i]++; }

TINE_OPERATOR(float, larger);
static float larger(float a, float b) { return a > b ? a : b; }

static void check_algorithms(void) {
    enum { COUNT = 10007 };
    static float in[COUNT], out[COUNT];
    for (int i = 0; i < COUNT; i++) in[i] = (float)(i * 7 % COUNT);
    float factor = -1;
    TINE_FOR(1, COUNT, scale, out, in, factor--);
    CHECK_EQUAL(tine_sort_by_key(out, COUNT, sizeof *out, TINE_KEY_ITSELF(float)), 0);
    CHECK_EQUAL(TINE_SCAN_EXCLUSIVE(in, out, COUNT, larger, -COUNT), 0);
    for (int i = 0; i < COUNT; i++) CHECK(out[i] == (float)(i + 1 - COUNT) && in[i] == out[i] - 1);
    CHECK_EQUAL(TINE_REDUCE(in, COUNT, larger, -COUNT), -1);
    CHECK_EQUAL(TINE_FOR_WITH(NULL, 3, 40, mark), 0);
    CHECK(factor == -2 && !marks[2] && strspn(marks + 3, "\1") == 37);
}

static void check_macros(void) {
    check_algorithms();
    check_signatures();
    check_arguments_are_evaluated_once();
    for (int way = 1; way <= 4; way++) {
        int results[2] = {0};
        fork_and_leave(results, way);
        CHECK(results[0] == way && results[1] == way);
    }
}
