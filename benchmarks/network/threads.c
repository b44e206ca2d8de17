/* A thread for each connection. With ON_THREADS, its calls go through tine. */
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "server.h"

#if ON_THREADS
#include <tine.h>
#define recv(fd, buffer, size, flags) tine_read(fd, buffer, size, TINE_FOREVER)
#define send_all(fd, buffer, size) tine_write_all(fd, buffer, size, NULL, TINE_FOREVER)
#define close tine_close
#endif

static void *converse(void *connection) {
    int fd = (int)(intptr_t)connection;
    char buffer[echoes ? BLOCK_SIZE : REQUEST_SIZE];
    for (ssize_t size; (size = recv(fd, buffer, sizeof buffer, 0)) > 0;) {
        if (!echoes && asks_for_fib(buffer)) compute_serially();
        send_all(fd, echoes ? buffer : REPLY, echoes ? (size_t)size : REPLY_SIZE);
    }
    close(fd);
    return NULL;
}

void serve(int listener) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, 1 << 18);
    for (intptr_t fd; (fd = accept(listener, NULL, NULL)) >= 0;)
        /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        if (pthread_create(&(pthread_t){0}, &attributes, converse, (void *)fd) != 0) return;
    exit(NOT_OFFERED); /* it is out of descriptors */
}
