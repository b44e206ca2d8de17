/* Receivers wait only while the buffer is empty, and senders only while it is full. Whoever claims
 * a waiter moves its items for it, so a wait that ends in any other way has moved nothing.
 *
 * While nobody waits, each end of the buffer is reached through a lane of its own, so that a sender
 * and a receiver on different cores share no lock. Both lanes are closed before anyone waits, and
 * before the channel closes. */
#include "parts/lane.h"
#include "sync/insides.h"
#include "sync/linger.h"
#include "sync/select.h"

enum direction { SEND, RECEIVE };

/* The lane protects the rest. */
struct end {
    alignas(CACHE_LINE) struct lane lane;
    size_t place;        /* in the buffer, in items */
    size_t limit;        /* that `moved` can reach, as far as this end knows */
    atomic_size_t moved; /* ever; the other end reads it */
};

struct tine_chan {
    struct source source; /* its lock is for the lists and the error */
    struct list waiters[2];
    int error; /* once it is closed */
    size_t item_size, capacity;
    struct end ends[2];
    char buffer[];
};

tine_chan *tine_chan_new(size_t item_size, size_t capacity) {
    if (item_size && capacity > PTRDIFF_MAX / 2 / item_size) return NULL;
    tine_chan *chan = allocate_aligned(CACHE_LINE, sizeof *chan + item_size * capacity);
    if (chan) *chan = (tine_chan){.item_size = item_size, .capacity = MIN(capacity, PTRDIFF_MAX)};
    return chan;
}

size_t tine__chan_item_size(const tine_chan *chan) { return chan->item_size; }

static char *nth(const tine_chan *chan, const void *items, size_t n) {
    return items ? (char *)items + n * chan->item_size : NULL;
}

/* Acquire: pairs with the release in advance, which publishes the items, or that they were read. */
static ALWAYS_INLINE size_t limit_of(tine_chan *chan, enum direction direction) {
    return load_acquire(&chan->ends[!direction].moved) + (direction == SEND ? chan->capacity : 0);
}

/* How many items, up to `count`, could move at that end of the buffer. */
static ALWAYS_INLINE size_t available(tine_chan *chan, enum direction direction, size_t count) {
    struct end *end = &chan->ends[direction];
    size_t moved = load_relaxed(&end->moved);
    if (end->limit - moved < count) end->limit = limit_of(chan, direction);
    return MIN(count, end->limit - moved);
}

static ALWAYS_INLINE void copy_run(tine_chan *chan, enum direction direction, size_t place,
                                   void *items, size_t size) {
    char *slot = chan->buffer + place * chan->item_size;
    copy_value(direction == SEND ? slot : items, direction == SEND ? items : slot, size);
}

static ALWAYS_INLINE void advance(tine_chan *chan, struct end *end, size_t count) {
    size_t place = end->place + count;
    end->place = place < chan->capacity ? place : place - chan->capacity;
    store_release(&end->moved, load_relaxed(&end->moved) + count);
}

/* Moves as many as it can to or from the buffer, up to `count`, and returns that number. */
static ALWAYS_INLINE size_t use_buffer(tine_chan *chan, enum direction direction, void *items,
                                       size_t count) {
    if (!chan->capacity || !(count = available(chan, direction, count))) return 0;
    struct end *end = &chan->ends[direction];
    size_t before_end = count == 1 ? 1 : MIN(count, chan->capacity - end->place);
    note_acquire(chan->ends);
    copy_run(chan, direction, end->place, items, before_end * chan->item_size);
    if (count > before_end)
        copy_run(chan, direction, 0, nth(chan, items, before_end),
                 (count - before_end) * chan->item_size);
    note_release(chan->ends);
    advance(chan, end, count);
    return count;
}

static ALWAYS_INLINE int send_now(tine_chan *chan, void *items, size_t count,
                                  struct queue *claimed) {
    if (unlikely(chan->error)) return chan->error;
    size_t moved = 0;
    for (struct waiter *receiver;
         (receiver = claim_next(&chan->source, &chan->waiters[RECEIVE]));) {
        size_t handed = count == 1 ? 1 : MIN(count - moved, receiver->count);
        copy_value(receiver->data, nth(chan, items, moved), handed * chan->item_size);
        receiver->result = (int)handed;
        queue_add(claimed, receiver->fiber);
        if ((moved += handed) == count) return (int)count;
    }
    return (int)(moved + use_buffer(chan, SEND, nth(chan, items, moved), count - moved));
}

