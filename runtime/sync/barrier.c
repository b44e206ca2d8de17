#include <tine/locks.h>

#include "sched/wait.h"

struct barrier {
    struct source source; /* its lock is for the rest */
    struct list waiters;
    unsigned parties, arrived;
    uint64_t round;
};

_Static_assert(sizeof(struct barrier) <= sizeof(tine_barrier), "the public type holds it");

static int wait_for_others(struct fiber *self, struct barrier *barrier, tine_time deadline) {
    uint64_t round = barrier->round;
    int error = tine__wait_or_relock(&barrier->source, &barrier->waiters,
                                     &(struct waiter){.fiber = self}, deadline, 0);
    if (!error) return 0;
    /* If the others went on before we could withdraw, they counted us, so we go on too. */
    if (barrier->round == round)
        barrier->arrived--;
    else
        error = 0;
    spin_unlock(&barrier->source.lock);
    return error;
}

int tine_barrier_wait(tine_barrier *public, unsigned parties, tine_time deadline) {
    struct barrier *barrier = (struct barrier *)public;
    if (!barrier || !parties) return -EINVAL;
    struct fiber *self = current_fiber();
    if (wait_begin(self)) return -ECANCELED;
    spin_lock(&barrier->source.lock);
    if (barrier->arrived && barrier->parties != parties) {
        spin_unlock(&barrier->source.lock);
        return -EINVAL;
    }
    barrier->parties = parties;
    if (++barrier->arrived < parties) return wait_for_others(self, barrier, deadline);
    struct queue claimed = {0};
    barrier->arrived = 0;
    barrier->round++;
    claim_all(&barrier->source, &barrier->waiters, 0, &claimed);
    spin_unlock(&barrier->source.lock);
    resume_all(self, &claimed);
    return 1;
}
