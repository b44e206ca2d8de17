#include "parts/deque.h"

#define FIRST_CAPACITY 256

bool tine__deque_make_room(struct deque *deque) {
    /* Acquire: a thief read its slot before the CAS that we see, so the slot can be reused. */
    int64_t top = load_acquire(&deque->top), bottom = deque_next_index(deque);
    struct ring *old = load_relaxed(&deque->ring);
    int64_t capacity = old ? old->mask + 1 : 0;
    if (bottom - top == capacity) {
        if (capacity == DEQUE_MAX_ENTRIES) return false;
        capacity = old ? 2 * capacity : FIRST_CAPACITY;
        struct ring *ring = allocate_lines(sizeof *ring + (size_t)capacity * sizeof *ring->slots);
        if (!ring) return false;
        ring->outgrown = old;
        ring->mask = capacity - 1;
        for (int64_t i = top; old && i < bottom; i++)
            store_relaxed(ring_slot(ring, i), load_relaxed(ring_slot(old, i)));
        /* Release: publishes the copies; pairs with the acquire in deque_peek. */
        store_release(&deque->ring, ring);
    }
    deque->room_until = top + capacity;
    return true;
}

void tine__deque_drop_holes(struct deque *deque) {
    struct ring *ring = load_relaxed(&deque->ring);
    int64_t top = load_relaxed(&deque->top), bottom = deque_next_index(deque), first = bottom;
    while (first > top && !load_relaxed(ring_slot(ring, first - 1))) first--;
    /* As in deque_take_back, but for the whole run of holes at once. */
    atomic_store(&deque->bottom, first);
    top = atomic_load(&deque->top);
    if (top < first) return;
    while (top < bottom && !atomic_compare_exchange_strong(&deque->top, &top, bottom)) continue;
    atomic_store(&deque->bottom, bottom);
}

void tine__deque_destroy(struct deque *deque) {
    for (struct ring *ring = load_relaxed(&deque->ring), *next; ring; ring = next) {
        next = ring->outgrown;
        free(ring);
    }
}
