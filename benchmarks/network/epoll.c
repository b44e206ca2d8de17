/* The least that a server can do: a loop for each worker, and no state for a connection. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "server.h"

static int accepting, loops[64];

static void watch(int loop, int fd) {
    epoll_ctl(loop, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.fd = fd}});
}

static void answer(int fd) {
    char buffer[BLOCK_SIZE];
    ssize_t size = recv(fd, buffer, echoes ? BLOCK_SIZE : REQUEST_SIZE, 0);
    if (size <= 0)
        close(fd);
    else if (echoes)
        send_all(fd, buffer, (size_t)size);
    else if (asks_for_fib(buffer))
        exit(NOT_OFFERED);
    else
        send_all(fd, REPLY, REPLY_SIZE);
}

static void *run_loop(void *loop) {
    for (unsigned accepted = 0;;) {
        struct epoll_event events[256];
        int count = epoll_wait(*(int *)loop, events, 256, -1);
        for (int i = 0; i < count; i++)
            if (events[i].data.fd == accepting)
                watch(loops[accepted++ % workers], accept(accepting, NULL, NULL));
            else
                answer(events[i].data.fd);
    }
    return NULL;
}

void serve(int listener) {
    for (unsigned i = 0; i < workers; i++) loops[i] = epoll_create1(0);
    for (unsigned i = 1; i < workers; i++)
        pthread_create(&(pthread_t){0}, NULL, run_loop, &loops[i]);
    watch(loops[0], accepting = listener);
    run_loop(&loops[0]);
}
