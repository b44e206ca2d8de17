/* Decides when a worker sleeps and when one is woken.
 *
 * A worker that is awake holds a seat, and so does an outside thread with a fork open. One word
 * counts the seats held, the searchers among them, and the sleepers. Waking a thread for each piece
 * of work would cost a system call a fork, so a sleeper is woken only if nobody is searching and,
 * for a fork, a seat is free.
 *
 *   Who adds work:                publishes it, then calls tine__idle_claim_sleeper.
 *   Who stops searching, leaves   updates the word, then looks for work again, and if there is
 *   a seat, or falls asleep:      any calls tine__idle_claim_sleeper, which may pick the caller.
 *
 * All of these steps are sequentially consistent, so one side sees the other and no wake-up is
 * lost. The second rule also chains wake-ups until work, seats or sleepers run out.
 *
 * Outside threads, and workers woken for coroutines, take a seat without waiting for one; then a
 * searcher gives up its own. A worker that may take no fork just now sleeps as a dozer, which only
 * coroutines wake. */
#ifndef TINE_PARTS_IDLE_H
#define TINE_PARTS_IDLE_H

#include "base/basics.h"

#define IDLE_FIELD_BITS 13 /* holds TINE_MAX_WORKERS */
#define IDLE_SEARCHER ((uint64_t)1)
#define IDLE_SLEEPER (IDLE_SEARCHER << IDLE_FIELD_BITS)
#define IDLE_DOZER (IDLE_SLEEPER << IDLE_FIELD_BITS)
#define IDLE_SEAT (IDLE_DOZER << IDLE_FIELD_BITS)
#define NO_SLEEPER (-1)

enum rest { AWAKE, ASLEEP, DOZING };
enum work { FORKS, COROUTINES };

struct idle {
    alignas(CACHE_LINE) _Atomic uint64_t counts;
    alignas(CACHE_LINE) unsigned workers; /* and so seats */
    unsigned max_searchers;
    atomic_uchar *rest; /* one for each worker: set by that worker, cleared by its waker */
};

static inline unsigned idle_count(uint64_t counts, uint64_t unit) {
    return (unsigned)(unit == IDLE_SEAT ? counts / unit : counts / unit % IDLE_SLEEPER);
}

static inline bool idle_allows_waking(const struct idle *idle, uint64_t counts, enum work work,
                                      unsigned wanted) {
    if (idle_count(counts, IDLE_SEARCHER) >= MIN(wanted, idle->max_searchers)) return false;
    if (work == COROUTINES) return counts & (IDLE_SEAT - IDLE_SLEEPER);
    return idle_count(counts, IDLE_SEAT) < idle->workers && idle_count(counts, IDLE_SLEEPER) > 0;
}

/* Whether a sleeper could be woken, given work for `wanted` searchers. */
static inline bool idle_can_wake(struct idle *idle, enum work work, unsigned wanted) {
    return idle_allows_waking(idle, atomic_load(&idle->counts), work, wanted);
}

/* Whether more threads hold seats than there are, so that a searcher must take no fork. */
static inline bool idle_is_overbooked(struct idle *idle) {
    return idle_count(load_relaxed(&idle->counts), IDLE_SEAT) > idle->workers;
}

/* Whether a searcher should fall asleep without spinning first. */
static inline bool idle_is_crowded(struct idle *idle) {
    return idle_is_overbooked(idle) ||
           idle_count(load_relaxed(&idle->counts), IDLE_SEARCHER) > idle->max_searchers;
}

/* Whether every seat is held by a thread that has work. */
static inline bool idle_is_busy(struct idle *idle) {
    uint64_t counts = load_relaxed(&idle->counts);
    return idle_count(counts, IDLE_SEAT) >= idle->workers && !idle_count(counts, IDLE_SEARCHER);
}

static inline void idle_take_seat(struct idle *idle) { idle->counts += IDLE_SEAT; }
static inline void idle_leave_seat(struct idle *idle) { idle->counts -= IDLE_SEAT; }
static inline void idle_start_searching(struct idle *idle) { idle->counts += IDLE_SEARCHER; }
static inline void idle_stop_searching(struct idle *idle) { idle->counts -= IDLE_SEARCHER; }

static inline bool idle_is_asleep(struct idle *idle, unsigned worker) {
    return atomic_load(&idle->rest[worker]) != AWAKE;
}

/* What a searcher that begins to rest adds to the word. */
static inline uint64_t idle_change(enum rest rest) {
    return (rest == DOZING ? IDLE_DOZER : IDLE_SLEEPER) - IDLE_SEARCHER - IDLE_SEAT;
}

/* Turns a searcher into a sleeper or dozer. It then parks for as long as idle_is_asleep. */
static inline void idle_fall_asleep(struct idle *idle, unsigned worker, enum rest rest) {
    /* The flag comes first, so that whoever counts a sleeper off finds a flag to clear. */
    atomic_store(&idle->rest[worker], (unsigned char)rest);
    idle->counts += idle_change(rest);
}

/* If idle_can_wake, turns a sleeper into a seated searcher and returns it for the caller to unpark;
 * else returns NO_SLEEPER. Tries workers in order from `first`, and `last_resort` after them. */
int tine__idle_claim_sleeper(struct idle *idle, enum work work, unsigned wanted, unsigned first,
                             int last_resort);

/* For a sleeper that has work of its own, to repeat while idle_is_asleep. As above, and the claim
 * is nearly always of the caller; but if a waker is at work too, it may be of another or of none.
 */
int tine__idle_claim_self(struct idle *idle, unsigned worker);

#endif
