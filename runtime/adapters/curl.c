/* A client is several lanes. Each is a multi handle, an epoll set of its sockets, and a mutex.
 *
 * A lane has no coroutine of its own, which would cost a lone caller two hand-overs. A caller
 * starts its own transfer. Then, if the lane has no leader, it leads: it waits for the epoll set
 * and libcurl's timer, and drives every transfer. The others follow: each sleeps until its transfer
 * is finished, or it is asked to lead. Whoever leaves a lane that has no leader asks a follower.
 *
 * The epoll set would cost a lone caller three system calls a transfer, so a lane's only socket is
 * kept out of it, and waited for directly. Nobody else runs libcurl during such a wait, since that
 * might close the socket; a newcomer rings the bell instead. */
#define CURL_DISABLE_DEPRECATION /* nothing has replaced curl_multi_socket_all */

#include <pthread.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <tine/adapters/curl.h>
#include <unistd.h>

#include "base/list.h"

#define BUCKETS 256
#define EVENTS_AT_ONCE 64
#define KEPT_FOR_EACH_CALLER 4

/* A TLS handshake can take far longer than this, and so can a crowd of them. */
#define LONGEST_WORK TINE_MS

/* libcurl has states with no socket and no timer, such as a pause. curl_easy_perform looks as
 * often.
 */
#define SWEEP_INTERVAL TINE_SEC

/* To start a transfer, libcurl walks the host's connections. So crowds spill into spare lanes. */
#define FULL_LANE 64
#define SPARE_LANES 30

/* On its caller's stack, and guarded by its lane's mutex. It is listed until it is finished. */
struct transfer {
    CURL *easy;
    struct link in_lane, in_bucket;
    tine_semaphore nudges; /* not a tine_cond, whose wait may give way with the mutex held */
    int error;
    CURLcode code;
};

struct lane {
    alignas(CACHE_LINE) atomic_uint callers;
    _Atomic pthread_t thread; /* that last found it idle; a hint, and harmless if wrong */

    tine_mutex mutex; /* guards the rest */
    CURLM *multi;     /* NULL until the first call */
    tine_chan *bell;  /* wakes the leader */
    int epoll;
    unsigned watched; /* sockets in the set; too high if one was closed there, which is harmless */
    int lone_socket, lone_events; /* one that is not in the set, if there are any events */
    int failure; /* after which libcurl may miss events, so every transfer must end */
    unsigned most_callers;
    tine_time timer, leader_wakes_at, sweep_at;
    struct transfer *leader;
    struct list transfers;        /* newest first */
    struct list buckets[BUCKETS]; /* the same by handle, since CURLOPT_PRIVATE is the user's */
};

struct tine_curl {
    tine_curl_options options;
    struct lane lanes[];
};

static int error_of_transfer(CURLcode code) {
    switch (code) {
    case CURLE_OK:
        return 0;
    case CURLE_OPERATION_TIMEDOUT:
        return -ETIMEDOUT;
    case CURLE_OUT_OF_MEMORY:
        return -ENOMEM;
    case CURLE_COULDNT_CONNECT:
        return -ECONNREFUSED;
    case CURLE_UNSUPPORTED_PROTOCOL:
        return -EPROTONOSUPPORT;
    case CURLE_URL_MALFORMAT:
    case CURLE_BAD_FUNCTION_ARGUMENT:
        return -EINVAL;
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_RESOLVE_PROXY:
        return -ENXIO;
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
    case CURLE_GOT_NOTHING:
    case CURLE_PARTIAL_FILE:
        return -ECONNRESET;
    case CURLE_READ_ERROR:
    case CURLE_WRITE_ERROR:
    case CURLE_ABORTED_BY_CALLBACK:
        return -ECONNABORTED;
    default:
        return -EIO;
    }
}

static int error_of_multi(CURLMcode code) {
    if (code == CURLM_OK) return 0;
    if (code == CURLM_ADDED_ALREADY) return -EBUSY;
    return code == CURLM_OUT_OF_MEMORY ? -ENOMEM : -EIO;
}

static CURLcode nearest_code(int error) {
    switch (error) {
    case -ETIMEDOUT:
        return CURLE_OPERATION_TIMEDOUT;
    case -ECANCELED:
        return CURLE_ABORTED_BY_CALLBACK;
    case -ENOMEM:
        return CURLE_OUT_OF_MEMORY;
    case -EINVAL:
        return CURLE_BAD_FUNCTION_ARGUMENT;
    default:
        return CURLE_FAILED_INIT;
    }
}

_Static_assert(POLLIN == EPOLLIN && POLLOUT == EPOLLOUT, "events serve both kinds of wait");

