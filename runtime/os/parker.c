#include "os/parker.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/checkers.h"

static void futex(atomic_int *word, int operation, int value, const struct timespec *deadline) {
    int saved = errno;
    syscall(SYS_futex, word, operation, value, deadline, NULL, FUTEX_BITSET_MATCH_ANY);
    errno = saved;
}

/* A waker that finds us polling goes on to ring, perhaps after events have woken us. We count that
 * ring as owed and the waker counts it off, so that the poller outlives it. */
static bool park_in(struct parker *parker, struct poller *poller, tine_time deadline) {
    if (poller->pending.count) return false;
    int state = PARKER_EMPTY;
    bool polls = atomic_compare_exchange_strong(&parker->state, &state, PARKER_POLLING);
    if (polls) tine__poller_collect(poller, &poller->pending, deadline);
    bool is_notified = atomic_exchange(&parker->state, PARKER_EMPTY) == PARKER_NOTIFIED;
    if (polls && is_notified) poller->rings_owed++;
    return is_notified;
}

bool tine__park(struct parker *parker, tine_time deadline) {
    /* ThreadSanitizer puts a signal's handler off until the next call that it sees, such as this. A
     * sleep without a deadline would go on through the signal. */
    if (has_sanitizer() && deadline == TINE_FOREVER) deadline = clock_now() + 86400 * TINE_SEC;
    struct poller *poller = poller_in_use(parker);
    if (poller) return park_in(parker, poller, deadline);
    if (atomic_fetch_sub(&parker->state, 1) == PARKER_NOTIFIED) return true;
    struct timespec until = {deadline / TINE_SEC, deadline % TINE_SEC};
    futex(&parker->state, FUTEX_WAIT_BITSET_PRIVATE, PARKER_PARKED,
          deadline == TINE_FOREVER ? NULL : &until);
    return atomic_exchange(&parker->state, PARKER_EMPTY) == PARKER_NOTIFIED;
}

void tine__unpark(struct parker *parker) {
    int state = atomic_exchange(&parker->state, PARKER_NOTIFIED);
    if (state == PARKER_PARKED) futex(&parker->state, FUTEX_WAKE_PRIVATE, 1, NULL);
    if (state != PARKER_POLLING) return;
    struct poller *poller = load_relaxed(&parker->poller);
    tine__poller_ring(poller);
    poller->rings_owed--;
}

void tine__parker_destroy(struct parker *parker) {
    struct poller *poller = parker->poller;
    if (!poller) return;
    while (poller->rings_owed) sched_yield();
    parker->poller = NULL;
    tine__poller_free(poller);
}
