/* ctest runs each test in a process of its own. CMake finds them by reading the sources, so TEST
 * and TEST_ONCE must begin a line. */
#ifndef TESTS_TEST_H
#define TESTS_TEST_H

#include <CUnit/CUnit.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tine.h>
#include <unistd.h>

#ifdef __cplusplus
extern "C" {
#else
#include <stdatomic.h>
#endif

/* Runs with 1, 2, 8 and 64 workers. */
#define TEST(name)                                                                                 \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void register_##name(void) { register_test(#name, name); } \
    static void name(void)

/* For a test to which the default pool's size means nothing. */
#define TEST_ONCE TEST

/* From any thread. The first failure ends the test. */
#define CHECK(condition) check(condition, #condition, __FILE__, __LINE__)
#define CHECK_EQUAL(got, wanted) \
    check_equal((long long)(got), (long long)(wanted), #got " == " #wanted, __FILE__, __LINE__)

/* NOLINTNEXTLINE(bugprone-sizeof-expression): an array's elements may be pointers. */
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* A test waits for events; ctest's time limit turns one that never comes into a failure. */
#define WAIT_UNTIL(condition) \
    while (!(condition)) usleep(50)

/* Sanitizers and emulators make everything slower, so long stress loops are shorter under them. */
#if defined(TESTS_SANITIZED) || defined(TESTS_EMULATED)
#define ROUNDS(count) ((count) / 10)
#else
#define ROUNDS(count) (count)
#endif

void register_test(const char *name, void (*run)(void));
void check_passed(const char *text, const char *file, unsigned line);
void check_failed(const char *text, const char *file, unsigned line) __attribute__((noreturn));
void check_equal(long long got, long long wanted, const char *text, const char *file,
                 unsigned line);

static inline void check(bool passed, const char *text, const char *file, unsigned line) {
    if (!passed) check_failed(text, file, line);
    check_passed(text, file, line);
}

/* A seeded generator: the same numbers on every run. */
uint64_t random_below(uint64_t *state, uint64_t bound);

/* Computes for about that long, to vary a schedule. */
void busy_for_ns(uint64_t nanoseconds);

/* A stack size of 0 means the default. */
pthread_t start_thread(void *(*fn)(void *), void *arg, size_t stack_size);

struct child {
    int status; /* as from waitpid */
    char errors[1024];
};

/* Runs fn in a forked process, which then exits with 0, and collects its standard error. */
struct child run_in_child(void (*fn)(void));

/* Checks that fn aborts, with one line on standard error that contains `message`. */
void check_aborts(void (*fn)(void), const char *message);

#ifdef __cplusplus
}
#endif
#endif
