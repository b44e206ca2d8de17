/* The calls go past the C library, where ThreadSanitizer would take them for races on descriptors.
 */
#include "os/poller.h"

#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/system.h"

#define RING (-1) /* in place of a descriptor */

/* One eventfd, always writable, is in every poller. Asking a poller to report that once wakes it,
 * with no descriptor of its own and nothing to read afterwards. */
static struct {
    pthread_mutex_t lock;
    unsigned users;
    int fd;
} bell = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* The child abandons all pollers, and may close any descriptor that it has inherited. */
static void forget_bell(void) {
    bell.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    bell.users = 0;
}

__attribute__((constructor(101))) static void prepare_for_fork(void) {
    pthread_atfork(NULL, NULL, forget_bell);
}

static bool hold_bell(void) {
    pthread_mutex_lock(&bell.lock);
    if (!bell.users) bell.fd = (int)SYSTEM(eventfd(0, EFD_CLOEXEC));
    bool is_open = bell.fd >= 0;
    bell.users += is_open;
    pthread_mutex_unlock(&bell.lock);
    return is_open;
}

static void release_bell(void) {
    pthread_mutex_lock(&bell.lock);
    if (--bell.users == 0) tine__close(bell.fd);
    pthread_mutex_unlock(&bell.lock);
}

static int control(struct poller *poller, int operation, int fd, uint32_t events, int label) {
    struct epoll_event event = {.events = events, .data.u64 = (uint32_t)label};
    return (int)SYSTEM(syscall(SYS_epoll_ctl, poller->epoll, operation, fd, &event));
}

struct poller *tine__poller_new(void) {
    static _Atomic uint32_t pollers_ever;
    if (!hold_bell()) return NULL;
    struct poller *poller = allocate_lines(sizeof *poller);
    if (!poller) return release_bell(), NULL;
    poller->id = ++pollers_ever;
    poller->epoll = (int)SYSTEM(syscall(SYS_epoll_create1, EPOLL_CLOEXEC));
    if (poller->epoll >= 0 && control(poller, EPOLL_CTL_ADD, bell.fd, 0, RING) == 0) return poller;
    tine__poller_free(poller);
    return NULL;
}

void tine__poller_disown(struct poller *poller) {
    if (poller && poller->epoll >= 0) tine__close(poller->epoll);
    free(poller);
}

void tine__poller_free(struct poller *poller) {
    tine__poller_disown(poller);
    release_bell();
}

int tine__poller_watch(struct poller *poller, int fd, uint32_t events, bool is_known) {
    int error = control(poller, is_known ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, fd, events | EPOLLET, fd);
    if (error != -ENOENT && error != -EEXIST) return error;
    return control(poller, is_known ? EPOLL_CTL_ADD : EPOLL_CTL_MOD, fd, events | EPOLLET, fd);
}

void tine__poller_ignore(struct poller *poller, int fd) {
    control(poller, EPOLL_CTL_DEL, fd, 0, fd);
}

void tine__poller_ring(struct poller *poller) {
    control(poller, EPOLL_CTL_MOD, bell.fd, EPOLLOUT | EPOLLONESHOT, RING);
}

uint64_t tine__await_pollers(struct poller *const *pollers, unsigned count, tine_time deadline) {
    struct pollfd entries[count];
    for (unsigned i = 0; i < count; i++) entries[i] = (struct pollfd){pollers[i]->epoll, POLLIN, 0};
    tine_time now = clock_now(), left = MAX(deadline - now, 0);
    SYSTEM_ONCE(ppoll(entries, count, &(struct timespec){left / TINE_SEC, left % TINE_SEC}, NULL));
    uint64_t ready = 0;
    for (unsigned i = 0; i < count; i++) ready |= (uint64_t)(entries[i].revents != 0) << i;
    return ready;
}

/* epoll_wait counts milliseconds, and may run over by one part in 200; so it stops short, and ppoll
 * waits out the rest. Valgrind, qemu and older containers refuse epoll_pwait2. */
void tine__poller_collect(struct poller *poller, struct events *out, tine_time deadline) {
    int milliseconds = deadline == TINE_FOREVER ? -1 : 0;
    out->count = 0;
    if (deadline != TINE_FOREVER && deadline > TINE_NO_WAIT) {
        tine_time left = deadline - clock_now();
        milliseconds = (int)MIN(MAX(left - left / 128, 0) / TINE_MS, INT32_MAX);
        if (!milliseconds && !tine__await_pollers(&poller, 1, deadline)) return;
    }
    ssize_t count = SYSTEM_ONCE(
        syscall(SYS_epoll_pwait, poller->epoll, out->list, EVENTS_AT_ONCE, milliseconds, NULL, 0L));
    if (count < 0 && count != -EINTR)
        tine__die("epoll_wait", "the program has closed a descriptor that belongs to tine");
    for (ssize_t i = 0; i < count; i++)
        if (out->list[i].data.fd != RING) out->list[out->count++] = out->list[i];
}

int tine__poll_now(int fd, int events) {
    struct pollfd entry = {fd, (short)events, 0};
    int result = (int)SYSTEM(poll(&entry, 1, 0));
    return result < 0 ? result : entry.revents & POLLNVAL ? -EBADF : entry.revents;
}
