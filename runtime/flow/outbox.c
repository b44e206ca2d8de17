/* Events that are held until a commit. */
#include "flow/bus.h"
#include "flow/options.h"

struct tine_outbox {
    tine_bus *bus;
    size_t count, capacity;
    struct list events;
    struct posting posting; /* of the first, if a commit stopped in it */
    bool is_committing;
};

tine_outbox *tine_outbox_new(tine_bus *bus, size_t capacity) {
    if (!bus) tine__die("tine_outbox_new", "the bus is NULL");
    tine_outbox *outbox = allocate(sizeof *outbox);
    if (outbox) *outbox = (tine_outbox){.bus = bus, .capacity = capacity_or_default(capacity)};
    return outbox;
}

int tine_outbox_add(tine_outbox *outbox, const tine_message *message) {
    if (!message) return -EINVAL;
    ssize_t length = outbox ? check_message(message) : -EINVAL;
    if (length >= 0 && outbox->count == outbox->capacity) length = -EAGAIN;
    struct event *event = length >= 0 ? tine__event_new(message, (size_t)length) : NULL;
    if (!event) return release_data(message), length < 0 ? (int)length : -ENOMEM;
    event->message.attempt = 1;
    list_append(&outbox->events, &event->link);
    outbox->count++;
    return 0;
}

static void drop_first(tine_outbox *outbox) {
    outbox->count--;
    outbox->posting.event = NULL;
    event_let_go(CONTAINER_OF(list_take(&outbox->events), struct event, link));
}

int tine_outbox_commit(tine_outbox *outbox, tine_time deadline) {
    if (!outbox) return -EINVAL;
    if (outbox->is_committing) return -EBUSY;
    struct posting *posting = &outbox->posting;
    outbox->is_committing = true;
    int result = 0;
    while (result >= 0 && outbox->events.first) {
        struct event *event = CONTAINER_OF(outbox->events.first, struct event, link);
        if (!posting->event)
            *posting = (struct posting){&event->message, strlen(event->message.topic), event,
                                        .stops = true};
        posting->deadline = deadline;
        posting->error = 0;
        if ((result = tine__post(outbox->bus, posting)) >= 0) drop_first(outbox);
    }
    outbox->is_committing = false;
    return MIN(result, 0);
}

size_t tine_outbox_count(tine_outbox *outbox) { return outbox ? outbox->count : 0; }

void tine_outbox_rollback(tine_outbox *outbox) {
    if (outbox && outbox->is_committing)
        tine__die("tine_outbox_rollback", "a commit is in progress");
    while (outbox && outbox->events.first) drop_first(outbox);
}

void tine_outbox_free(tine_outbox *outbox) {
    tine_outbox_rollback(outbox);
    free(outbox);
}
