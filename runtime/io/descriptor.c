#include "io/descriptor.h"

#include "os/poller.h"

#define CHUNK_SIZE 1024
#define CHUNKS ((1 << FD_BITS) / CHUNK_SIZE)

#define TROUBLE (EPOLLERR | EPOLLHUP)
#define IRREGULAR (TROUBLE | EPOLLRDHUP | EPOLLPRI)

_Static_assert(sizeof(struct descriptor) == CACHE_LINE, "a connection costs one line");

static const uint32_t events_of[] = {
    [READERS] = EPOLLIN | IRREGULAR, [WRITERS] = EPOLLOUT | TROUBLE};

static _Atomic(struct descriptor *) chunks[CHUNKS];

/* In a child of fork(), the waiters and pollers are the parent's; but a reader may live on. */
static void forget_all(void) {
    for (size_t i = 0; i < CHUNKS; i++) {
        struct descriptor *chunk = load_relaxed(&chunks[i]);
        for (size_t j = 0; chunk && j < CHUNK_SIZE; j++)
            chunk[j] = (struct descriptor){.generation = load_relaxed(&chunk[j].generation)};
    }
}

OUT_OF_LINE static int add_chunk(int fd, struct descriptor **out) {
    static atomic_bool knows_of_fork;
    if (fd < 0 || tine__poll_now(fd, 0) == -EBADF) return -EBADF;
    if (fd >> FD_BITS) return -EMFILE;
    if (!knows_of_fork && pthread_atfork(NULL, NULL, forget_all) != 0) return -ENOMEM;
    knows_of_fork = true;
    struct descriptor *chunk = allocate_lines(CHUNK_SIZE * sizeof *chunk), *earlier = NULL;
    if (!chunk) return -ENOMEM;
    if (!atomic_compare_exchange_strong(&chunks[fd / CHUNK_SIZE], &earlier, chunk)) free(chunk);
    *out = chunks[fd / CHUNK_SIZE] + fd % CHUNK_SIZE;
    return 0;
}

int tine__find_descriptor(int fd, struct descriptor **out) {
    struct descriptor *chunk =
        (unsigned)fd >> FD_BITS ? NULL : load_acquire(&chunks[fd / CHUNK_SIZE]);
    if (unlikely(!chunk)) return add_chunk(fd, out);
    *out = chunk + fd % CHUNK_SIZE;
    return 0;
}

void tine__wake_all(struct descriptor *descriptor, struct queue *claimed) {
    for (int list = READERS; list <= WATCHERS; list++)
        claim_all(&descriptor->source, &descriptor->waiters[list], 0, claimed);
}

void tine__disown(struct descriptor *descriptor, struct queue *claimed) {
    store_relaxed(&descriptor->generation, load_relaxed(&descriptor->generation) + 1);
    descriptor->kind = UNCLASSIFIED;
    descriptor->watched_by[READERS] = descriptor->watched_by[WRITERS] = 0;
    descriptor->is_empty = descriptor->is_irregular = false;
    tine__wake_all(descriptor, claimed);
}

void tine__adopt(struct fiber *self, int fd, enum file_kind kind) {
    struct descriptor *descriptor;
    if (tine__find_descriptor(fd, &descriptor) != 0) return; /* then nothing is known */
    struct queue claimed = {0};
    spin_lock(&descriptor->source.lock);
    tine__disown(descriptor, &claimed);
    descriptor->kind = (uint8_t)kind;
    unlock_and_resume(self, descriptor, &claimed);
}

/* The first from `link` on that waits through `poller`, or NULL. */
static struct waiter *waiter_of(struct poller *poller, struct list *list, struct link *link) {
    while (link && ((struct waiter *)link)->data != poller) link = list_after(list, link);
    return (struct waiter *)link;
}

static void wake(struct descriptor *descriptor, int which, struct poller *poller, uint32_t events,
                 struct queue *claimed) {
    struct list *list = &descriptor->waiters[which];
    struct link *next = list->first;
    for (struct waiter *waiter; (waiter = waiter_of(poller, list, next));) {
        next = list_after(list, &waiter->link);
        if (!(waiter->count & events) || !claim_listed(&descriptor->source, list, waiter)) continue;
        queue_add(claimed, waiter->fiber);
        if (which != WATCHERS) return;
    }
}

void tine__wake_next(struct descriptor *descriptor, int direction, struct poller *poller,
                     struct queue *claimed) {
    wake(descriptor, direction, poller, TROUBLE, claimed);
}

/* What that poller has to go on watching for. */
static uint32_t events_needed(struct descriptor *descriptor, struct poller *poller) {
    uint32_t events = 0;
    for (int which = READERS; which <= WRITERS; which++) {
        struct list *list = &descriptor->waiters[which];
        if (descriptor->watched_by[which] == poller->id || waiter_of(poller, list, list->first))
            events |= events_of[which];
    }
    struct list *list = &descriptor->waiters[WATCHERS];
    for (struct waiter *waiter = waiter_of(poller, list, list->first); waiter;
         waiter = waiter_of(poller, list, list_after(list, &waiter->link)))
        events |= (uint32_t)waiter->count;
    return events;
}

static void deliver(struct poller *poller, int fd, uint32_t events, struct queue *claimed) {
    struct descriptor *descriptor = load_acquire(&chunks[fd / CHUNK_SIZE]) + fd % CHUNK_SIZE;
    spin_lock(&descriptor->source.lock);
    /* Nothing else ends a watch: whoever closes a file may not be the last to hold it. */
    if (unlikely(!events_needed(descriptor, poller))) tine__poller_ignore(poller, fd);
    if (events & events_of[READERS]) descriptor->is_empty = false;
    if (events & IRREGULAR) descriptor->is_irregular = true;
    for (int which = READERS; which <= WRITERS; which++)
        descriptor->edges[which] += (events & events_of[which]) != 0;
    for (int which = READERS; which <= WATCHERS; which++)
        wake(descriptor, which, poller, events, claimed);
    spin_unlock(&descriptor->source.lock);
}

static struct poller *own_poller(struct fiber *self) {
    struct parker *parker = self->home ? &self->home->agenda.parker : &self->parker;
    struct poller *poller = load_relaxed(&parker->poller);
    if (likely(poller) || (!self->home && !tine__end_with_thread(self))) return poller;
    if (!(poller = tine__poller_new())) return NULL;
    poller->deliver = deliver;
    store_release(&parker->poller, poller);
    return poller;
}

int tine__watch_descriptor(struct descriptor *descriptor, int fd, int list, uint32_t events,
                           struct waiter *waiter) {
    struct poller *poller = own_poller(waiter->fiber);
    waiter->data = NULL;
    waiter->count = list == WATCHERS ? events | TROUBLE : events_of[list];
    if (unlikely(!poller)) return -ENOMEM;
    /* A terminal also says EAGAIN while another reader is inside it, and no edge follows that. */
    if (list == WATCHERS || descriptor->watched_by[list] != poller->id ||
        descriptor->kind == STREAM_FILE) {
        uint32_t others = events_needed(descriptor, poller);
        int error = tine__poller_watch(poller, fd, others | (uint32_t)waiter->count,
                                       others || list == WATCHERS);
        if (error) return error;
        if (list != WATCHERS && !descriptor->closers) descriptor->watched_by[list] = poller->id;
    }
    waiter->data = poller;
    poller->waiters++;
    return 0;
}