/* This and open_lane are out of line, since a caller that migrates must not keep errno's address.
 */
OUT_OF_LINE static void watch(struct lane *lane, int fd, int events) {
    struct epoll_event event = {(uint32_t)events, {.fd = fd}};
    if (epoll_ctl(lane->epoll, EPOLL_CTL_ADD, fd, &event) == 0)
        lane->watched++;
    else if (errno != EEXIST || epoll_ctl(lane->epoll, EPOLL_CTL_MOD, fd, &event) != 0)
        lane->failure = -errno;
}

/* libcurl may have closed it already, and the number gone to another file. That file cannot be in
 * this lane's set, so the kernel only says no; but ThreadSanitizer would take epoll_ctl for a use.
 */
static void unwatch(struct lane *lane, int fd) {
    if (syscall(SYS_epoll_ctl, lane->epoll, EPOLL_CTL_DEL, fd, NULL) == 0) lane->watched--;
}

static int on_socket(CURL *easy, curl_socket_t fd, int what, void *raw, void *unused) {
    (void)easy, (void)unused;
    struct lane *lane = raw;
    int events = (what & CURL_POLL_IN ? POLLIN : 0) | (what & CURL_POLL_OUT ? POLLOUT : 0);
    if (lane->lone_events ? fd == lane->lone_socket : !lane->watched && !lane->leader) {
        lane->lone_socket = fd;
        lane->lone_events = events;
    } else if (events) {
        watch(lane, fd, events);
    } else {
        unwatch(lane, fd);
    }
    return 0;
}

static int on_timer(CURLM *multi, long milliseconds, void *raw) {
    (void)multi;
    struct lane *lane = raw;
    bool is_never = milliseconds < 0 || milliseconds > TINE_FOREVER / TINE_MS;
    lane->timer = is_never ? TINE_FOREVER : tine_in(milliseconds * TINE_MS);
    return 0;
}

OUT_OF_LINE static int open_lane(struct lane *lane, const tine_curl_options *options) {
    lane->epoll = epoll_create1(EPOLL_CLOEXEC);
    if (lane->epoll < 0) return -errno;
    lane->bell = tine_chan_new(0, 1);
    CURLM *multi = lane->multi = lane->bell ? curl_multi_init() : NULL;
    if (!multi) {
        tine_chan_free(lane->bell);
        close(lane->epoll);
        return -ENOMEM;
    }
    lane->timer = TINE_FOREVER;
    curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, on_socket);
    curl_multi_setopt(multi, CURLMOPT_SOCKETDATA, lane);
    curl_multi_setopt(multi, CURLMOPT_TIMERFUNCTION, on_timer);
    curl_multi_setopt(multi, CURLMOPT_TIMERDATA, lane);
    curl_multi_setopt(multi, CURLMOPT_MAX_TOTAL_CONNECTIONS, (long)options->max_connections);
    curl_multi_setopt(multi, CURLMOPT_MAX_HOST_CONNECTIONS, (long)options->max_host_connections);
    return 0;
}

static struct list *bucket_of(struct lane *lane, CURL *easy) {
    return &lane->buckets[slot_for((uintptr_t)easy, BUCKETS)];
}

static struct transfer *find_transfer(struct lane *lane, CURL *easy) {
    struct link *link = bucket_of(lane, easy)->first;
    while (CONTAINER_OF(link, struct transfer, in_bucket)->easy != easy) link = link->next;
    return CONTAINER_OF(link, struct transfer, in_bucket);
}

static struct transfer *newest_transfer(struct lane *lane) {
    struct link *first = lane->transfers.first;
    return first ? CONTAINER_OF(first, struct transfer, in_lane) : NULL;
}

static bool is_finished(const struct transfer *transfer) {
    return !link_is_listed(&transfer->in_lane);
}

/* If libcurl has not completed it, removing it closes its connection, or resets its stream. */
static void finish(struct lane *lane, struct transfer *transfer, int error, CURLcode code) {
    curl_multi_remove_handle(lane->multi, transfer->easy);
    list_remove(&lane->transfers, &transfer->in_lane);
    list_remove(bucket_of(lane, transfer->easy), &transfer->in_bucket);
    transfer->error = error;
    transfer->code = code;
    tine_semaphore_release(&transfer->nudges, 1);
}

static void act(struct lane *lane, curl_socket_t fd, uint32_t events) {
    int ready = (events & (EPOLLIN | EPOLLHUP) ? CURL_CSELECT_IN : 0) |
                (events & EPOLLOUT ? CURL_CSELECT_OUT : 0) |
                (events & EPOLLERR ? CURL_CSELECT_ERR : 0);
    int error = error_of_multi(curl_multi_socket_action(lane->multi, fd, ready, &(int){0}));
    if (error) lane->failure = error;
}

