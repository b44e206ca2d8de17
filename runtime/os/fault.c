#include "os/fault.h"

#include <pthread.h>
#include <signal.h>

/* The host's handlers run on it too. */
#define SIGNAL_STACK_SIZE (256 * KIB)

static void (*_Atomic explain_fault)(const char *address);
static struct sigaction hosts;

static void handle(int number, siginfo_t *info, void *context) {
    bool is_fault = info->si_code > 0; /* and not sent by a program */
    if (is_fault) explain_fault(info->si_addr);
    if (hosts.sa_handler == SIG_IGN && !is_fault) return;
    if (hosts.sa_handler == SIG_DFL || hosts.sa_handler == SIG_IGN) {
        signal(number, SIG_DFL);
        if (!is_fault) raise(number); /* a fault comes again by itself */
    } else if (hosts.sa_flags & SA_SIGINFO) {
        hosts.sa_sigaction(number, info, context);
    } else {
        hosts.sa_handler(number);
    }
}

/* With the host's own mask and flags, so that its handler behaves as before. */
static void install(void) {
    sigaction(SIGSEGV, NULL, &hosts);
    struct sigaction ours = hosts;
    ours.sa_sigaction = handle;
    ours.sa_flags |= SA_SIGINFO | SA_ONSTACK;
    sigaction(SIGSEGV, &ours, NULL);
}

void tine__watch_faults(void (*explain)(const char *address)) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!explain_fault) explain_fault = explain;
    pthread_once(&once, install);
}

struct stack tine__signal_stack_install(void) {
    stack_t present;
    sigaltstack(NULL, &present);
    if (!(present.ss_flags & SS_DISABLE)) return (struct stack){0};
    struct stack stack = tine__stack_take(SIGNAL_STACK_SIZE);
    if (stack.base) sigaltstack(&(stack_t){.ss_sp = stack.base, .ss_size = stack.size}, NULL);
    return stack;
}

void tine__signal_stack_remove(struct stack stack) {
    if (!stack.base) return;
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    tine__stack_give_back(stack);
}
