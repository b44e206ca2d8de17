/* Threads, and the affinity and signal masks that they inherit. */
#ifndef TINE_OS_THREAD_H
#define TINE_OS_THREAD_H

#include <pthread.h>
#include <sched.h>
#include <signal.h>

#include "base/basics.h"

#define MAX_CPUS 8192 /* the most that Linux can be configured for */

struct cpu_mask {
    cpu_set_t sets[MAX_CPUS / CPU_SETSIZE];
};

static inline void cpu_mask_add(struct cpu_mask *mask, unsigned cpu) {
    CPU_SET_S(cpu, sizeof mask->sets, mask->sets);
}

static inline bool cpu_mask_has(const struct cpu_mask *mask, unsigned cpu) {
    return CPU_ISSET_S(cpu, sizeof mask->sets, mask->sets);
}

static inline unsigned cpu_mask_count(const struct cpu_mask *mask) {
    return (unsigned)CPU_COUNT_S(sizeof mask->sets, mask->sets);
}

/* The masks as the program set them, before a worker's pin and blocked signals replace them. */
struct origin {
    struct cpu_mask cpus; /* never empty */
    sigset_t blocked;
};

/* Reads the caller's signal mask, and the affinity of the main thread or else of the caller. */
void tine__origin_read(struct origin *origin, bool of_main_thread);

/* Gives the calling thread those masks. */
void tine__origin_restore(const struct origin *origin);

void tine__thread_block_signal(int number, bool blocks);

/* `old` may be NULL. */
void tine__thread_swap_signal_mask(const sigset_t *blocked, sigset_t *old);

/* Starts a thread that takes only SIGPROF and the signals that its own faults raise.
 * Returns 0 or -errno. */
int tine__thread_start(pthread_t *thread, const char *name, size_t stack_size,
                       const struct origin *origin, void *(*main)(void *), void *arg);

/* Returns whether the kernel agreed. */
bool tine__thread_bind(pthread_t thread, const struct cpu_mask *cpus);

/* Keeps the calling thread's timed sleeps from running 50 us over, as they do by default. */
void tine__thread_keep_time(void);

/* Asks the kernel to run the calling thread soon after it wakes, even on a busy CPU. */
void tine__thread_wake_promptly(void);

/* The CPU that the caller is on, or -1. */
int tine__thread_cpu(void);

/* Offers the caller's CPU to any other thread that is ready to run on it. */
void tine__thread_yield(void);

/* Sleeps for a few dozen microseconds. */
void tine__thread_nap(void);

#endif
