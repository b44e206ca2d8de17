/* A growable Chase-Lev deque whose owner can take back any entry, not only the newest.
 *
 * Entries have the indices [top, bottom). The owner pushes at the bottom; a thief takes the top by
 * advancing it with a CAS. To take back entry i, the owner lowers `bottom` to i and then reads
 * `top`. Both sides are sequentially consistent, so either the owner sees that thieves have reached
 * i, and races them with the same CAS, or they see the lowered bottom and cannot reach it. An entry
 * taken from the middle leaves a hole, which thieves skip. The newest entry is never a hole. */
#ifndef TINE_PARTS_DEQUE_H
#define TINE_PARTS_DEQUE_H

#include "base/basics.h"

/* Bounds the memory of a program that forks much faster than it runs tasks. */
#define DEQUE_MAX_ENTRIES (1 << 17)

struct ring {
    struct ring *outgrown; /* kept until the end, since a slow thief may still read it */
    int64_t mask;
    alignas(CACHE_LINE) _Atomic(void *) slots[];
};

/* All-zero is an empty deque. A steal needs all of it, so it is one cache line. */
struct deque {
    alignas(CACHE_LINE) _Atomic int64_t top; /* only grows */
    _Atomic int64_t bottom;                  /* written by the owner */
    _Atomic(struct ring *) ring;             /* written by the owner */
    int64_t room_until;                      /* the owner's: pushes below this index fit */
};

bool tine__deque_make_room(struct deque *deque);
void tine__deque_drop_holes(struct deque *deque);
void tine__deque_destroy(struct deque *deque);

static inline _Atomic(void *) *ring_slot(struct ring *ring, int64_t index) {
    return &ring->slots[index & ring->mask];
}

/* Any thread. Counts holes too. May miss entries while deque_take_back runs. */
static inline int64_t deque_size(struct deque *deque) {
    int64_t top = atomic_load(&deque->top), size = atomic_load(&deque->bottom) - top;
    return MAX(size, 0);
}

/* Owner. The index that the next push will get. */
static inline int64_t deque_next_index(struct deque *deque) { return load_relaxed(&deque->bottom); }

/* Owner. Whether the next push fits; grows the deque if need be. */
static inline bool deque_reserve(struct deque *deque) {
    return likely(deque_next_index(deque) < deque->room_until) || tine__deque_make_room(deque);
}

/* Owner, after deque_reserve. */
static inline void deque_push(struct deque *deque, void *entry) {
    int64_t bottom = deque_next_index(deque);
    /* Release: a thief looks into an entry before its CAS, and it may be a newer one. */
    store_release(ring_slot(load_relaxed(&deque->ring), bottom), entry);
    /* Sequentially consistent, so that the caller's look for sleepers comes after it. */
    atomic_store(&deque->bottom, bottom + 1);
}

/* Owner. Removes entry `index` and returns true, unless a thief has it. Newer entries are out of
 * thieves' sight for a moment, so if there are any the caller must announce them again. */
static inline bool deque_take_back(struct deque *deque, int64_t index) {
    if (load_relaxed(&deque->top) > index) return false;
    int64_t bottom = deque_next_index(deque);
    struct ring *ring = load_relaxed(&deque->ring);
    atomic_store(&deque->bottom, index);
    int64_t top = atomic_load(&deque->top);
    if (likely(top < index && index + 1 == bottom)) {
        if (unlikely(!load_relaxed(ring_slot(ring, index - 1)))) tine__deque_drop_holes(deque);
        return true;
    }
    if (top < index) store_relaxed(ring_slot(ring, index), NULL);
    bool taken = top < index ||
                 (top == index && atomic_compare_exchange_strong(&deque->top, &top, index + 1));
    atomic_store(&deque->bottom, bottom);
    return taken;
}

/* Thief. Returns the oldest entry and its index, or NULL if there is none. The entry may be stale:
 * what the thief learns from it is known to be true only once deque_steal succeeds. */
static inline void *deque_peek(struct deque *deque, int64_t *index) {
    for (;;) {
        int64_t top = atomic_load(&deque->top);
        if (top >= atomic_load(&deque->bottom)) return NULL;
        /* Acquire: pairs with the release in tine__deque_make_room. */
        void *entry = load_acquire(ring_slot(load_acquire(&deque->ring), top));
        *index = top;
        if (entry) return entry;
        atomic_compare_exchange_strong(&deque->top, &top, top + 1);
    }
}

/* Thief. Takes the entry that deque_peek returned, unless someone else has. */
static inline bool deque_steal(struct deque *deque, int64_t index) {
    return atomic_compare_exchange_strong(&deque->top, &index, index + 1);
}

#endif
