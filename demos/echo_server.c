/* Each connection is a coroutine of straight-line code. */
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <tine.h>

#include "demo.h"

static const char usage[] =
    "usage: echo_server [--port PORT]\n"
    "Sends back whatever it is sent, on loopback (default port 7007; 0 for any), until Ctrl-C.\n";

static void echo(int fd, void *unused) {
    (void)unused;
    char bytes[16384];
    for (ssize_t size; (size = tine_read(fd, bytes, sizeof bytes, TINE_FOREVER)) > 0;)
        if (tine_write_all(fd, bytes, (size_t)size, NULL, tine_in(60 * TINE_SEC)) != 0) return;
}

static int serve(void *listener) {
    TINE_SCOPE(connections);
    return tine_serve(connections, *(int *)listener, echo, NULL, TINE_FOREVER);
}

int main(int argc, char **argv) {
    static const struct option options[] = {
        {"port", required_argument, NULL, 'p'}, {"help", no_argument, NULL, 'h'}, {0}};
    int port = 7007;
    while (next_option(argc, argv, options, usage) != -1)
        port = (int)number_in_range(optarg, 0, 65535, "PORT");
    if (optind < argc) exit_with_usage(usage);
    tine_signals *stop;
    int error = tine_signals_new((int[]){SIGINT, SIGTERM}, 2, &stop);
    int listener = error ? error : tine_listen(NULL, port, NULL, TINE_FOREVER);
    if (listener < 0) errx(1, "cannot listen on port %d: %s", port, strerror(-listener));
    printf("listening on port %d\n", tine_local_port(listener));
    fflush(stdout);

    TINE_SCOPE(server);
    if (tine_spawn(server, serve, &listener) != 0) errx(1, "out of memory");
    tine_signals_wait(stop, TINE_FOREVER);
    tine_signals_free(stop);
    tine_scope_cancel(server); /* which reaches every connection */
}
