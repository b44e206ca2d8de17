/* A name's addresses race, each starting a little after the one before or as soon as that fails
 * (RFC 8305). So one that swallows packets costs a moment, and not the whole deadline. */
#include <poll.h>
#include <tine/io.h>
#include <tine/select.h>

#include "io/address.h"
#include "io/nap.h"

#define HEAD_START (250 * TINE_MS)

struct race {
    int fds[MAX_ADDRESSES];
    tine_case cases[MAX_ADDRESSES]; /* all-zero once it is out */
    int started, running;
    int error; /* of the first to fail, unless this host cannot even use that address */
};

static void note_failure(struct race *race, int error) {
    if (!race->error || race->error == -EAFNOSUPPORT || race->error == -EADDRNOTAVAIL ||
        race->error == -ENETUNREACH)
        race->error = error;
}

/* A Unix listener whose queue is full gives no event when it has room. */
static int connect_when_there_is_room(const tine_address *address, tine_socket_kind kind,
                                      tine_time deadline) {
    int fd;
    for (tine_time pause = 0; (fd = tine__socket_connect(address, kind)) == -EAGAIN;) {
        int error = nap_until_next_look(&pause, deadline);
        if (error) return error;
    }
    return fd;
}

static void enter(struct race *race, int fd) {
    race->fds[race->started] = fd;
    if (fd >= 0) race->cases[race->started] = tine_case_fd(fd, POLLOUT);
    if (fd < 0) note_failure(race, fd);
    race->running += fd >= 0;
    race->started++;
}

/* Returns the socket if it is connected, else -1. */
static int judge(struct race *race, int index) {
    int fd = race->fds[index], result = race->cases[index].result;
    int error = result < 0 ? result : tine__socket_error(fd);
    race->fds[index] = -1;
    race->cases[index] = (tine_case){0};
    race->running--;
    if (!error) return fd;
    note_failure(race, error);
    tine_close(fd);
    return -1;
}

int tine_connect(const char *host, int port, const tine_socket_options *options,
                 tine_time deadline) {
    tine_address addresses[MAX_ADDRESSES];
    int count = tine_resolve(host, port, options, addresses, MAX_ADDRESSES, deadline), fd = -1;
    if (count < 0) return count;
    tine_socket_kind kind = or_defaults(options)->kind;
    struct race race = {0};
    while (fd < 0 && (race.running || race.started < count)) {
        if (race.started < count)
            enter(&race,
                  adopt_socket(connect_when_there_is_room(&addresses[race.started], kind, deadline),
                               kind));
        if (!race.running || (race.fds[race.started - 1] < 0 && race.started < count)) continue;
        tine_time next = race.started < count ? tine_in(HEAD_START) : TINE_FOREVER;
        int chosen = tine_select(race.cases, (size_t)race.started, MIN(next, deadline));
        if (chosen >= 0) {
            fd = judge(&race, chosen);
        } else if (chosen == -ECANCELED || deadline <= next) {
            race.error = chosen;
            break;
        }
    }
    for (int i = 0; i < race.started; i++)
        if (race.fds[i] >= 0) tine_close(race.fds[i]);
    return fd < 0 ? race.error : fd;
}
