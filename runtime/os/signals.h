/* Keeps signals for later, whichever threads block them: a handler notes those that some thread
 * takes, and a signalfd gives those that none does. */
#ifndef TINE_OS_SIGNALS_H
#define TINE_OS_SIGNALS_H

#include "base/basics.h"

struct signal_trap {
    _Atomic(struct signal_trap *) next;
    uint64_t wanted;         /* bit N - 1 is signal N */
    _Atomic uint64_t caught; /* the same */
    atomic_uint last_taken;
    int fds[2]; /* after a take has found nothing, one is readable when another is worth trying */
};

/* Returns 0 or -errno. */
int tine__trap_set(struct signal_trap *trap, const int *numbers, size_t count);
void tine__trap_remove(struct signal_trap *trap);

/* Returns a signal that was caught, or 0. */
int tine__trap_take(struct signal_trap *trap);

#endif
