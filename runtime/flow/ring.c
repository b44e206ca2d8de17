/* A ring is a set of cursors, each of which only grows and has one writer at a time. A reader stays
 * behind the cursors of those it comes after, or behind what is published; and producers stay less
 * than a lap ahead of every reader.
 *
 * Several producers claim with a compare-and-swap, and publish out of order by marking the first
 * slot of a span with its end. A mark from an earlier lap is never beyond the slot's own number.
 *
 * Moving a cursor is a plain store, and then a look at `is_watched`. A waiter sets that, and
 * supplies the mover's missing fence with a system call. While it stays set, movers fence for
 * themselves and look for waiters; so a ring that often runs dry makes that call only once. */
#include <tine/ring.h>

#include "flow/options.h"
#include "os/process.h"
#include "sched/wait.h"
#include "sync/linger.h"

#define MAX_BYTES ((size_t)1 << 46)
#define CLOSED ((uint64_t)1 << 63) /* in `claimed` */
#define QUIET_MOVES 32             /* after which a cursor is no longer watched */

struct cursor {
    alignas(2 * CACHE_LINE) _Atomic uint64_t at; /* neighbouring lines are fetched in pairs */
    alignas(2 *
            CACHE_LINE) atomic_bool is_watched; /* written under the lock, as are the next two */
    atomic_bool has_waiters;
    struct list waiters;
    atomic_uint quiet_moves; /* a hint */
    atomic_uintptr_t mover;  /* a hint: its worker when it last had to wait */
};

struct tine_ring_reader {
    struct cursor released;
    alignas(2 * CACHE_LINE) uint64_t at, limit; /* its own copy; how far it knows that it can go */
    struct cursor *close_behind; /* the cursor that it nearly caught up with, or NULL */
    tine_ring *ring;
    tine_ring_reader *next;
    size_t leader_count;
    tine_ring_reader *leaders[];
};

struct tine_ring {
    char *items;
    size_t item_size, mask;
    _Atomic uint64_t *marks; /* NULL with a single producer */
    atomic_bool is_closed;
    uint64_t total;        /* of items, once it is closed */
    atomic_bool has_begun; /* then `readers` is fixed */
    tine_ring_reader *readers;

    struct cursor published; /* several producers use it only for its waiters */

    alignas(2 *
            CACHE_LINE) _Atomic uint64_t claimed; /* a single producer keeps what it published */
    _Atomic uint64_t limit;                       /* that claims can reach; may be too low */

    alignas(2 * CACHE_LINE) struct source source;
};

static void *allocate_zeros(size_t size) {
    void *memory = allocate_aligned((size_t)2 * CACHE_LINE, size);
    return memory ? memset(memory, 0, size) : NULL;
}

int tine_ring_new(size_t item_size, const tine_ring_options *given, tine_ring **out) {
    tine_ring_options options = given ? *given : (tine_ring_options){0};
    size_t wanted = capacity_or_default(options.capacity), capacity = 1;
    if (!out || !item_size || !RESERVED_IS_ZERO(&options) || wanted > MAX_BYTES / item_size)
        return -EINVAL;
    while (capacity < wanted) capacity *= 2;
    tine_ring *ring = allocate_zeros(sizeof *ring);
    if (!ring) return -ENOMEM;
    ring->item_size = item_size;
    ring->mask = capacity - 1;
    ring->published.is_watched = true;
    ring->items = allocate_zeros(capacity * item_size);
    if (!options.single_producer) ring->marks = allocate_zeros(capacity * sizeof *ring->marks);
    if (!ring->items || (!options.single_producer && !ring->marks))
        return tine_ring_free(ring), -ENOMEM;
    *out = ring;
    return 0;
}

int tine_ring_add_reader(tine_ring *ring, tine_ring_reader *const *after, size_t count,
                         tine_ring_reader **out) {
    if (!ring || !out || (count && !after)) return -EINVAL;
    for (size_t i = 0; i < count; i++)
        if (!after[i] || after[i]->ring != ring) return -EINVAL;
    tine_ring_reader *reader = allocate_zeros(sizeof *reader + count * sizeof(void *));
    if (!reader) return -ENOMEM;
    reader->ring = ring;
    reader->released.is_watched = true;
    reader->leader_count = count;
    copy_value(reader->leaders, after, count * sizeof(void *));
    spin_lock(&ring->source.lock);
    bool is_late = ring->has_begun;
    if (!is_late) reader->next = ring->readers, ring->readers = reader;
    spin_unlock(&ring->source.lock);
    if (is_late) return free(reader), -EBUSY;
    *out = reader;
    return 0;
}

