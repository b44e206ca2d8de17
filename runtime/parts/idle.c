#include "parts/idle.h"

static bool clear_flag(struct idle *idle, unsigned worker, enum rest rest) {
    unsigned char expected = (unsigned char)rest;
    return atomic_load(&idle->rest[worker]) == rest &&
           atomic_compare_exchange_strong(&idle->rest[worker], &expected, AWAKE);
}

/* After counting one off. There is always a flag for us, though others may beat us to any one. */
static int clear_some_flag(struct idle *idle, enum rest rest, unsigned first, int last_resort) {
    for (;;) {
        for (unsigned i = 0; i < idle->workers; i++) {
            unsigned worker = (first + i) % idle->workers;
            if ((int)worker != last_resort && clear_flag(idle, worker, rest)) return (int)worker;
        }
        if (last_resort != NO_SLEEPER && clear_flag(idle, (unsigned)last_resort, rest))
            return last_resort;
    }
}

int tine__idle_claim_sleeper(struct idle *idle, enum work work, unsigned wanted, unsigned first,
                             int last_resort) {
    uint64_t counts = atomic_load(&idle->counts);
    enum rest rest;
    do {
        if (!idle_allows_waking(idle, counts, work, wanted)) return NO_SLEEPER;
        rest = idle_count(counts, IDLE_SLEEPER) ? ASLEEP : DOZING;
    } while (!atomic_compare_exchange_weak(&idle->counts, &counts, counts - idle_change(rest)));
    return clear_some_flag(idle, rest, first, last_resort);
}

int tine__idle_claim_self(struct idle *idle, unsigned worker) {
    enum rest rest = atomic_load(&idle->rest[worker]);
    uint64_t counts = atomic_load(&idle->counts);
    if (rest == AWAKE || !idle_count(counts, rest == DOZING ? IDLE_DOZER : IDLE_SLEEPER) ||
        !atomic_compare_exchange_strong(&idle->counts, &counts, counts - idle_change(rest)))
        return NO_SLEEPER;
    return clear_some_flag(idle, rest, worker, NO_SLEEPER);
}
