#include "io/operation.h"

#include "io/blocking.h"

struct attempt {
    struct operation *operation;
    const struct request *request;
    int direction;
    ssize_t result;
    struct poller *woken_by; /* then it owes the next waiter a wake-up */
    tine_time pause;
};

static bool is_closed(struct operation *operation) {
    return load_relaxed(&operation->descriptor->generation) != operation->generation ||
           operation->descriptor->is_draining;
}

/* It is a user only from here, so that a close need not wait for the spare threads' queue. */
static void perform(void *raw) {
    struct attempt *attempt = raw;
    struct descriptor *descriptor = attempt->operation->descriptor;
    struct queue claimed = {0};
    attempt->result = -EBADF;
    spin_lock(&descriptor->source.lock);
    if (!is_closed(attempt->operation)) {
        descriptor->users++;
        spin_unlock(&descriptor->source.lock);
        attempt->result = tine__request_perform(attempt->request, attempt->operation->kind,
                                                &descriptor->is_taken[attempt->direction]);
        spin_lock(&descriptor->source.lock);
        if (--descriptor->users == 0 && descriptor->is_draining)
            tine__wake_all(descriptor, &claimed);
    }
    unlock_and_resume(current_fiber(), descriptor, &claimed);
}

/* Begins and ends with the lock. */
OUT_OF_LINE static void perform_aside(struct operation *operation, struct attempt *attempt) {
    attempt->result = -EBADF;
    if (is_closed(operation)) return;
    spin_unlock(&operation->descriptor->source.lock);
    int error = tine__call_aside(operation->self, perform, attempt, operation->deadline);
    /* With no thread to be had, holding the worker is better than failing. */
    if (error == -EAGAIN)
        perform(attempt);
    else if (error)
        attempt->result = error;
    spin_lock(&operation->descriptor->source.lock);
}

/* A background job that reads its terminal should stop, and gets EIO if it blocks that signal. */
OUT_OF_LINE static ssize_t try_with_job_control(struct operation *operation,
                                                const struct request *request) {
    struct worker *home = operation->self->home;
    if (!home || request->verb != READ || sigismember(&home->scheduler->origin.blocked, SIGTTIN))
        return -EIO;
    tine__thread_block_signal(SIGTTIN, false);
    ssize_t result = tine__request_try(request, operation->kind);
    tine__thread_block_signal(SIGTTIN, true);
    return result;
}

/* Begins and ends with the lock. Returns whether an event came meanwhile. */
static ALWAYS_INLINE bool make_attempt(struct operation *operation, struct attempt *attempt,
                                       size_t size) {
    struct descriptor *descriptor = operation->descriptor;
    const struct request *request = attempt->request;
    uint32_t edges = descriptor->edges[attempt->direction];
    bool may_remember = !descriptor->closers;
    int kind = descriptor->kind;
    descriptor->users++;
    spin_unlock(&descriptor->source.lock);

    if (unlikely(kind == UNCLASSIFIED)) kind = tine__classify(request->fd);
    operation->kind = kind < 0 ? UNCLASSIFIED : (enum file_kind)kind;
    bool reads_nothing = !size && request->verb == READ && !request->address;
    attempt->result =
        kind < 0 || reads_nothing ? MIN(kind, 0) : request_try(request, operation->kind);
    if (unlikely(attempt->result == -EIO) && kind == STREAM_FILE)
        attempt->result = try_with_job_control(operation, request);

    spin_lock(&descriptor->source.lock);
    descriptor->users--;
    if (unlikely(attempt->result == NEEDS_A_THREAD)) perform_aside(operation, attempt);
    bool has_moved = descriptor->edges[attempt->direction] != edges;
    if (may_remember && !is_closed(operation)) {
        descriptor->kind = (uint8_t)operation->kind;
        if (request->verb == READ)
            descriptor->is_empty = kind == TCP_SOCKET && !has_moved && attempt->result > 0 &&
                                   (size_t)attempt->result < size;
    }
    return has_moved;
}