OUT_OF_LINE static void wake_waiters(tine_ring *ring, struct cursor *cursor,
                                     _Atomic uint64_t *word) {
    /* The fence; pairs with setting has_waiters in wait_at_cursor. */
    atomic_fetch_add(word, 0);
    unsigned quiet = load_relaxed(&cursor->quiet_moves) + 1;
    if (!cursor->has_waiters && (quiet < QUIET_MOVES || !tine__can_fence_others())) {
        store_relaxed(&cursor->quiet_moves, quiet);
        return;
    }
    struct queue claimed = {0};
    spin_lock(&ring->source.lock);
    if (!load_relaxed(&cursor->has_waiters) && tine__can_fence_others())
        store_relaxed(&cursor->is_watched, false);
    store_relaxed(&cursor->quiet_moves, 0);
    store_relaxed(&cursor->has_waiters, false);
    claim_all(&ring->source, &cursor->waiters, 0, &claimed);
    spin_unlock(&ring->source.lock);
    resume_all(current_fiber(), &claimed);
}

/* Release: publishes what was done to the slots; pairs with the loads in the two limit functions.
 */
static ALWAYS_INLINE void move(tine_ring *ring, struct cursor *cursor, _Atomic uint64_t *word,
                               uint64_t to) {
    note_release(cursor);
    store_release(word, to);
    atomic_signal_fence(memory_order_seq_cst);
    if (unlikely(load_relaxed(&cursor->is_watched))) wake_waiters(ring, cursor, word);
}

/* The next two return how far a party can go, and set *slowest to the cursor that says so. */

static uint64_t producers_limit(tine_ring *ring, struct cursor **slowest) {
    uint64_t least = UINT64_MAX;
    for (tine_ring_reader *reader = ring->readers; reader; reader = reader->next) {
        uint64_t at = reader->released.at;
        note_acquire(&reader->released);
        if (at < least) least = at, *slowest = &reader->released;
    }
    note_release(&ring->limit);
    return least + ring->mask + 1;
}

static uint64_t readers_limit(tine_ring_reader *reader, struct cursor **slowest) {
    tine_ring *ring = reader->ring;
    uint64_t least = UINT64_MAX;
    for (size_t i = 0; i < reader->leader_count; i++) {
        struct cursor *leader = &reader->leaders[i]->released;
        uint64_t at = leader->at;
        note_acquire(leader);
        if (at < least) least = at, *slowest = leader;
    }
    if (reader->leader_count) return least;
    least = ring->marks ? reader->limit : ring->published.at;
    for (uint64_t end; ring->marks && (end = ring->marks[least & ring->mask]) > least;) least = end;
    note_acquire(*slowest = &ring->published);
    return least;
}

/* `reader` is NULL for a producer. Returns 0 if the party can go beyond `at`, -EPIPE if it never
 * will, and else -EAGAIN. */
static int look(tine_ring *ring, tine_ring_reader *reader, uint64_t at, struct cursor **slowest) {
    bool is_closed = ring->is_closed;
    uint64_t limit = reader ? readers_limit(reader, slowest) : producers_limit(ring, slowest);
    if (reader)
        reader->limit = limit;
    else
        store_release(&ring->limit, limit);
    if (!is_closed) return limit > at ? 0 : -EAGAIN;
    return !reader || at >= ring->total ? -EPIPE : limit > at ? 0 : -EAGAIN;
}

/* Returns 0 when it is worth another look. */
static int wait_at_cursor(struct fiber *self, tine_ring *ring, tine_ring_reader *reader,
                          uint64_t at, struct cursor *cursor, tine_time deadline) {
    spin_lock(&ring->source.lock);
    cursor->has_waiters = true;
    if (!atomic_exchange(&cursor->is_watched, true)) tine__fence_others();
    struct cursor *slowest = NULL;
    if (look(ring, reader, at, &slowest) == -EAGAIN && slowest == cursor)
        return wait_at(&ring->source, &cursor->waiters, &(struct waiter){.fiber = self}, deadline,
                       0);
    spin_unlock(&ring->source.lock);
    return 0;
}

static int wait_beyond(tine_ring *ring, tine_ring_reader *reader, uint64_t at, tine_time deadline) {
    struct fiber *self = current_fiber();
    struct cursor *own = reader ? &reader->released : &ring->published, *slowest = own;
    if (load_relaxed(&own->mover) != thread_of(self)) store_relaxed(&own->mover, thread_of(self));
    int error;
    /* Each look takes a cache line from the other side, so one that has just found little waits. */
    if (reader && reader->close_behind && deadline > TINE_NO_WAIT) {
        linger(self, load_relaxed(&reader->close_behind->mover), 0);
        linger(self, load_relaxed(&reader->close_behind->mover), 1);
    }
    unsigned times = 0;
    for (; (error = look(ring, reader, at, &slowest)) == -EAGAIN; times++) {
        if (deadline <= TINE_NO_WAIT) return -ETIMEDOUT;
        if (!linger(self, load_relaxed(&slowest->mover), times) &&
            (error = wait_at_cursor(self, ring, reader, at, slowest, deadline)))
            break;
    }
    if (reader)
        reader->close_behind =
            !error && !times && reader->limit - at <= ring->mask / 4 ? slowest : NULL;
    return error;
}

static ALWAYS_INLINE size_t span_size(tine_ring *ring, uint64_t at, uint64_t limit, size_t most) {
    size_t before_wrap = ring->mask + 1 - (at & ring->mask);
    return MIN(MIN(most, limit - at), before_wrap);
}

