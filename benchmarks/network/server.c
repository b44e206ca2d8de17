#include "server.h"

#include <err.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>

bool echoes;
unsigned workers;

static long fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }

void check_fib(long result) {
    if (result != FIB_RESULT) exit(WRONG);
}

void compute_serially(void) {
    volatile int argument = FIB_ARGUMENT;
    check_fib(fib(argument));
}

void send_all(int fd, const char *bytes, size_t size) {
    if (send(fd, bytes, size, MSG_NOSIGNAL) != (ssize_t)size) err(1, "send");
}

int main(int argc, char **argv) {
    if (argc != 3) errx(2, "takes http or echo, and a number of workers");
    echoes = strcmp(argv[1], "echo") == 0;
    workers = (unsigned)strtoul(argv[2], NULL, 10);
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    if (setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) ||
        bind(listener, (struct sockaddr *)&address, sizeof address) || listen(listener, 4096) ||
        getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}))
        err(1, "listen");
    printf("%d\n", ntohs(address.sin_port));
    fflush(stdout);
    serve(listener);
}
