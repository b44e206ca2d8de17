/* Runs the bug that its argument names, in coroutines, after a wait. */
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "require.h"

/* Valgrind drops a load whose value goes nowhere. */
static volatile int sink;

/* NOLINTBEGIN(clang-analyzer-*) */
static int use_after_free(void *unused) {
    (void)unused;
    volatile int *volatile memory = calloc(1, sizeof *memory);
    free((void *)memory);
    MUST(tine_yield());
    sink = *memory;
    return 0;
}

__attribute__((noinline)) static void point_to_a_local(volatile int *volatile *pointer) {
    volatile int local = 0;
    *pointer = &local;
}

static int use_after_return(void *unused) {
    (void)unused;
    volatile int *volatile pointer;
    MUST(tine_yield());
    point_to_a_local(&pointer);
    sink = *pointer;
    return 0;
}

static int overrun_a_local(void *unused) {
    (void)unused;
    volatile unsigned char local[8] = {0}, *volatile pointer = local;
    MUST(tine_sleep(TINE_MS));
    sink = pointer[sizeof local];
    return 0;
}

static int read_uninitialised(void *unused) {
    (void)unused;
    volatile int local, *volatile pointer = &local;
    MUST(tine_sleep(TINE_MS));
    if (*pointer == 42) puts("42");
    return 0;
}

static int leak(void *unused) {
    (void)unused;
    MUST(tine_yield());
    /* Many, since a dead frame or a register may still point to the last. */
    for (int i = 0; i < 100; i++) *(volatile char *)malloc(1) = 0;
    return 0;
}
/* NOLINTEND(clang-analyzer-*) */

/* Coroutines that share a thread are ordered, so this needs one on each of two threads. */
static int race(void *unused) {
    (void)unused;
    static atomic_int arrivals, writes;
    static volatile long contested;
    MUST(tine_yield());
    bool is_first = atomic_fetch_add_explicit(&arrivals, 1, memory_order_relaxed) == 0;
    /* The first holds its worker until a second has run. Relaxed accesses order nothing. */
    while (!is_first && !atomic_load_explicit(&writes, memory_order_relaxed)) usleep(100);
    contested++;
    atomic_fetch_add_explicit(&writes, 1, memory_order_relaxed);
    while (atomic_load_explicit(&writes, memory_order_relaxed) < 2) usleep(100);
    return 0;
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        int (*fn)(void *);
    } bugs[] = {{"use_after_free", use_after_free},
                {"use_after_return", use_after_return},
                {"overrun_a_local", overrun_a_local},
                {"read_uninitialised", read_uninitialised},
                {"leak", leak},
                {"race", race}};
    TINE_SCOPE(scope, .migrate = true);
    for (size_t i = 0; argc == 2 && i < sizeof bugs / sizeof *bugs; i++)
        for (int copy = 0; copy < 2 && strcmp(argv[1], bugs[i].name) == 0; copy++)
            MUST(tine_spawn(scope, bugs[i].fn, NULL));
}
