/* Lends a deque and a seat to a thread from outside the pool. It gives them back at its outermost
 * join, so a thread that exits leaves nothing behind. */
#include "sched/wake.h"

static bool claim(struct worker *guest) {
    /* Acquire: pairs with the release in tine__guest_leave, which hands over the owner's fields. */
    return !load_relaxed(&guest->in_use) &&
           !atomic_exchange_explicit(&guest->in_use, true, memory_order_acquire);
}

static struct worker *claim_any(struct scheduler *scheduler) {
    for (struct worker *guest = scheduler->guests; guest; guest = guest->next_guest)
        if (claim(guest)) return guest;

    struct worker *guest = allocate_lines(sizeof *guest);
    if (!guest) return NULL;
    tine__worker_init(guest, scheduler);
    store_relaxed(&guest->in_use, true);
    guest->is_guest = true;
    guest->victims = scheduler->workers[0].victims;
    struct worker *head = scheduler->guests;
    do guest->next_guest = head;
    while (!atomic_compare_exchange_weak(&scheduler->guests, &head, guest));
    return guest;
}

struct worker *tine__guest_enter(struct fiber *self) {
    struct worker *guest = self->forker.last_guest;
    if (!guest || !claim(guest)) {
        struct scheduler *scheduler = current_scheduler(self);
        guest = self->forker.last_guest = scheduler ? claim_any(scheduler) : NULL;
        if (!guest) return NULL;
        /* A thief cannot arrange this for it. */
        if (self->kind == THREAD) tine__end_with_thread(self);
    }
    note_acquire(guest);
    tine__worker_adopt(guest);
    self->forker.worker = guest;
    fiber_stack(self);
    idle_take_seat(&guest->scheduler->idle);
    return guest;
}

void tine__guest_leave(struct fiber *self) {
    struct worker *guest = self->forker.worker;
    self->forker.worker = NULL;
    leave_seat(guest);
    note_release(guest);
    store_release(&guest->in_use, false);
}