/* Follows every change to a lane: does what is due, and finishes the transfers that have ended. */
static void settle(struct lane *lane) {
    if (lane->timer <= tine_now() && !(lane->leader && lane->lone_events)) {
        lane->timer = TINE_FOREVER;
        act(lane, CURL_SOCKET_TIMEOUT, 0);
    }
    for (CURLMsg *done; (done = curl_multi_info_read(lane->multi, &(int){0}));)
        finish(lane, find_transfer(lane, done->easy_handle), error_of_transfer(done->data.result),
               done->data.result);
    while (lane->failure && newest_transfer(lane))
        finish(lane, newest_transfer(lane), lane->failure, nearest_code(lane->failure));
    lane->failure = 0;
}

/* Rings only afterwards: a send may give way, and every caller would then queue at the mutex. */
static void unlock(struct lane *lane) {
    bool rings = lane->leader && (is_finished(lane->leader) || lane->timer < lane->leader_wakes_at);
    tine_mutex_unlock(&lane->mutex);
    if (!rings) return;
    TINE_SHIELD;
    tine_chan_send(lane->bell, NULL, TINE_NO_WAIT);
}

/* The shields here and below keep one caller's cancellation from the callbacks of the others. */
static int start(struct lane *lane, struct transfer *transfer) {
    TINE_SHIELD;
    /* Else libcurl swaps the process's SIGPIPE handler round each step, which threads race over. */
    curl_easy_setopt(transfer->easy, CURLOPT_NOSIGNAL, 1L);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    /* Else removing a handle joins the thread of its look-up. Detached, that frees its own data. */
    curl_easy_setopt(transfer->easy, CURLOPT_QUICK_EXIT, 1L);
#endif
    /* libcurl's default goes by the handles it has now, and so closes connections in every lull. */
    unsigned callers = load_relaxed(&lane->callers);
    lane->most_callers = MAX(lane->most_callers, callers);
    curl_multi_setopt(lane->multi, CURLMOPT_MAXCONNECTS,
                      (long)lane->most_callers * KEPT_FOR_EACH_CALLER);
    int error = error_of_multi(curl_multi_add_handle(lane->multi, transfer->easy));
    if (error) return error;
    if (!lane->transfers.first) lane->sweep_at = tine_in(SWEEP_INTERVAL);
    list_prepend(&lane->transfers, &transfer->in_lane);
    list_append(bucket_of(lane, transfer->easy), &transfer->in_bucket);
    settle(lane);
    return 0;
}

static void abandon(struct lane *lane, struct transfer *transfer, int error) {
    TINE_SHIELD;
    finish(lane, transfer, error, nearest_code(error));
    settle(lane);
}

/* The set is level-triggered, so the events that it has no time for come again. */
static void act_on_sockets(struct lane *lane, uint32_t ready) {
    struct epoll_event events[EVENTS_AT_ONCE];
    events[0] = (struct epoll_event){ready, {.fd = lane->lone_socket}};
    int count = lane->lone_events ? 1 : epoll_wait(lane->epoll, events, EVENTS_AT_ONCE, 0);
    tine_time end = tine_in(LONGEST_WORK);
    for (int i = 0; i < count && (!i || tine_now() < end); i++)
        act(lane, events[i].data.fd, events[i].events);
}

/* One wait, without the mutex, and the work that it brings. Leaves the deadline to its caller. */
static int lead(struct lane *lane, struct transfer *transfer, tine_time deadline) {
    if (lane->lone_events && (lane->watched || transfer->in_lane.next != &transfer->in_lane)) {
        watch(lane, lane->lone_socket, lane->lone_events);
        lane->lone_events = 0;
    }
    tine_case cases[] = {lane->lone_events ? tine_case_fd(lane->lone_socket, lane->lone_events)
                                           : tine_case_fd(lane->epoll, POLLIN),
                         tine_case_recv(lane->bell, NULL)};
    tine_time until =
        lane->failure ? TINE_NO_WAIT : MIN(MIN(lane->timer, lane->sweep_at), deadline);
    lane->leader = transfer;
    lane->leader_wakes_at = until;
    unlock(lane);
    int chosen = tine_select(cases, 2, until), ready = chosen < 0 ? chosen : cases[chosen].result;
    TINE_SHIELD;
    tine_mutex_lock(&lane->mutex, TINE_FOREVER);
    lane->leader = NULL;
    if (ready > 0) act_on_sockets(lane, (uint32_t)ready);
    if (tine_now() >= lane->sweep_at) {
        lane->sweep_at = tine_in(SWEEP_INTERVAL);
        curl_multi_socket_all(lane->multi, &(int){0});
    }
    settle(lane);
    return ready > 0 || ready == -ETIMEDOUT ? 0 : ready;
}

