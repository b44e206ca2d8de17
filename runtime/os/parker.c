#include "os/parker.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { PARKED = -1, EMPTY, NOTIFIED };

static void futex(atomic_int *word, int operation, int value, const struct timespec *timeout) {
    int saved = errno;
    syscall(SYS_futex, word, operation, value, timeout, NULL, 0);
    errno = saved;
}

void tine__park(struct parker *parker, int64_t timeout_ns) {
    if (atomic_fetch_sub(&parker->state, 1) == NOTIFIED) return;
    struct timespec timeout = {timeout_ns / 1000000000, timeout_ns % 1000000000};
    futex(&parker->state, FUTEX_WAIT_PRIVATE, PARKED, timeout_ns < 0 ? NULL : &timeout);
    /* An exchange, so that it acquires from any notification that it erases. */
    atomic_exchange(&parker->state, EMPTY);
}

void tine__unpark(struct parker *parker) {
    if (atomic_exchange(&parker->state, NOTIFIED) == PARKED)
        futex(&parker->state, FUTEX_WAKE_PRIVATE, 1, NULL);
}
