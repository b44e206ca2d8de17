#include "flow/stall.h"

#include "flow/executor.h"

static struct spinlock lock;
static uint64_t visits;

static void unlock_in_child(void) { lock = (struct spinlock){0}; }

__attribute__((constructor)) static void prepare_for_fork(void) {
    pthread_atfork(NULL, NULL, unlock_in_child);
}

static bool may_wait_for(struct station *station, struct stall *stall) {
    if (!station || station->visit == visits) return false;
    station->visit = visits;
    struct link *link = station->stall_count < station->places ? NULL : station->stalls.first;
    for (; link; link = list_after(&station->stalls, link)) {
        struct stall *other = ((struct stalled_at *)link)->stall;
        if (other == stall || may_wait_for(other->target, stall)) return true;
    }
    return may_wait_for(station->host, stall);
}

static void remove_edges(struct stall *stall) {
    bool is_last = --stall->runner->stalls == 0;
    for (struct stalled_at *at = stall->at; at < stall->at + 2 && at->station; at++) {
        list_remove(&at->station->stalls, &at->link);
        at->station->stall_count -= is_last || at != stall->at;
    }
}

bool tine__begin_stall(struct fiber *self, struct stall *stall, struct station *target,
                       tine_time deadline) {
    struct runner *runner = current_runner(self);
    stall->target = runner && deadline == TINE_FOREVER ? target : NULL;
    if (!stall->target) return true;
    stall->runner = runner;
    stall->at[0].station = &runner->executor->station;
    stall->at[1].station = current_duty(self).serving;
    spin_lock(&lock);
    bool is_first = runner->stalls++ == 0;
    for (struct stalled_at *at = stall->at; at < stall->at + 2 && at->station; at++) {
        at->stall = stall;
        list_prepend(&at->station->stalls, &at->link);
        at->station->stall_count += is_first || at != stall->at;
    }
    visits++;
    bool is_cycle = may_wait_for(target, stall);
    if (is_cycle) remove_edges(stall);
    spin_unlock(&lock);
    return !is_cycle;
}

void tine__end_stall(struct stall *stall) {
    if (!stall->target) return;
    spin_lock(&lock);
    remove_edges(stall);
    spin_unlock(&lock);
}
