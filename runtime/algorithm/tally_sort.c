/* Plain numbers that take few values need no moving: one pass counts each value, and another writes
 * them out. */
#include <tine/loop.h>

#include "algorithm/keys.h"
#include "algorithm/sorting.h"
#include "parts/spinlock.h"

#define SLOTS 128
#define MAX_VALUES 64
#define TRIAL_COUNT ((size_t)256)

struct tally {
    struct entry {
        uint64_t bits;
        size_t count; /* 0 if the slot is empty */
    } entries[SLOTS];
    size_t values;
};

struct census {
    const struct layout *layout;
    char *base;
    struct spinlock lock;
    struct tally tally;
};

/* Returns false if that is one value too many. */
static ALWAYS_INLINE bool add(struct tally *tally, uint64_t bits, size_t count) {
    for (size_t slot = (bits ^ bits >> 32) * 0x9e3779b97f4a7c15U >> 57;;
         slot = (slot + 1) % SLOTS) {
        struct entry *entry = &tally->entries[slot];
        if (likely(entry->bits == bits && entry->count)) return entry->count += count, true;
        if (entry->count) continue;
        if (tally->values == MAX_VALUES) return false;
        tally->values++;
        return *entry = (struct entry){bits, count}, true;
    }
}

static ALWAYS_INLINE bool add_each(struct tally *tally, const char *item, size_t count,
                                   size_t size) {
    for (uint64_t bits = 0; count--; item += size)
        if (unlikely(!add(tally, *(uint64_t *)memcpy(&bits, item, MIN(size, sizeof bits)), 1)))
            return false;
    return true;
}

static int count_values(size_t lo, size_t hi, unsigned slot, void *raw) {
    (void)slot;
    struct census *census = raw;
    struct tally own = {0};
    size_t size = census->layout->size;
    bool fits = BY_SIZE(size, add_each, &own, census->base + lo * size, hi - lo);
    spin_lock(&census->lock);
    for (struct entry *entry = own.entries; fits && entry < own.entries + SLOTS; entry++)
        if (entry->count) fits = add(&census->tally, entry->bits, entry->count);
    spin_unlock(&census->lock);
    return !fits;
}

/* Leaves the values in order at the front, each with the place where it ends. */
static void line_up(struct tally *tally, struct layout layout) {
    struct entry *entries = tally->entries;
    size_t sorted = 0;
    for (size_t slot = 0; slot < SLOTS; slot++) {
        struct entry entry = entries[slot];
        if (!entry.count) continue;
        size_t at = sorted++;
        for (; at &&
               key_of((char *)&entries[at - 1].bits, layout) > key_of((char *)&entry.bits, layout);
             at--)
            entries[at] = entries[at - 1];
        entries[at] = entry;
    }
    for (size_t i = 1; i < sorted; i++) entries[i].count += entries[i - 1].count;
}

static ALWAYS_INLINE void repeat(char *item, size_t count, uint64_t bits, size_t size) {
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) memcpy(item + i * size, &bits, MIN(size, sizeof bits));
}

static int write_values(size_t lo, size_t hi, unsigned slot, void *raw) {
    (void)slot;
    const struct census *census = raw;
    size_t size = census->layout->size;
    for (const struct entry *entry = census->tally.entries; lo < hi; entry++) {
        if (entry->count <= lo) continue;
        size_t count = MIN(entry->count, hi) - lo;
        BY_SIZE(size, repeat, census->base + lo * size, count, entry->bits);
        lo += count;
    }
    return 0;
}

bool tine__sort_few_values(char *base, size_t count, const struct layout *layout) {
    if (layout->size != layout->width || count < 4 * TRIAL_COUNT) return false;
    struct census census = {.layout = layout, .base = base};
    const tine_loop_options options = {.grain = 16 * KIB};
    if (count_values(0, TRIAL_COUNT, 0, &census) ||
        tine_loop(TRIAL_COUNT, count, count_values, &census, &options))
        return false;
    line_up(&census.tally, *layout);
    tine_loop(0, count, write_values, &census, &options);
    return true;
}
