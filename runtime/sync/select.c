/* Unless a first guess succeeds, a select holds the locks of all its sources, taken in order of
 * address, while it tries its cases and lists itself. So it never passes over a case that was ready
 * all along. */
#include "sync/select.h"

#define LOOK_AGAIN (-EAGAIN)

static const struct case_kind *kind_of(const tine_case *one) { return one->opaque[0]; }
static struct source *source_of(const tine_case *one) { return one->opaque[1]; }

static struct list *list_of(const tine_case *one) {
    return (struct list *)((char *)source_of(one) + kind_of(one)->list_offset);
}

/* Returns how many different ones there are. */
static size_t sort_sources(const tine_case *cases, size_t count, struct source **sources) {
    size_t sorted = 0;
    for (size_t i = 0; i < count; i++) {
        struct source *source = source_of(&cases[i]);
        size_t at = sorted;
        while (source && at > 0 && sources[at - 1] > source) at--;
        if (!source || (at > 0 && sources[at - 1] == source)) continue;
        for (size_t j = sorted++; j > at; j--) sources[j] = sources[j - 1];
        sources[at] = source;
    }
    return sorted;
}

static size_t random_below(struct fiber *self, size_t bound) {
    if (unlikely(!self->random)) self->random = cpu_ticks() ^ (uintptr_t)self;
    self->random = self->random * 6364136223846793005U + 1442695040888963407U;
    return (self->random >> 32) * bound >> 32;
}

/* With its source's lock. Returns whether it carried the case out. */
static bool attempt(struct fiber *self, tine_case *one, struct queue *claimed) {
    if (!source_of(one)) return kind_of(one) != NULL;
    int result = kind_of(one)->attempt(self, source_of(one), one->opaque[2], claimed);
    if (result != NOT_READY) one->result = kind_of(one)->watch ? result : MIN(result, 0);
    return result != NOT_READY;
}

/* A busy select can usually do with one lock. The choice stays uniform. */
static int attempt_one(struct fiber *self, tine_case *cases, size_t count, struct queue *claimed) {
    if (count == 0) return -1;
    size_t index = random_below(self, count);
    struct source *source = source_of(&cases[index]);
    if (source) spin_lock(&source->lock);
    bool is_done = attempt(self, &cases[index], claimed);
    if (source) spin_unlock(&source->lock);
    return is_done ? (int)index : -1;
}

/* In a uniformly random order. Returns the index of the case that it carried out, or -1. */
static int attempt_each(struct fiber *self, tine_case *cases, size_t count, struct queue *claimed) {
    uint8_t untried[TINE_MAX_CASES];
    for (size_t i = 0; i < count; i++) untried[i] = (uint8_t)i;
    for (size_t left = count; left > 0; left--) {
        size_t place = random_below(self, left);
        int index = untried[place];
        untried[place] = untried[left - 1];
        if (attempt(self, &cases[index], claimed)) return index;
    }
    return -1;
}

static void unlock_all(struct source **sources, size_t count) {
    for (size_t i = 0; i < count; i++) spin_unlock(&sources[i]->lock);
}

static int wait_for_any(struct fiber *self, tine_case *cases, size_t count, struct source **sources,
                        size_t source_count, tine_time deadline, tine_time *pause) {
    struct waiter waiters[count + 1];
    bool will_be_told = true;
    wait_arm(self, 0);
    for (size_t i = 0; i < count; i++) {
        struct source *source = source_of(&cases[i]);
        waiters[i] =
            (struct waiter){.fiber = self, .data = cases[i].opaque[2], .count = 1, .index = (int)i};
        if (!source) continue;
        enlist(source, list_of(&cases[i]), &waiters[i]);
        if (kind_of(&cases[i])->watch)
            will_be_told &= kind_of(&cases[i])->watch(source, &waiters[i]);
    }
    unlock_all(sources, source_count);
    int chosen = tine__wait(self, will_be_told ? deadline : next_look(pause, deadline), 0);
    for (size_t i = 0; i < count; i++) {
        struct source *source = source_of(&cases[i]);
        if (!source) continue;
        if ((int)i != chosen) {
            spin_lock(&source->lock);
            withdraw(source, list_of(&cases[i]), &waiters[i]);
            spin_unlock(&source->lock);
        }
        if (kind_of(&cases[i])->watch) kind_of(&cases[i])->unwatch(&waiters[i]);
    }
    if (chosen < 0) return chosen == -ETIMEDOUT && !will_be_told ? LOOK_AGAIN : chosen;
    if (kind_of(&cases[chosen])->watch) return LOOK_AGAIN;
    cases[chosen].result = MIN(waiters[chosen].result, 0);
    return chosen;
}

int tine__choose(struct fiber *self, tine_case *cases, size_t count, tine_time deadline) {
    struct source *sources[count + 1];
    size_t source_count = sort_sources(cases, count, sources);
    struct queue claimed = {0};
    int chosen = LOOK_AGAIN;
    for (tine_time pause = 0; chosen == LOOK_AGAIN;) {
        for (size_t i = 0; i < source_count; i++) spin_lock(&sources[i]->lock);
        chosen = attempt_each(self, cases, count, &claimed);
        if (chosen >= 0 || has_expired(deadline)) {
            unlock_all(sources, source_count);
            resume_all(self, &claimed);
            return chosen < 0 ? -ETIMEDOUT : chosen;
        }
        chosen = wait_for_any(self, cases, count, sources, source_count, deadline, &pause);
    }
    return chosen;
}

int tine_select(tine_case *cases, size_t count, tine_time deadline) {
    if (count > TINE_MAX_CASES || (count && !cases)) return -EINVAL;
    struct fiber *self = current_fiber();
    if (wait_begin(self)) return -ECANCELED;
    struct queue claimed = {0};
    int chosen = attempt_one(self, cases, count, &claimed);
    resume_all(self, &claimed);
    return chosen < 0 ? tine__choose(self, cases, count, deadline) : chosen;
}
