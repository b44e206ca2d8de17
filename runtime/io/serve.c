/* A coroutine for each connection. */
#include <tine/io.h>
#include <tine/locks.h>

#include "io/operation.h"
#include "sched/placement.h"

struct connection {
    void (*fallback)(void *); /* the job's argument points here */
    void (*handler)(int, void *);
    void *ctx;
    int fd;
    struct operation lifetime; /* the handler may have closed it, and the number gone to another */
};

static void hang_up(void *raw) {
    struct connection *connection = raw;
    tine__close_generation(connection->fd, connection->lifetime.descriptor,
                           connection->lifetime.generation);
    free(connection);
}

static int run_handler(void *raw) {
    struct connection *connection = raw;
    connection->handler(connection->fd, connection->ctx);
    hang_up(connection);
    return 0;
}

static void hand_over(tine_scope *scope, int fd, void (*handler)(int, void *), void *ctx) {
    struct connection *connection = allocate(sizeof *connection);
    if (connection) *connection = (struct connection){hang_up, handler, ctx, fd, {0}};
    if (connection && operation_begin(&connection->lifetime, fd, TINE_FOREVER) == 0 &&
        submit_with_fallback(current_fiber(), scope, run_handler, &connection->fallback) == 0)
        return;
    tine_close(fd);
    free(connection);
}

/* The scope's cancellation reaches only its members, so one stands in for the caller. */
struct lookout {
    void (*fallback)(void *);
    struct operation *accepting;
    tine_event may_leave, has_left;
};

static void leave(void *lookout) { tine_event_set(&((struct lookout *)lookout)->has_left); }

static int look_out(void *raw) {
    struct lookout *lookout = raw;
    if (tine_event_wait(&lookout->may_leave, TINE_FOREVER) == -ECANCELED) {
        struct descriptor *listener = lookout->accepting->descriptor;
        struct queue claimed = {0};
        spin_lock(&listener->source.lock);
        lookout->accepting->generation--; /* as if the listener had been closed */
        tine__wake_all(listener, &claimed);
        unlock_and_resume(current_fiber(), listener, &claimed);
    }
    leave(lookout);
    return 0;
}

int tine_serve(tine_scope *scope, int listener, void (*handler)(int, void *), void *ctx,
               tine_time deadline) {
    struct operation accepting;
    struct lookout lookout = {.fallback = leave, .accepting = &accepting};
    int error = scope && handler ? operation_begin(&accepting, listener, deadline) : -EINVAL;
    if (!error) error = submit_with_fallback(current_fiber(), scope, look_out, &lookout.fallback);
    if (error) return error;
    while (!error) {
        int fd = tine__accept_next(&accepting, listener, NULL);
        if (fd >= 0) hand_over(scope, fd, handler, ctx);
        /* A stream of connections would never let a wait see the deadline. */
        error = tine_scope_is_cancelled(scope) ? -ECANCELED
                : fd < 0                       ? fd
                : has_expired(deadline)        ? -ETIMEDOUT
                                               : 0;
    }
    tine_event_set(&lookout.may_leave);
    TINE_SHIELD;
    tine_event_wait(&lookout.has_left, TINE_FOREVER);
    return error;
}