static ALWAYS_INLINE int receive_now(tine_chan *chan, void *items, size_t count,
                                     struct queue *claimed) {
    size_t moved = use_buffer(chan, RECEIVE, items, count);
    for (struct waiter *sender; chan->waiters[SEND].first &&
                                (moved < count || available(chan, SEND, 1)) &&
                                (sender = claim_next(&chan->source, &chan->waiters[SEND]));) {
        size_t handed = MIN(count - moved, sender->count);
        copy_value(nth(chan, items, moved), sender->data, handed * chan->item_size);
        moved += handed;
        sender->result = (int)(handed + use_buffer(chan, SEND, nth(chan, sender->data, handed),
                                                   sender->count - handed));
        queue_add(claimed, sender->fiber);
    }
    return moved ? (int)moved : chan->error;
}

/* With the main lock. If it is NOT_READY, both lanes are closed. */
static ALWAYS_INLINE int attempt(struct fiber *self, tine_chan *chan, enum direction direction,
                                 void *items, size_t count, struct queue *claimed) {
    for (struct end *end = &chan->ends[direction];; end = &chan->ends[!direction]) {
        if (chan->capacity) lane_close(&end->lane, thread_of(self));
        int result = direction == SEND ? send_now(chan, items, count, claimed)
                                       : receive_now(chan, items, count, claimed);
        if (result != NOT_READY || !chan->capacity || !lane_is_open(&chan->ends[!direction].lane))
            return result;
    }
}

static ALWAYS_INLINE size_t use_lane(struct fiber *self, tine_chan *chan, enum direction direction,
                                     void *items, size_t count) {
    struct lane *lane = &chan->ends[direction].lane;
    bool is_leased = lane_enter_leased(lane, thread_of(self));
    if (!is_leased && !lane_enter_shared(lane)) return 0;
    size_t moved = use_buffer(chan, direction, items, count);
    if (is_leased)
        lane_leave_leased(lane);
    else
        lane_leave_shared(lane, thread_of(self));
    return moved;
}

/* Returns whether to try the lane again. */
static bool linger_at(struct fiber *self, tine_chan *chan, enum direction direction,
                      unsigned times) {
    struct lane *other = &chan->ends[!direction].lane;
    return lane_is_open(&chan->ends[direction].lane) && lane_is_open(other) &&
           linger(self, load_relaxed(&other->last_user), times);
}

static ALWAYS_INLINE int transfer(tine_chan *chan, enum direction direction, void *items,
                                  size_t count, tine_time deadline) {
    if (unlikely(!chan || (direction == SEND && !items && chan->item_size && count)))
        return -EINVAL;
    struct fiber *self = current_fiber();
    if (wait_begin(self)) return -ECANCELED;
    if (count == 0) return 0;
    count = MIN(count, INT_MAX);
    for (unsigned times = 0; chan->capacity; times++) {
        size_t moved = use_lane(self, chan, direction, items, count);
        if (moved) return (int)moved;
        if (deadline <= TINE_NO_WAIT || !linger_at(self, chan, direction, times)) break;
    }
    struct queue claimed = {0};
    spin_lock(&chan->source.lock);
    int result = attempt(self, chan, direction, items, count, &claimed);
    if (result == NOT_READY)
        return wait_at(&chan->source, &chan->waiters[direction],
                       &(struct waiter){.fiber = self, .data = items, .count = count}, deadline, 0);
    /* Not after serving a waiter, who may well be back and have to close it. */
    if (!claimed.first && !chan->error && !chan->source.waiters)
        lane_open(&chan->ends[direction].lane, thread_of(self));
    spin_unlock(&chan->source.lock);
    resume_all(self, &claimed);
    return result;
}

