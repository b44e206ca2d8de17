/* The mutex, and what is built on it: conditions and once.
 *
 * An unlock wakes one waiter, which then competes with newcomers; handing over at every unlock
 * would cost a switch for each. A waiter that has been losing for a while asks to be handed the
 * mutex. */
#include <tine/locks.h>

#include "sched/wait.h"
#include "sync/fairness.h"

/* Steps of tine__back_off. Long pauses leave the holder its cache line for many turns. */
#define FIRST_SPIN 3
#define LAST_SPIN 5

enum {
    LOCKED = 1,
    HAS_WAITERS = 2, /* may be set in vain; changes only under the source's lock */
    HAS_WOKEN = 4,   /* a waiter is on its way to try again, so no other need be woken */
};

struct mutex {
    struct source source;
    struct list waiters; /* `count` says whether one wants it handed over */
    atomic_uint state;
    atomic_bool is_contended; /* a hint; reading `state` just after changing it is slow */
};

struct cond {
    struct source source;
    struct list waiters;
};

struct once {
    tine_mutex mutex;
    atomic_bool is_done;
};

_Static_assert(sizeof(struct mutex) <= sizeof(tine_mutex) &&
                   sizeof(struct cond) <= sizeof(tine_cond) &&
                   sizeof(struct once) <= sizeof(tine_once),
               "the public types hold these");

static bool try_lock(struct mutex *mutex) {
    return !(atomic_fetch_or(&mutex->state, LOCKED) & LOCKED);
}

/* With the source's lock. Returns whether it got the mutex; if not, the holder will look for us. */
static bool lock_or_ask(struct mutex *mutex, unsigned to_clear) {
    unsigned state = load_relaxed(&mutex->state);
    while (!atomic_compare_exchange_weak(
        &mutex->state, &state, (state & ~to_clear) | (state & LOCKED ? HAS_WAITERS : LOCKED)))
        continue;
    return !(state & LOCKED);
}

OUT_OF_LINE static int lock_contended(struct fiber *self, struct mutex *mutex, tine_time deadline,
                                      unsigned flags) {
    /* The holder can be running only if there is another thread for it to run on. */
    bool may_spin = deadline > TINE_NO_WAIT &&
                    (!self->home || self->home->scheduler->info.workers > 1) &&
                    !(load_relaxed(&mutex->state) & HAS_WAITERS);
    for (unsigned steps = FIRST_SPIN; may_spin && steps <= LAST_SPIN;) {
        tine__back_off(&steps);
        if (!(load_relaxed(&mutex->state) & LOCKED) && try_lock(mutex)) return 0;
    }
    struct waiter waiter = {.fiber = self};
    for (uint64_t began = cpu_ticks();; flags |= AT_FRONT) {
        spin_lock(&mutex->source.lock);
        if (lock_or_ask(mutex, flags & AT_FRONT ? HAS_WOKEN : 0)) {
            spin_unlock(&mutex->source.lock);
            return 0;
        }
        int result = wait_at(&mutex->source, &mutex->waiters, &waiter, deadline, flags);
        /* It may be free, if the waiter that was woken for it has not had its turn. */
        if (result == -ETIMEDOUT && try_lock(mutex)) return 0;
        if (result != TRY_AGAIN) return MIN(result, 0);
        waiter.count = is_starving(began);
    }
}

static ALWAYS_INLINE int lock(struct fiber *self, tine_mutex *mutex, tine_time deadline,
                              unsigned flags) {
    int error = likely(try_lock((struct mutex *)mutex))
                    ? 0
                    : lock_contended(self, (struct mutex *)mutex, deadline, flags);
    if (likely(!error)) note_acquire(&((struct mutex *)mutex)->state);
    return error;
}

OUT_OF_LINE static int lock_in_full(tine_mutex *mutex, tine_time deadline) {
    if (unlikely(!mutex)) return -EINVAL;
    struct fiber *self = current_fiber();
    return wait_begin(self) ? -ECANCELED : lock(self, mutex, deadline, 0);
}

int tine_mutex_lock(tine_mutex *mutex, tine_time deadline) {
    if (likely(unhindered_fiber() && mutex && try_lock((struct mutex *)mutex))) return 0;
    return lock_in_full(mutex, deadline);
}

/* While we hold both the mutex and the source's lock, nobody else changes the state. The claimed
 * waiter is still in its call, so the mutex outlives our unlock. */
