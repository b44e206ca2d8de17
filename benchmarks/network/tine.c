#include <fcntl.h>
#include <stdlib.h>
#include <tine.h>

#include "server.h"

TINE_TASK(long, fib, int);

static long fib(int n) {
    if (n < 2) return n;
    TINE_FORK(a, fib, n - 1);
    long b = fib(n - 2);
    return TINE_JOIN(a) + b;
}

static tine_time deadline(void) { return DEADLINES ? tine_in(30 * TINE_SEC) : TINE_FOREVER; }

static void converse(int fd, void *unused) {
    (void)unused;
    char buffer[echoes ? BLOCK_SIZE : REQUEST_SIZE];
    for (ssize_t size; (size = tine_read(fd, buffer, sizeof buffer, deadline())) > 0;) {
        if (!echoes && asks_for_fib(buffer)) check_fib(fib(FIB_ARGUMENT));
        if (tine_write_all(fd, echoes ? buffer : REPLY, echoes ? (size_t)size : REPLY_SIZE, NULL,
                           deadline()))
            exit(1);
    }
}

static int accept_all(void *listener) {
    TINE_SCOPE(connections, .migrate = MIGRATES);
    return tine_serve(connections, *(int *)listener, converse, NULL, TINE_FOREVER);
}

static int run(void *listener) {
    if (FROM_MAIN) return accept_all(listener);
    TINE_SCOPE(scope);
    return tine_spawn(scope, accept_all, listener);
}

void serve(int listener) {
    fcntl(listener, F_SETFL, O_NONBLOCK);
    tine_pool *pool;
    if (tine_pool_new(&(tine_pool_options){.workers = workers}, &pool) == 0)
        tine_pool_run(pool, run, &listener);
}
