/* Receivers wait only while the buffer is empty, and senders only while it is full. Whoever claims
 * a waiter moves its items for it, so a wait that ends in any other way has moved nothing. */
#include "sync/select.h"

struct tine_chan {
    struct source source; /* its lock is for all that changes */
    struct list senders, receivers;
    size_t oldest, used; /* in items */
    size_t item_size, capacity;
    int error; /* once it is closed */
    char buffer[];
};

tine_chan *tine_chan_new(size_t item_size, size_t capacity) {
    if (item_size && capacity > PTRDIFF_MAX / 2 / item_size) return NULL;
    tine_chan *chan = allocate_aligned(CACHE_LINE, sizeof *chan + item_size * capacity);
    if (chan) *chan = (tine_chan){.item_size = item_size, .capacity = MIN(capacity, PTRDIFF_MAX)};
    return chan;
}

static char *nth(const tine_chan *chan, const void *items, size_t n) {
    return items ? (char *)items + n * chan->item_size : NULL;
}

static size_t wrap(const tine_chan *chan, size_t place) {
    return place < chan->capacity ? place : place - chan->capacity;
}

/* Each of these moves as many as it can, up to `count`, and returns that number. */

static ALWAYS_INLINE size_t put(tine_chan *chan, const void *items, size_t count) {
    if (!(count = MIN(count, chan->capacity - chan->used))) return 0;
    size_t place = wrap(chan, chan->oldest + chan->used), size = chan->item_size;
    size_t before_end = count == 1 ? 1 : MIN(count, chan->capacity - place);
    chan->used += count;
    copy_value(chan->buffer + place * size, items, before_end * size);
    if (count > before_end)
        copy_value(chan->buffer, nth(chan, items, before_end), (count - before_end) * size);
    return count;
}

static ALWAYS_INLINE size_t get(tine_chan *chan, void *items, size_t count) {
    if (!(count = MIN(count, chan->used))) return 0;
    size_t place = chan->oldest, size = chan->item_size;
    size_t before_end = count == 1 ? 1 : MIN(count, chan->capacity - place);
    chan->oldest = wrap(chan, place + count);
    chan->used -= count;
    copy_value(items, chan->buffer + place * size, before_end * size);
    if (count > before_end)
        copy_value(nth(chan, items, before_end), chan->buffer, (count - before_end) * size);
    return count;
}

static ALWAYS_INLINE int send_now(tine_chan *chan, const void *items, size_t count,
                                  struct queue *claimed) {
    if (unlikely(chan->error)) return chan->error;
    size_t moved = 0;
    for (struct waiter *receiver; (receiver = claim_next(&chan->source, &chan->receivers));) {
        size_t handed = count == 1 ? 1 : MIN(count - moved, receiver->count);
        copy_value(receiver->data, nth(chan, items, moved), handed * chan->item_size);
        receiver->result = (int)handed;
        queue_add(claimed, receiver->fiber);
        if ((moved += handed) == count) return (int)count;
    }
    return (int)(moved + put(chan, nth(chan, items, moved), count - moved));
}

static ALWAYS_INLINE int receive_now(tine_chan *chan, void *items, size_t count,
                                     struct queue *claimed) {
    size_t moved = get(chan, items, count);
    for (struct waiter *sender; chan->senders.first &&
                                (moved < count || chan->used < chan->capacity) &&
                                (sender = claim_next(&chan->source, &chan->senders));) {
        size_t handed = MIN(count - moved, sender->count);
        copy_value(nth(chan, items, moved), sender->data, handed * chan->item_size);
        moved += handed;
        sender->result =
            (int)(handed + put(chan, nth(chan, sender->data, handed), sender->count - handed));
        queue_add(claimed, sender->fiber);
    }
    return moved ? (int)moved : chan->error;
}

enum direction { SEND, RECEIVE };

static ALWAYS_INLINE int transfer(tine_chan *chan, enum direction direction, void *items,
                                  size_t count, tine_time deadline) {
    if (unlikely(!chan || (direction == SEND && !items && chan->item_size && count)))
        return -EINVAL;
    struct fiber *self = current_fiber();
    if (wait_begin(self)) return -ECANCELED;
    if (count == 0) return 0;
    count = MIN(count, INT_MAX);
    struct queue claimed = {0};
    spin_lock(&chan->source.lock);
    int result = direction == SEND ? send_now(chan, items, count, &claimed)
                                   : receive_now(chan, items, count, &claimed);
    if (result == NOT_READY)
        return wait_at(&chan->source, direction == SEND ? &chan->senders : &chan->receivers,
                       &(struct waiter){.fiber = self, .data = items, .count = count}, deadline, 0);
    spin_unlock(&chan->source.lock);
    resume_all(self, &claimed);
    return result;
}

int tine_chan_send(tine_chan *chan, const void *item, tine_time deadline) {
    int result = transfer(chan, SEND, (void *)item, 1, deadline);
    return MIN(result, 0);
}

int tine_chan_recv(tine_chan *chan, void *item, tine_time deadline) {
    int result = transfer(chan, RECEIVE, item, 1, deadline);
    return MIN(result, 0);
}

ssize_t tine_chan_send_many(tine_chan *chan, const void *items, size_t count, tine_time deadline) {
    return transfer(chan, SEND, (void *)items, count, deadline);
}

ssize_t tine_chan_recv_many(tine_chan *chan, void *items, size_t count, tine_time deadline) {
    return transfer(chan, RECEIVE, items, count, deadline);
}

void tine_chan_fail(tine_chan *chan, int error) {
    if (!chan || error >= 0)
        tine__die("tine_chan_fail", "the channel is NULL, or the error is not negative");
    struct queue claimed = {0};
    spin_lock(&chan->source.lock);
    if (!chan->error) chan->error = error;
    claim_all(&chan->source, &chan->receivers, error, &claimed);
    claim_all(&chan->source, &chan->senders, error, &claimed);
    spin_unlock(&chan->source.lock);
    resume_all(current_fiber(), &claimed);
}

void tine_chan_close(tine_chan *chan) {
    if (!chan) tine__die("tine_chan_close", "the channel is NULL");
    tine_chan_fail(chan, -EPIPE);
}

void tine_chan_free(tine_chan *chan) {
    if (!chan) return;
    spin_lock(&chan->source.lock);
    if (chan->source.waiters) tine__die("tine_chan_free", "the channel has waiters");
    free(chan);
}

static int attempt_send(struct source *chan, void *item, struct queue *claimed) {
    return send_now((tine_chan *)chan, item, 1, claimed);
}

static int attempt_receive(struct source *chan, void *item, struct queue *claimed) {
    return receive_now((tine_chan *)chan, item, 1, claimed);
}

tine_case tine_case_send(tine_chan *chan, const void *item) {
    static const struct case_kind kind = {attempt_send, offsetof(tine_chan, senders)};
    if (!chan) return (tine_case){0};
    if (!item && chan->item_size) return make_case(&kind, NULL, NULL, -EINVAL);
    return make_case(&kind, &chan->source, (void *)item, 0);
}

tine_case tine_case_recv(tine_chan *chan, void *item) {
    static const struct case_kind kind = {attempt_receive, offsetof(tine_chan, receivers)};
    return chan ? make_case(&kind, &chan->source, item, 0) : (tine_case){0};
}
