/* The life of a bus: its start, draining, and its close. */
#include "flow/bus.h"

#include "flow/queue.h"
#include "os/process.h"

tine_bus *tine_bus_new(const tine_bus_options *options) {
    if (options && !RESERVED_IS_ZERO(options))
        tine__die("tine_bus_new", "the reserved words must be zero");
    tine_bus *bus = allocate_aligned(alignof(tine_bus), sizeof *bus);
    if (!bus) return NULL;
    memset(bus, 0, sizeof *bus);
    if (options) bus->options = *options;
    if (bus->options.parent) bus->options.parent->children++;
    bus->publishers_fence = !tine__can_fence_others();
    bus->routes.seed = tine__random_seed();
    uint64_t ids = tine__random_seed();
    /* Never 0, and too far apart ever to meet. */
    for (uint64_t i = 0; i < MATCHERS; i++) bus->stripes[i].next_id = (ids >> 5) + (i << 59) + 1;
    return bus;
}

static int announce(tine_bus *bus, const char *topic, tine_time deadline) {
    struct posting posting = {
        .message =
            &(tine_message){.topic = topic, .data = &bus, .size = sizeof(void *), .attempt = 1},
        .length = strlen(topic),
        .deadline = deadline,
        .is_announcement = true,
    };
    int result = tine__post(bus, &posting);
    event_let_go(posting.event);
    return result;
}

int tine_bus_start(tine_bus *bus, tine_time deadline) {
    if (!bus) return -EINVAL;
    if (wait_begin(current_fiber())) return -ECANCELED;
    if (atomic_exchange(&bus->has_started, true)) return -EALREADY;
    return announce(bus, TINE_BUS_STARTED, deadline);
}

/* Handlers may subscribe and unsubscribe meanwhile, so the list is turned round, not walked. */
static void visit_queues(struct fiber *self, tine_bus *bus,
                         void (*visit)(struct fiber *, tine_queue *)) {
    struct quick *lock = &bus->stripes[0].quick;
    quick_lock(lock);
    for (uint64_t mark = ++bus->visits; bus->subscriptions.first;) {
        tine_subscription *next = CONTAINER_OF(bus->subscriptions.first, tine_subscription, link);
        if (next->visit >= mark) break;
        next->visit = mark;
        bus->subscriptions.first = next->link.next;
        if (!next->queue) continue;
        next->holds++;
        quick_unlock(lock);
        visit(self, next->queue);
        tine__subscription_let_go(next);
        quick_lock(lock);
    }
    quick_unlock(lock);
}

static int drain(struct fiber *self, tine_bus *bus, tine_time deadline) {
    if (!current_runner(self)) return tine_wait_group_wait(&bus->busy, deadline);
    int error;
    tine_time pause = 0;
    do {
        visit_queues(self, bus, tine__stand_in);
        error = tine_wait_group_wait(&bus->busy, next_look(&pause, deadline));
    } while (error == -ETIMEDOUT && !has_expired(deadline));
    return error;
}

int tine_bus_drain(tine_bus *bus, tine_time deadline) {
    struct fiber *self = current_fiber();
    if (!bus || self->context.handlers) return -EINVAL;
    return wait_begin(self) ? -ECANCELED : drain(self, bus, deadline);
}

static tine_subscription *oldest_subscription(tine_bus *bus) {
    quick_lock(&bus->stripes[0].quick);
    struct link *link = bus->subscriptions.first;
    quick_unlock(&bus->stripes[0].quick);
    return link ? CONTAINER_OF(link, tine_subscription, link) : NULL;
}

/* Whether the caller is inside one of its handlers, rather than one of some other bus. */
static bool is_called_by(struct fiber *self, tine_bus *bus) {
    struct station *serving = current_duty(self).serving;
    bool found = serving && CONTAINER_OF(serving, tine_queue, station)->bus == bus;
    lock_all(bus);
    for (size_t i = 0; i < MATCHERS; i++) {
        struct list *rounds = &bus->stripes[i].rounds;
        for (struct link *link = rounds->first; link; link = list_after(rounds, link))
            found |= ((struct round *)link)->fiber == self;
    }
    unlock_all(bus);
    return found;
}

void tine_bus_free(tine_bus *bus) {
    if (!bus) return;
    struct fiber *self = current_fiber();
    if (is_called_by(self, bus)) tine__die("tine_bus_free", "the caller is one of its handlers");
    shield(self);
    unsigned handlers = self->context.handlers;
    self->context.handlers = 0;
    visit_queues(self, bus, tine__queue_stop_blocking);
    drain(self, bus, TINE_FOREVER);
    announce(bus, TINE_BUS_CLOSING, TINE_NO_WAIT);
    drain(self, bus, TINE_FOREVER);
    /* While everybody still listens, since dead letters may be published. */
    visit_queues(self, bus, tine__queue_stop_keeping);
    drain(self, bus, TINE_FOREVER);
    /* Only now, since a handler may free a child when it hears that the parent is closing. */
    if (bus->children) tine__die("tine_bus_free", "the bus is the parent of another");
    for (tine_subscription *next; (next = oldest_subscription(bus));) tine_bus_unsubscribe(next);
    self->context.handlers = handlers;
    tine_wait_group_wait(&bus->alive, TINE_FOREVER);
    unshield(self);
    tine_executor_free(bus->executor);
    if (bus->options.parent) bus->options.parent->children--;
    for (size_t i = 0; i < MATCHERS; i++) quick_destroy(&bus->stripes[i].quick);
    table_destroy(&bus->routes.table);
    free(bus);
}