static int follow(struct lane *lane, struct transfer *transfer, tine_time deadline) {
    unlock(lane);
    int error = tine_semaphore_acquire(&transfer->nudges, 1, deadline);
    TINE_SHIELD;
    tine_mutex_lock(&lane->mutex, TINE_FOREVER);
    return error;
}

static void await_finish(struct lane *lane, struct transfer *transfer, tine_time deadline) {
    for (int error = 0; !is_finished(transfer);) {
        if (error || tine_now() >= deadline)
            abandon(lane, transfer, error ? error : -ETIMEDOUT);
        else if (lane->leader)
            error = follow(lane, transfer, deadline);
        else
            error = lead(lane, transfer, deadline);
    }
    /* The newest is likely to stay longest. */
    if (!lane->leader && newest_transfer(lane))
        tine_semaphore_release(&newest_transfer(lane)->nudges, 1);
}

/* A thread keeps to lanes of its own, so that its coroutines neither contend nor wake another
 * thread. Failing that it takes the first of the least busy, the likeliest to have connections. */
static struct lane *choose_lane(tine_curl *client) {
    pthread_t self = pthread_self();
    struct lane *best = client->lanes, *end = best + client->options.multi_handles;
    for (struct lane *lane = client->lanes; lane < end; lane++)
        if (pthread_equal(load_relaxed(&lane->thread), self) &&
            load_relaxed(&lane->callers) < FULL_LANE)
            return lane;
    for (struct lane *lane = client->lanes; lane < end; lane++)
        if (load_relaxed(&lane->callers) < load_relaxed(&best->callers)) best = lane;
    if (!load_relaxed(&best->callers)) store_relaxed(&best->thread, self);
    return best;
}

/* Returns 0 if the transfer was started, and then it holds its own result. */
static int run_transfer(tine_curl *client, struct transfer *transfer, tine_time deadline) {
    struct lane *lane = choose_lane(client);
    /* Else a caller whose replies come at once would make call after call while others wait. */
    if (lane->callers++) tine_yield();
    int error = tine_mutex_lock(&lane->mutex, deadline);
    if (!error) {
        if (tine_now() >= deadline) error = -ETIMEDOUT; /* send nothing that nobody will wait for */
        if (!error && !lane->multi) error = open_lane(lane, &client->options);
        if (!error) error = start(lane, transfer);
        if (!error) await_finish(lane, transfer, deadline);
        unlock(lane);
    }
    lane->callers--;
    return error;
}

int tine_curl_perform(tine_curl *client, CURL *easy, CURLcode *code, tine_time deadline) {
    struct transfer transfer = {.easy = easy};
    int error = client && easy ? run_transfer(client, &transfer, deadline) : -EINVAL;
    if (code) *code = error ? nearest_code(error) : transfer.code;
    return error ? error : transfer.error;
}

int tine_curl_new(const tine_curl_options *given, tine_curl **out) {
    tine_curl_options options = given ? *given : (tine_curl_options){0};
    if (!out || options.multi_handles > TINE_MAX_WORKERS || !RESERVED_IS_ZERO(&options))
        return -EINVAL;
    bool is_bounded = options.max_connections || options.max_host_connections;
    if (!options.multi_handles)
        options.multi_handles = is_bounded ? 1 : tine_workers() + SPARE_LANES;
    tine_curl *client =
        allocate_lines(sizeof *client + options.multi_handles * sizeof(struct lane));
    if (!client) return -ENOMEM;
    client->options = options;
    *out = client;
    return 0;
}

static int close_lane(void *raw) {
    struct lane *lane = raw;
    curl_multi_cleanup(lane->multi);
    tine_chan_free(lane->bell);
    close(lane->epoll);
    return 0;
}

void tine_curl_free(tine_curl *client) {
    if (!client) return;
    TINE_SHIELD;
    for (unsigned i = 0; i < client->options.multi_handles; i++) {
        struct lane *lane = &client->lanes[i];
        if (lane->callers) tine__die("tine_curl_free", "a transfer is in progress");
        /* Some protocols say goodbye, and block for the answer. */
        if (lane->multi && tine_blocking(close_lane, lane) != 0) close_lane(lane);
    }
    free(client);
}