/* The commonest case, without a call or a saved register: one word through a leased lane. */
static ALWAYS_INLINE bool transfer_word(tine_chan *chan, enum direction direction, void *item) {
    struct fiber *self = unhindered_fiber();
    if (!self || !chan || !item || !chan->capacity) return false;
    struct end *end = &chan->ends[direction];
    size_t size = chan->item_size;
    if ((size != sizeof(uint64_t) && size != sizeof(uint32_t)) ||
        !lane_enter_leased(&end->lane, thread_of(self)))
        return false;
    bool moves = available(chan, direction, 1);
    if (moves) {
        copy_run(chan, direction, end->place, item, size == 8 ? 8 : 4);
        advance(chan, end, 1);
    }
    lane_leave_leased(&end->lane);
    return moves;
}

OUT_OF_LINE static int send_one(tine_chan *chan, void *item, tine_time deadline) {
    int result = transfer(chan, SEND, item, 1, deadline);
    return MIN(result, 0);
}

OUT_OF_LINE static int receive_one(tine_chan *chan, void *item, tine_time deadline) {
    int result = transfer(chan, RECEIVE, item, 1, deadline);
    return MIN(result, 0);
}

int tine_chan_send(tine_chan *chan, const void *item, tine_time deadline) {
    return transfer_word(chan, SEND, (void *)item) ? 0 : send_one(chan, (void *)item, deadline);
}

int tine_chan_recv(tine_chan *chan, void *item, tine_time deadline) {
    return transfer_word(chan, RECEIVE, item) ? 0 : receive_one(chan, item, deadline);
}

ssize_t tine_chan_send_many(tine_chan *chan, const void *items, size_t count, tine_time deadline) {
    return transfer(chan, SEND, (void *)items, count, deadline);
}

ssize_t tine_chan_recv_many(tine_chan *chan, void *items, size_t count, tine_time deadline) {
    return transfer(chan, RECEIVE, items, count, deadline);
}

static void lock_entirely(struct fiber *self, tine_chan *chan) {
    spin_lock(&chan->source.lock);
    lane_close(&chan->ends[SEND].lane, thread_of(self));
    lane_close(&chan->ends[RECEIVE].lane, thread_of(self));
}

void tine_chan_fail(tine_chan *chan, int error) {
    if (!chan || error >= 0)
        tine__die("tine_chan_fail", "the channel is NULL, or the error is not negative");
    struct fiber *self = current_fiber();
    struct queue claimed = {0};
    lock_entirely(self, chan);
    if (!chan->error) chan->error = error;
    claim_all(&chan->source, &chan->waiters[RECEIVE], error, &claimed);
    claim_all(&chan->source, &chan->waiters[SEND], error, &claimed);
    spin_unlock(&chan->source.lock);
    resume_all(self, &claimed);
}

bool tine__chan_has_ended_with(tine_chan *chan, int error) {
    spin_lock(&chan->source.lock);
    bool has = chan->error == error && !available(chan, RECEIVE, 1);
    spin_unlock(&chan->source.lock);
    return has;
}

void tine_chan_close(tine_chan *chan) {
    if (!chan) tine__die("tine_chan_close", "the channel is NULL");
    tine_chan_fail(chan, -EPIPE);
}

/* The sender of the last item may not have let go of its lock yet. */
void tine_chan_free(tine_chan *chan) {
    if (!chan) return;
    lock_entirely(current_fiber(), chan);
    if (chan->source.waiters) tine__die("tine_chan_free", "the channel has waiters");
    free(chan);
}

static int attempt_send(struct fiber *self, struct source *chan, void *item,
                        struct queue *claimed) {
    return attempt(self, (tine_chan *)chan, SEND, item, 1, claimed);
}

static int attempt_receive(struct fiber *self, struct source *chan, void *item,
                           struct queue *claimed) {
    return attempt(self, (tine_chan *)chan, RECEIVE, item, 1, claimed);
}

tine_case tine_case_send(tine_chan *chan, const void *item) {
    static const struct case_kind kind = {.attempt = attempt_send,
                                          .list_offset = offsetof(tine_chan, waiters[SEND])};
    if (!chan) return (tine_case){0};
    if (!item && chan->item_size) return make_case(&kind, NULL, NULL, -EINVAL);
    return make_case(&kind, &chan->source, (void *)item, 0);
}

tine_case tine_case_recv(tine_chan *chan, void *item) {
    static const struct case_kind kind = {.attempt = attempt_receive,
                                          .list_offset = offsetof(tine_chan, waiters[RECEIVE])};
    return chan ? make_case(&kind, &chan->source, item, 0) : (tine_case){0};
}
