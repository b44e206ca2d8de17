/* Decides when a worker sleeps and when one is woken.
 *
 * A thread that runs forks or searches for them holds a seat. One word counts the seats held, the
 * searchers among them, and the sleepers. Waking a thread for each piece of work would cost a
 * system call a fork, so a sleeper is woken only if nobody is searching and a seat is free.
 *
 *   Who adds work:                publishes it, then calls tine__idle_claim_sleeper.
 *   Who stops searching, leaves   updates the word, then looks for work again, and if there is
 *   a seat, or falls asleep:      any calls tine__idle_claim_sleeper, which may pick the caller.
 *
 * All of these steps are sequentially consistent, so one side sees the other and no wake-up is
 * lost. The second rule also chains wake-ups until work, seats or sleepers run out.
 *
 * A thread from outside takes a seat without waiting for one; then a searcher gives up its own. */
#ifndef TINE_PARTS_IDLE_H
#define TINE_PARTS_IDLE_H

#include "base/basics.h"

#define IDLE_SEARCHER ((uint64_t)1)
#define IDLE_SLEEPER ((uint64_t)1 << 16)
#define IDLE_SEAT ((uint64_t)1 << 32)
#define NO_SLEEPER (-1)

struct idle {
    alignas(CACHE_LINE) _Atomic uint64_t counts;
    alignas(CACHE_LINE) unsigned workers; /* and so seats */
    unsigned max_searchers;
    atomic_bool *asleep; /* one for each worker: set by that worker, cleared by its waker */
};

static inline unsigned idle_searchers(uint64_t counts) { return counts & 0xffff; }
static inline unsigned idle_sleepers(uint64_t counts) { return counts >> 16 & 0xffff; }
static inline unsigned idle_seats_held(uint64_t counts) { return (unsigned)(counts >> 32); }

static inline bool idle_allows_waking(const struct idle *idle, uint64_t counts, unsigned wanted) {
    return idle_searchers(counts) < MIN(wanted, idle->max_searchers) &&
           idle_seats_held(counts) < idle->workers && idle_sleepers(counts) > 0;
}

/* Whether a sleeper could be woken, given work for `wanted` searchers. */
static inline bool idle_can_wake(struct idle *idle, unsigned wanted) {
    return idle_allows_waking(idle, atomic_load(&idle->counts), wanted);
}

/* Whether a searcher should fall asleep without spinning first. */
static inline bool idle_is_crowded(struct idle *idle) {
    uint64_t counts = load_relaxed(&idle->counts);
    return idle_seats_held(counts) > idle->workers || idle_searchers(counts) > idle->max_searchers;
}

/* Whether every seat is held by a thread that has work. */
static inline bool idle_is_busy(struct idle *idle) {
    uint64_t counts = load_relaxed(&idle->counts);
    return idle_seats_held(counts) >= idle->workers && idle_searchers(counts) == 0;
}

static inline void idle_take_seat(struct idle *idle) { idle->counts += IDLE_SEAT; }
static inline void idle_leave_seat(struct idle *idle) { idle->counts -= IDLE_SEAT; }
static inline void idle_start_searching(struct idle *idle) { idle->counts += IDLE_SEARCHER; }
static inline void idle_stop_searching(struct idle *idle) { idle->counts -= IDLE_SEARCHER; }

static inline bool idle_is_asleep(struct idle *idle, unsigned worker) {
    return atomic_load(&idle->asleep[worker]);
}

/* Turns a searcher into a sleeper. It then parks for as long as idle_is_asleep. */
static inline void idle_fall_asleep(struct idle *idle, unsigned worker) {
    /* The flag comes first, so that whoever counts a sleeper off finds a flag to clear. */
    atomic_store(&idle->asleep[worker], true);
    idle->counts += IDLE_SLEEPER - IDLE_SEARCHER - IDLE_SEAT;
}

/* If idle_can_wake, turns a sleeper into a seated searcher and returns it for the caller to unpark;
 * else returns NO_SLEEPER. Tries workers in order from `first`, and `last_resort` after them. */
int tine__idle_claim_sleeper(struct idle *idle, unsigned wanted, unsigned first, int last_resort);

#endif
