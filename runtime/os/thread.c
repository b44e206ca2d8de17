#include "os/thread.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/parker.h"
#include "os/stack_memory.h"

void tine__origin_read(struct origin *origin, bool of_main_thread) {
    struct cpu_mask *cpus = &origin->cpus;
    memset(cpus, 0, sizeof *cpus);
    if (sched_getaffinity(of_main_thread ? getpid() : 0, sizeof cpus->sets, cpus->sets) != 0) {
        long online = MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
        for (unsigned cpu = 0; cpu < online; cpu++) cpu_mask_add(cpus, cpu);
    }
    pthread_sigmask(SIG_SETMASK, NULL, &origin->blocked);
}

void tine__origin_restore(const struct origin *origin) {
    tine__thread_bind(pthread_self(), &origin->cpus);
    pthread_sigmask(SIG_SETMASK, &origin->blocked, NULL);
}

void tine__thread_block_signal(int number, bool blocks) {
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    pthread_sigmask(blocks ? SIG_BLOCK : SIG_UNBLOCK, &one, NULL);
}

void tine__thread_swap_signal_mask(const sigset_t *blocked, sigset_t *old) {
    pthread_sigmask(SIG_SETMASK, blocked, old);
}

static sigset_t signals_to_block(const struct origin *origin) {
    /* A fault whose signal is blocked kills the process without running the host's handler. */
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
    sigset_t blocked;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) sigdelset(&blocked, faults[i]);
    if (!sigismember(&origin->blocked, SIGPROF)) sigdelset(&blocked, SIGPROF);
    return blocked;
}

int tine__thread_start(pthread_t *thread, const char *name, size_t stack_size,
                       const struct origin *origin, void *(*main)(void *), void *arg) {
    sigset_t blocked = signals_to_block(origin);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    int error = pthread_attr_setstacksize(&attributes, MAX(stack_size, (size_t)PTHREAD_STACK_MIN));
    if (!error) error = pthread_attr_setguardsize(&attributes, STACK_GUARD_SIZE);
    if (!error) error = pthread_attr_setsigmask_np(&attributes, &blocked);
    if (!error) error = pthread_create(thread, &attributes, main, arg);
    if (!error) pthread_setname_np(*thread, name);
    pthread_attr_destroy(&attributes);
    return -error;
}

bool tine__thread_bind(pthread_t thread, const struct cpu_mask *cpus) {
    return pthread_setaffinity_np(thread, sizeof cpus->sets, cpus->sets) == 0;
}

void tine__thread_keep_time(void) { prctl(PR_SET_TIMERSLACK, 5 * TINE_US, 0L, 0L, 0L); }

/* Since Linux 6.12 a short time slice preempts a long one; earlier kernels ignore the request. */
void tine__thread_wake_promptly(void) {
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t slice_ns, deadline, period;
    } attributes = {0};
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0) return;
    attributes.slice_ns = 100000;
    if (attributes.policy == SCHED_OTHER) syscall(SYS_sched_setattr, 0, &attributes, 0);
}

int tine__thread_cpu(void) {
    int saved = errno, cpu = sched_getcpu();
    errno = saved;
    return cpu;
}

void tine__thread_yield(void) { sched_yield(); }

void tine__thread_nap(void) {
    /* Not nanosleep, which is a cancellation point. */
    tine__park(&(struct parker){0}, clock_now() + 50 * TINE_US);
}
