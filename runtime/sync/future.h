/* The inside of a future.
 *
 * Every change to one is under its lock, and a completer touches it after unlocking only through
 * the reference that a listener holds. Freeing it waits for the lock. So a waiter may free it as
 * soon as it has the outcome. */
#ifndef TINE_SYNC_FUTURE_H
#define TINE_SYNC_FUTURE_H

#include <tine/future.h>

#include "sched/wait.h"

/* Holds a reference to its future. */
struct listener {
    struct link link;
    tine_future *future;
    void (*run)(struct fiber *self, struct listener *listener);
};

struct tine_future {
    struct source source; /* its lock is for all that changes */
    struct list waiters, listeners;
    int error;
    atomic_bool is_done;
    bool is_promise;
    bool must_be_seen; /* its error came from a call, and nobody has had it yet */
    bool has_given_up_value;
    atomic_bool is_failed_from_outside;
    atomic_bool is_decided; /* nothing may begin to fill its value */
    size_t heirs;           /* derived futures, which speak for it */
    /* If it is failed from outside: the first is called with the lock, and the second afterwards.
     */
    void (*interrupt)(struct fiber *self, tine_future *future);
    void (*on_failure_from_outside)(tine_future *future);
    tine_future *lender; /* whose value it has; it holds a reference, and has no lender itself */
    /* All of the above start as zero. */
    atomic_size_t references;
    size_t holders;           /* the references that users have, and so could complete it through */
    struct listener disposal; /* a drop may free the next future of a chain, so it runs as one */
    size_t size, block_size;  /* of its value, and of all of it */
    tine_drop *drop;
    void *value; /* in its own allocation, or else in the lender's */
};

/* A pending future with one holder, at the start of `head_size` bytes; or NULL. */
tine_future *tine__future_new(size_t head_size, size_t size, tine_drop *drop);

/* With the lock, or before it is shared. Release: pairs with the look in tine_future_free. */
static inline size_t count_references(tine_future *future, int change) {
    size_t references = load_relaxed(&future->references) + (size_t)change;
    store_release(&future->references, references);
    return references;
}

/* A reference that does not count as a holder. */
void tine__future_hold(tine_future *future);
void tine__future_let_go(tine_future *future);

/* Makes the value of `lender`, which has succeeded, that of `future`. */
void tine__future_borrow(tine_future *future, tine_future *lender);

/* Completes a future that is no promise, from the one place that fills its value. If that comes too
 * late the value is dropped. Within a listener, its own listeners run after that one returns. */
void tine__future_settle(struct fiber *self, tine_future *future, int error, bool must_be_seen);

/* The same with the lock, which it gives up, for a call's outcome; and lets go of a reference. */
void tine__future_conclude(struct fiber *self, tine_future *future, int error, bool must_be_seen);

/* Makes the caller the owner of its value. Returns false if somebody else has been made that. */
bool tine__future_give_up_value(tine_future *future);

/* Adds the listener, or runs it if the future is done. */
void tine__future_add_listener(struct fiber *self, struct listener *listener, bool is_heir);

/* Returns false if it has run, or is going to. Its reference stays the caller's to let go. */
bool tine__future_remove_listener(struct listener *listener, bool disinherits);

/* Of a future that is done. Returns whether the caller now has an error that must be seen. */
bool tine__future_take_over_error(tine_future *future);

/* Gives it back, for an heir that turns out not to speak for it. */
void tine__future_disinherit(tine_future *future, bool must_be_seen);

#endif
