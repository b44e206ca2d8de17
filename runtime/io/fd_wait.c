/* Readiness, as a case of select. Nothing is assumed about the file from one wait to the next. */
#include <poll.h>
#include <tine/io.h>

#include "io/descriptor.h"
#include "sync/select.h"

#define KNOWN_EVENTS (POLLIN | POLLOUT | POLLPRI | POLLRDHUP)
#define GENERATION_BITS 24

/* A case has room for one word. */
union interest {
    void *item;
    __extension__ struct {
        uint32_t fd : FD_BITS;
        uint64_t generation : GENERATION_BITS, events : 16;
    } __attribute__((packed));
};

_Static_assert(sizeof(union interest) == sizeof(void *), "it fits");

static uint32_t generation_of(struct descriptor *descriptor) {
    return load_relaxed(&descriptor->generation) % (1 << GENERATION_BITS);
}

static int attempt(struct fiber *self, struct source *source, void *item, struct queue *claimed) {
    (void)self, (void)claimed;
    struct descriptor *descriptor = (struct descriptor *)source;
    union interest interest = {item};
    if (descriptor->is_draining || generation_of(descriptor) != interest.generation) return -EBADF;
    int events = tine__poll_now(interest.fd, interest.events);
    return events > 0 && events & (POLLERR | POLLHUP) ? interest.events : events;
}

static bool watch_case(struct source *source, struct waiter *waiter) {
    union interest interest = {waiter->data};
    return tine__watch_descriptor((struct descriptor *)source, interest.fd, WATCHERS,
                                  interest.events, waiter) == 0;
}

tine_case tine_case_fd(int fd, int events) {
    static const struct case_kind kind = {attempt, offsetof(struct descriptor, waiters[WATCHERS]),
                                          watch_case, stop_watching_descriptor};
    events &= ~(POLLERR | POLLHUP); /* which poll(2) ignores too */
    struct descriptor *descriptor;
    int error =
        !events || events & ~KNOWN_EVENTS ? -EINVAL : tine__find_descriptor(fd, &descriptor);
    if (error) return make_case(&kind, NULL, NULL, error);
    union interest interest = {.fd = (uint32_t)fd % (1 << FD_BITS),
                               .generation = generation_of(descriptor) % (1 << GENERATION_BITS),
                               .events = (uint16_t)events};
    return make_case(&kind, &descriptor->source, interest.item, 0);
}

int tine_fd_wait(int fd, int events, tine_time deadline) {
    struct fiber *self = current_fiber();
    tine_case only = tine_case_fd(fd, events);
    if (wait_begin(self)) return -ECANCELED;
    int chosen = tine__choose(self, &only, 1, deadline);
    return chosen < 0 ? chosen : only.result;
}