static bool pass_to_waiter(struct mutex *mutex) {
    spin_lock(&mutex->source.lock);
    struct waiter *waiter = claim_next(&mutex->source, &mutex->waiters);
    if (waiter) waiter->result = waiter->count ? HANDED_OVER : TRY_AGAIN;
    store_release(&mutex->state, (mutex->waiters.first ? HAS_WAITERS : 0) |
                                     (waiter && !waiter->count ? HAS_WOKEN : LOCKED));
    spin_unlock(&mutex->source.lock);
    if (waiter) resume(current_fiber(), waiter->fiber);
    return waiter != NULL;
}

static bool try_unlock(struct mutex *mutex, unsigned state) {
    return state & LOCKED && state != (LOCKED | HAS_WAITERS) &&
           atomic_compare_exchange_strong(&mutex->state, &state, state - LOCKED);
}

OUT_OF_LINE static void unlock_in_full(struct mutex *mutex) {
    if (!mutex || !(load_relaxed(&mutex->state) & LOCKED))
        tine__die("tine_mutex_unlock", "the mutex is NULL or not locked");
    note_release(&mutex->state);
    bool is_contended = load_relaxed(&mutex->state) != LOCKED;
    if (load_relaxed(&mutex->is_contended) != is_contended)
        store_relaxed(&mutex->is_contended, is_contended);
    while (!try_unlock(mutex, load_relaxed(&mutex->state)))
        if (load_relaxed(&mutex->state) == (LOCKED | HAS_WAITERS) && pass_to_waiter(mutex)) return;
}

void tine_mutex_unlock(tine_mutex *public) {
    struct mutex *mutex = (struct mutex *)public;
    if (unlikely(!mutex || takes_notes() || load_relaxed(&mutex->is_contended) ||
                 !try_unlock(mutex, LOCKED)))
        unlock_in_full(mutex);
}

int tine_cond_wait(tine_cond *public, tine_mutex *mutex, tine_time deadline) {
    struct cond *cond = (struct cond *)public;
    if (!cond || !mutex) return -EINVAL;
    struct fiber *self = current_fiber();
    if (wait_begin(self)) return -ECANCELED;
    if (!(load_relaxed(&((struct mutex *)mutex)->state) & LOCKED)) return -EINVAL;
    /* Whoever takes the mutex next cannot signal until we are listed. */
    spin_lock(&cond->source.lock);
    tine_mutex_unlock(mutex);
    int error =
        wait_at(&cond->source, &cond->waiters, &(struct waiter){.fiber = self}, deadline, 0);
    lock(self, mutex, TINE_FOREVER, FIRMLY);
    return error;
}

static void wake_waiters(tine_cond *public, size_t most, const char *call) {
    struct cond *cond = (struct cond *)public;
    if (!cond) tine__die(call, "the condition is NULL");
    struct queue claimed = {0};
    spin_lock(&cond->source.lock);
    for (struct waiter *waiter; most-- && (waiter = claim_next(&cond->source, &cond->waiters));)
        queue_add(&claimed, waiter->fiber);
    spin_unlock(&cond->source.lock);
    resume_all(current_fiber(), &claimed);
}

void tine_cond_signal(tine_cond *cond) { wake_waiters(cond, 1, "tine_cond_signal"); }
void tine_cond_broadcast(tine_cond *cond) { wake_waiters(cond, SIZE_MAX, "tine_cond_broadcast"); }

int tine_once_run(tine_once *public, int (*fn)(void *), void *arg, tine_time deadline) {
    struct once *once = (struct once *)public;
    if (!once || !fn) return -EINVAL;
    struct fiber *self = current_fiber();
    if (wait_begin(self)) return -ECANCELED;
    /* Acquire: pairs with the release below, which publishes what fn wrote. Our caller may free it,
     * so fn's caller must have unlocked too. */
    if (likely(load_acquire(&once->is_done) &&
               !load_acquire(&((struct mutex *)&once->mutex)->state))) {
        note_acquire(&once->is_done);
        return 0;
    }
    int error = lock(self, &once->mutex, deadline, 0);
    if (error) return error;
    if (!load_relaxed(&once->is_done) && (error = fn(arg)) >= 0) {
        note_release(&once->is_done);
        store_release(&once->is_done, true);
    }
    tine_mutex_unlock(&once->mutex);
    return MIN(error, 0);
}