static ALWAYS_INLINE int show(tine_ring *ring, uint64_t at, size_t count, tine_span *span) {
    *span = (tine_span){ring->items + (at & ring->mask) * ring->item_size, count, at};
    return 0;
}

/* Acquire: another producer may have set the limit, from what the readers had released. */
static ALWAYS_INLINE bool try_claim(tine_ring *ring, size_t most, tine_span *span) {
    uint64_t at = load_relaxed(&ring->claimed), limit = load_acquire(&ring->limit);
    if (unlikely(at >= limit || load_relaxed(&ring->is_closed))) return false;
    size_t count = span_size(ring, at, limit, most);
    return (!ring->marks || atomic_compare_exchange_strong(&ring->claimed, &at, at + count)) &&
           show(ring, at, count, span) == 0;
}

OUT_OF_LINE static int claim_slowly(tine_ring *ring, size_t most, tine_span *span,
                                    tine_time deadline) {
    if (!ring || !most || !span) return -EINVAL;
    if (wait_begin(current_fiber())) return -ECANCELED;
    if (!ring->has_begun) {
        spin_lock(&ring->source.lock);
        ring->has_begun = ring->readers != NULL;
        spin_unlock(&ring->source.lock);
        if (!ring->has_begun) return -EINVAL;
    }
    for (unsigned steps = 0; !try_claim(ring, most, span);) {
        uint64_t at = ring->claimed;
        bool has_lost_race = at < ring->limit && !ring->is_closed;
        if (has_lost_race) tine__back_off(&steps);
        int error = has_lost_race ? 0 : wait_beyond(ring, NULL, at, deadline);
        if (error) return error;
    }
    note_acquire(&ring->limit);
    return 0;
}

int tine_ring_claim(tine_ring *ring, size_t most, tine_span *span, tine_time deadline) {
    return likely(ring && most && span && unhindered_fiber() && try_claim(ring, most, span))
               ? 0
               : claim_slowly(ring, most, span, deadline);
}

void tine_ring_publish(tine_ring *ring, const tine_span *span) {
    if (unlikely(!ring || !span)) tine__die("tine_ring_publish", "an argument is NULL");
    uint64_t at = span->sequence, end = at + span->count;
    _Atomic uint64_t *word = ring->marks ? &ring->marks[at & ring->mask] : &ring->published.at;
    if (unlikely(ring->marks
                     ? load_relaxed(word) > at || end == at
                     : at != load_relaxed(&ring->claimed) || end > load_relaxed(&ring->limit)))
        tine__die("tine_ring_publish", "the span was not claimed, or has been published");
    if (!ring->marks) store_relaxed(&ring->claimed, end);
    move(ring, &ring->published, word, end);
}

static ALWAYS_INLINE int show_next(tine_ring_reader *reader, size_t most, tine_span *span) {
    return show(reader->ring, reader->at, span_size(reader->ring, reader->at, reader->limit, most),
                span);
}

OUT_OF_LINE static int read_slowly(tine_ring_reader *reader, size_t most, tine_span *span,
                                   tine_time deadline) {
    if (!reader || !most || !span) return -EINVAL;
    if (wait_begin(current_fiber())) return -ECANCELED;
    if (reader->at < reader->limit) return show_next(reader, most, span);
    int error = wait_beyond(reader->ring, reader, reader->at, deadline);
    return error ? error : show_next(reader, most, span);
}

int tine_ring_read(tine_ring_reader *reader, size_t most, tine_span *span, tine_time deadline) {
    return likely(reader && most && span && reader->at < reader->limit && unhindered_fiber())
               ? show_next(reader, most, span)
               : read_slowly(reader, most, span, deadline);
}

void tine_ring_release(tine_ring_reader *reader, const tine_span *span) {
    if (unlikely(!reader || !span || span->sequence != reader->at ||
                 span->count > reader->limit - reader->at))
        tine__die("tine_ring_release", "the span was not read, or has been released");
    move(reader->ring, &reader->released, &reader->released.at, reader->at += span->count);
}

void tine_ring_close(tine_ring *ring) {
    if (!ring) tine__die("tine_ring_close", "the ring is NULL");
    struct queue claimed = {0};
    spin_lock(&ring->source.lock);
    if (!ring->is_closed)
        ring->total = ring->marks ? atomic_fetch_or(&ring->claimed, CLOSED) : ring->published.at;
    ring->is_closed = true;
    claim_all(&ring->source, &ring->published.waiters, 0, &claimed);
    for (tine_ring_reader *reader = ring->readers; reader; reader = reader->next)
        claim_all(&ring->source, &reader->released.waiters, 0, &claimed);
    spin_unlock(&ring->source.lock);
    resume_all(current_fiber(), &claimed);
}

void tine_ring_free(tine_ring *ring) {
    if (!ring) return;
    spin_lock(&ring->source.lock); /* a close may not have let go of it yet */
    if (ring->source.waiters) tine__die("tine_ring_free", "the ring has waiters");
    for (tine_ring_reader *reader = ring->readers, *next; reader; reader = next) {
        next = reader->next;
        free(reader);
    }
    free(ring->marks);
    free(ring->items);
    free(ring);
}
