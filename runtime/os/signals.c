#include "os/signals.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "os/system.h"

#define SIGNALS 64
#define BIT(number) ((uint64_t)1 << ((number)-1))
#define FAULTS (BIT(SIGSEGV) | BIT(SIGBUS) | BIT(SIGFPE) | BIT(SIGILL) | BIT(SIGTRAP) | BIT(SIGSYS))

enum { NOTED, PENDING };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for changing the list and the actions */
static _Atomic(struct signal_trap *) traps;
static atomic_uint walkers; /* of the list; a trap that has left it waits for them */
static uint64_t handled;
static struct sigaction before[SIGNALS + 1];

static void note(int number) {
    walkers++;
    for (struct signal_trap *trap = traps; trap; trap = trap->next)
        if (trap->wanted & BIT(number)) {
            trap->caught |= BIT(number);
            SYSTEM(eventfd_write(trap->fds[NOTED], 1));
        }
    walkers--;
}

static void update_actions(void) {
    uint64_t wanted = 0;
    for (struct signal_trap *trap = traps; trap; trap = trap->next) wanted |= trap->wanted;
    for (int number = 1; number <= SIGNALS; number++) {
        struct sigaction action = {.sa_handler = note, .sa_flags = SA_RESTART};
        if (wanted & ~handled & BIT(number)) sigaction(number, &action, &before[number]);
        if (handled & ~wanted & BIT(number)) sigaction(number, &before[number], NULL);
    }
    handled = wanted;
}

/* Nobody in a child of fork() waits for the parent's traps, so they must not swallow its signals;
 * not even one that comes before it has run at all. */
static sigset_t mask_before_fork;

static void before_fork(void) {
    pthread_mutex_lock(&lock);
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &mask_before_fork);
}

static void after_fork(void) {
    sigset_t mask = mask_before_fork;
    pthread_mutex_unlock(&lock);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
}

static void after_fork_in_child(void) {
    traps = NULL;
    walkers = 0;
    update_actions();
    after_fork();
}

/* Before the pool's, which gives a worker's child the program's mask, and must have the last word.
 */
__attribute__((constructor(101))) static void prepare_for_fork(void) {
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
}

int tine__trap_set(struct signal_trap *trap, const int *numbers, size_t count) {
    sigset_t set;
    sigemptyset(&set);
    *trap = (struct signal_trap){.wanted = 0};
    for (size_t i = 0; i < count; i++) {
        /* sigaddset refuses what is out of range, or is the C library's own. */
        if (SYSTEM(sigaddset(&set, numbers[i])) < 0) return -EINVAL;
        trap->wanted |= BIT(numbers[i]);
    }
    if (trap->wanted & (FAULTS | BIT(SIGKILL) | BIT(SIGSTOP))) return -EINVAL;
    if ((trap->fds[NOTED] = (int)SYSTEM(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC))) < 0)
        return trap->fds[NOTED];
    if ((trap->fds[PENDING] = (int)SYSTEM(signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC))) < 0)
        return tine__close(trap->fds[NOTED]), trap->fds[PENDING];
    pthread_mutex_lock(&lock);
    trap->next = traps;
    traps = trap;
    update_actions();
    pthread_mutex_unlock(&lock);
    return 0;
}

void tine__trap_remove(struct signal_trap *trap) {
    pthread_mutex_lock(&lock);
    _Atomic(struct signal_trap *) *link = &traps;
    while (*link && *link != trap) link = &(*link)->next;
    if (*link) *link = trap->next;
    update_actions();
    pthread_mutex_unlock(&lock);
    while (walkers) sched_yield();
    tine__close(trap->fds[NOTED]);
    tine__close(trap->fds[PENDING]);
}

int tine__trap_take(struct signal_trap *trap) {
    struct signalfd_siginfo info;
    for (int i = 0; i < SIGNALS && SYSTEM(read(trap->fds[PENDING], &info, sizeof info)) > 0; i++)
        note((int)info.ssi_signo);
    SYSTEM(eventfd_read(trap->fds[NOTED], &(eventfd_t){0}));
    /* In rotation, so that a flood of one cannot hide another. */
    for (unsigned i = 0, last = trap->last_taken; i < SIGNALS; i++) {
        unsigned number = (last + i) % SIGNALS + 1;
        if (!(trap->caught & BIT(number))) continue;
        uint64_t caught = atomic_fetch_and(&trap->caught, ~BIT(number));
        if (!(caught & BIT(number))) continue;
        if (caught != BIT(number))
            SYSTEM(eventfd_write(trap->fds[NOTED], 1)); /* for other waiters */
        trap->last_taken = number;
        return (int)number;
    }
    return 0;
}
