#include "os/parker.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

static void futex(atomic_int *word, int operation, int value, const struct timespec *deadline) {
    int saved = errno;
    syscall(SYS_futex, word, operation, value, deadline, NULL, FUTEX_BITSET_MATCH_ANY);
    errno = saved;
}

bool tine__park(struct parker *parker, tine_time deadline) {
    if (atomic_fetch_sub(&parker->state, 1) == PARKER_NOTIFIED) return true;
    struct timespec until = {deadline / TINE_SEC, deadline % TINE_SEC};
    futex(&parker->state, FUTEX_WAIT_BITSET_PRIVATE, PARKER_PARKED,
          deadline == TINE_FOREVER ? NULL : &until);
    return atomic_exchange(&parker->state, PARKER_EMPTY) == PARKER_NOTIFIED;
}

void tine__unpark(struct parker *parker) {
    if (atomic_exchange(&parker->state, PARKER_NOTIFIED) == PARKER_PARKED)
        futex(&parker->state, FUTEX_WAKE_PRIVATE, 1, NULL);
}
