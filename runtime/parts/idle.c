#include "parts/idle.h"

static bool clear_flag(struct idle *idle, unsigned worker) {
    return idle_is_asleep(idle, worker) && atomic_exchange(&idle->asleep[worker], false);
}

int tine__idle_claim_sleeper(struct idle *idle, unsigned wanted, unsigned first, int last_resort) {
    uint64_t counts = atomic_load(&idle->counts);
    do {
        if (!idle_allows_waking(idle, counts, wanted)) return NO_SLEEPER;
    } while (!atomic_compare_exchange_weak(&idle->counts, &counts,
                                           counts - IDLE_SLEEPER + IDLE_SEARCHER + IDLE_SEAT));
    /* There is always a flag for us, though other wakers may beat us to any given one. */
    for (;;) {
        for (unsigned i = 0; i < idle->workers; i++) {
            unsigned worker = (first + i) % idle->workers;
            if ((int)worker != last_resort && clear_flag(idle, worker)) return (int)worker;
        }
        if (last_resort != NO_SLEEPER && clear_flag(idle, (unsigned)last_resort))
            return last_resort;
    }
}