/* Whether it failed for a reason whose end brings no event. A Unix datagram socket hears nothing of
 * room at a peer that it is not connected to. */
static bool is_shortage(const struct attempt *attempt) {
    ssize_t error = -attempt->result;
    const struct request *request = attempt->request;
    if (request->verb == WRITE)
        return error == EAGAIN && request->address && request->address->sa_family == AF_UNIX;
    return request->verb == ACCEPT &&
           (error == EMFILE || error == ENFILE || error == ENOBUFS || error == ENOMEM);
}

/* The waits begin and end with the lock, and return 0 to try again, -ETIMEDOUT or -ECANCELED. */

/* Only a close ends it early. */
static int nap(struct operation *operation, struct attempt *attempt) {
    int error = await_descriptor(operation->descriptor, WATCHERS,
                                 &(struct waiter){.fiber = operation->self},
                                 next_look(&attempt->pause, operation->deadline), 0);
    return error == -ETIMEDOUT && !has_expired(operation->deadline) ? 0 : error;
}

static int await_event(struct operation *operation, struct attempt *attempt) {
    struct descriptor *descriptor = operation->descriptor;
    if (operation->deadline <= TINE_NO_WAIT) return -ETIMEDOUT;
    struct waiter waiter = {.fiber = operation->self};
    int error =
        tine__watch_descriptor(descriptor, attempt->request->fd, attempt->direction, 0, &waiter);
    if (error == -EPERM && !descriptor->closers && descriptor->kind != STORED_FILE)
        return descriptor->kind = STORED_FILE, 0;
    if (error) return nap(operation, attempt);
    error = await_descriptor(descriptor, attempt->direction, &waiter, operation->deadline, 0);
    stop_watching_descriptor(&waiter);
    if (!error) attempt->woken_by = waiter.data;
    return error;
}

static void wake_others(struct operation *operation, struct attempt *attempt,
                        struct queue *claimed) {
    struct descriptor *descriptor = operation->descriptor;
    if (unlikely(descriptor->is_draining) && !descriptor->users)
        tine__wake_all(descriptor, claimed);
    else if (attempt->woken_by && descriptor->waiters[attempt->direction].first)
        tine__wake_next(descriptor, attempt->direction, attempt->woken_by, claimed);
    attempt->woken_by = NULL;
}

ssize_t tine__operate(struct operation *operation, const struct request *request, size_t size) {
    struct descriptor *descriptor = operation->descriptor;
    struct attempt attempt = {.operation = operation,
                              .request = request,
                              .direction = request->verb == WRITE ? WRITERS : READERS};
    struct queue claimed = {0};
    if (wait_begin(operation->self)) return -ECANCELED;
    spin_lock(&descriptor->source.lock);
    int error = 0;
    /* This saves the system call that would only say EAGAIN; but a timeout must be sure. */
    if (request->verb == READ && descriptor->is_empty && !descriptor->is_irregular && size &&
        !is_closed(operation) && await_event(operation, &attempt) == -ECANCELED)
        error = -ECANCELED;
    while (!error && !is_closed(operation)) {
        bool has_moved = make_attempt(operation, &attempt, size);
        bool must_nap = unlikely(attempt.result < 0) && is_shortage(&attempt);
        bool must_wait = attempt.result == -EAGAIN && !must_nap;
        if (likely(!must_wait && !must_nap)) {
            wake_others(operation, &attempt, &claimed);
            unlock_and_resume(operation->self, descriptor, &claimed);
            return attempt.result;
        }
        if (must_nap) {
            /* They must not sleep through a connection that we may give up on. */
            wake_others(operation, &attempt, &claimed);
            unlock_and_resume(operation->self, descriptor, &claimed);
            spin_lock(&descriptor->source.lock);
        }
        if (is_closed(operation) || (must_wait && has_moved && !has_expired(operation->deadline)))
            continue;
        error = must_wait ? await_event(operation, &attempt) : nap(operation, &attempt);
    }
    wake_others(operation, &attempt, &claimed);
    unlock_and_resume(operation->self, descriptor, &claimed);
    return error ? error : -EBADF;
}
