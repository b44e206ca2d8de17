#include <tine/io.h>

#include "io/blocking.h"
#include "io/descriptor.h"
#include "os/system.h"

struct closing {
    int fd, result;
};

static void close_now(void *raw) {
    struct closing *closing = raw;
    closing->result = tine__close(closing->fd);
}

static int close_file(struct fiber *self, int fd, int kind) {
    struct closing closing = {.fd = fd};
    if (kind == UNCLASSIFIED && (kind = tine__classify(fd)) < 0) return tine__close(fd);
    if (!tine__close_may_block(fd, (enum file_kind)kind)) return tine__close(fd);
    TINE_SHIELD;
    if (tine__call_aside(self, close_now, &closing, TINE_FOREVER) != 0) close_now(&closing);
    return closing.result;
}

int tine__close_generation(int fd, struct descriptor *descriptor, uint32_t generation) {
    struct fiber *self = current_fiber();
    struct queue claimed = {0};
    spin_lock(&descriptor->source.lock);
    if (descriptor->is_draining || load_relaxed(&descriptor->generation) != generation)
        return spin_unlock(&descriptor->source.lock), -EBADF;
    int kind = descriptor->kind;
    tine__disown(descriptor, &claimed);
    descriptor->closers++;
    if (descriptor->users) {
        descriptor->is_draining = true;
        unlock_and_resume(self, descriptor, &claimed);
        spin_lock(&descriptor->source.lock);
        while (descriptor->users)
            await_descriptor(descriptor, WATCHERS, &(struct waiter){.fiber = self}, TINE_FOREVER,
                             FIRMLY);
        descriptor->is_draining = false;
    }
    unlock_and_resume(self, descriptor, &claimed);

    int result = close_file(self, fd, kind);

    spin_lock(&descriptor->source.lock);
    descriptor->closers--;
    descriptor->edges[READERS]++;
    descriptor->edges[WRITERS]++;
    tine__wake_all(descriptor, &claimed);
    unlock_and_resume(self, descriptor, &claimed);
    return result;
}

int tine_close(int fd) {
    struct descriptor *descriptor;
    if (tine__find_descriptor(fd, &descriptor) != 0) return tine__close(fd);
    return tine__close_generation(fd, descriptor, load_relaxed(&descriptor->generation));
}
