/* The one client of all servers. It starts the program whose name is its own plus "_server", loads
 * it as the case says, checks each reply, and prints the figure. */
#include <err.h>
#include <math.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "server.h"

#define TRIALS 5
#define BUSY_CONNECTIONS 64
#define IDLE_CONNECTIONS 10000
#define COMPUTING_CONNECTIONS 4
#define SAMPLES 2000
#define MEGABYTE 1000000

static pid_t server;
static clockid_t server_cpu;
static struct sockaddr_in address = {.sin_family = AF_INET};

static double seconds(clockid_t clock) {
    struct timespec now;
    if (clock_gettime(clock, &now) != 0) err(1, "clock_gettime");
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static _Noreturn void end_as_server_did(void) {
    int status;
    kill(server, SIGKILL);
    waitpid(server, &status, 0);
    exit(WIFEXITED(status) && WEXITSTATUS(status) ? WEXITSTATUS(status) : 1);
}

/* With one worker, the server and the client have a CPU each. */
static void keep_to_cpu(int rank) {
    cpu_set_t allowed, one;
    sched_getaffinity(0, sizeof allowed, &allowed);
    CPU_ZERO(&one);
    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed) && rank-- == 0) CPU_SET(cpu, &one);
    sched_setaffinity(0, sizeof one, &one);
}

static void start_server(const char *own_path, const char *mode, const char *count) {
    char *path;
    int ends[2];
    bool is_alone = strcmp(count, "1") == 0;
    if (asprintf(&path, "%s_server", own_path) < 0 || pipe(ends) || (server = fork()) < 0)
        err(1, "fork");
    if (server == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (is_alone) keep_to_cpu(1);
        dup2(ends[1], STDOUT_FILENO);
        execl(path, path, mode, count, NULL);
        _exit(1);
    }
    free(path);
    close(ends[1]);
    if (is_alone) keep_to_cpu(0);
    char port[16] = "";
    if (read(ends[0], port, sizeof port - 1) <= 0) end_as_server_did();
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    address.sin_port = htons((uint16_t)strtol(port, NULL, 10));
    clock_getcpuclockid(server, &server_cpu);
}

static int open_connection(void) {
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (fd < 0) exit(NOT_OFFERED);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (connect(fd, (struct sockaddr *)&address, sizeof address) != 0) end_as_server_did();
    return fd;
}

static void ask(int fd, const char *request) {
    if (send(fd, request, strlen(request), MSG_NOSIGNAL) < 0) end_as_server_did();
}

/* Returns when it arrived, on the real-time clock, if the socket has SO_TIMESTAMPNS. */
static double expect_reply(int fd) {
    char reply[2 * REPLY_SIZE];
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct timespec))];
    struct msghdr message = {.msg_iov = &(struct iovec){reply, sizeof reply},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    ssize_t size = recvmsg(fd, &message, 0);
    if (size <= 0) end_as_server_did();
    if (size != REPLY_SIZE || memcmp(reply, REPLY, REPLY_SIZE) != 0) exit(WRONG);
    struct timespec stamp = {0};
    if (message.msg_controllen) memcpy(&stamp, CMSG_DATA((struct cmsghdr *)control), sizeof stamp);
    return (double)stamp.tv_sec + (double)stamp.tv_nsec * 1e-9;
}

static int open_and_ask(void) {
    int fd = open_connection();
    ask(fd, QUICK_REQUEST);
    expect_reply(fd);
    return fd;
}

/* The least time that `load` takes for each of `count`. */
static double time_each(clockid_t clock, void (*load)(long), long count) {
    double best = INFINITY;
    for (int trial = 0; trial < TRIALS; trial++) {
        double began = seconds(clock);
        load(count);
        best = fmin(best, seconds(clock) - began);
    }
    return best / (double)count;
}

static int loop, lone;

/* Each connection keeps one request in flight. */
static void open_loop(int connections, const char *request) {
    loop = epoll_create1(0);
    for (int i = 0; i < connections; i++) {
        int fd = open_and_ask();
        epoll_ctl(loop, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.fd = fd}});
        ask(fd, request);
    }
}

static void keep_asking(long count, const char *request) {
    while (count > 0) {
        struct epoll_event events[BUSY_CONNECTIONS];
        int ready =
            epoll_wait(loop, events, count < BUSY_CONNECTIONS ? (int)count : BUSY_CONNECTIONS, -1);
        for (int i = 0; i < ready; i++, count--) {
            expect_reply(events[i].data.fd);
            ask(events[i].data.fd, request);
        }
    }
}

static void ask_quickly(long count) { keep_asking(count, QUICK_REQUEST); }

static double ask_after_pause(void) {
    usleep(1000);
    double began = seconds(CLOCK_REALTIME);
    ask(lone, QUICK_REQUEST);
    return expect_reply(lone) - began;
}

static void ask_seldom(long count) {
    while (count--) ask_after_pause();
}

static void come_and_go(long count) {
    enum { AT_ONCE = 16 };
    for (int fds[AT_ONCE]; count > 0; count -= AT_ONCE) {
        for (int i = 0; i < AT_ONCE; i++) ask(fds[i] = open_connection(), QUICK_REQUEST);
        for (int i = 0; i < AT_ONCE; i++) expect_reply(fds[i]), close(fds[i]);
    }
}

/* Byte i of the stream is i % 251, and the ends of each piece are checked. */
static void echo_megabytes(long count) {
    static unsigned char out[BLOCK_SIZE + 251], in[BLOCK_SIZE];
    for (size_t i = 0; i < sizeof out; i++) out[i] = (unsigned char)(i % 251);
    const long total = count * MEGABYTE, window = 8L * BLOCK_SIZE;
    for (long sent = 0, got = 0; got < total;) {
        long wanted = sent - got >= window        ? 0
                      : total - sent < BLOCK_SIZE ? total - sent
                                                  : BLOCK_SIZE;
        ssize_t size = wanted ? send(lone, out + sent % 251, (size_t)wanted, MSG_DONTWAIT) : 0;
        if (size > 0) {
            sent += size;
            continue;
        }
        if ((size = recv(lone, in, sizeof in, 0)) <= 0) end_as_server_did();
        if (in[0] != got % 251 || in[size - 1] != (got + size - 1) % 251) exit(WRONG);
        got += size;
    }
}

static double server_bytes(void) {
    char path[64], line[256];
    snprintf(path, sizeof path, "/proc/%d/status", server);
    FILE *status = fopen(path, "r");
    if (!status) end_as_server_did();
    double kib = 0;
    while (fgets(line, sizeof line, status))
        if (!strncmp(line, "VmRSS:", 6) || !strncmp(line, "VmPTE:", 6))
            kib += strtod(line + 6, NULL);
    fclose(status);
    return 1024 * kib;
}

static double stay_idle(bool weighs) {
    double before = server_bytes();
    for (int i = 0; i < IDLE_CONNECTIONS; i++) open_and_ask();
    usleep(200000);
    if (weighs) return fmax((server_bytes() - before) / IDLE_CONNECTIONS, 1);
    double began = seconds(server_cpu);
    sleep(1);
    return fmax(seconds(server_cpu) - began, 1e-6); /* the driver takes zero for no figure */
}

static atomic_long fibs;

static void *ask_for_fibs(void *unused) {
    for (;; fibs++) keep_asking(1, FIB_REQUEST);
    return unused;
}

static int compare(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The kernel dates each reply, since the client's own wait for a busy CPU is not the server's. */
static double ask_beside_fibs(bool times_fibs) {
    static double waits[SAMPLES];
    setsockopt(lone, SOL_SOCKET, SO_TIMESTAMPNS, &(int){1}, sizeof(int));
    usleep(100000); /* the kernel starts dating packets a little later */
    open_loop(COMPUTING_CONNECTIONS, FIB_REQUEST);
    pthread_create(&(pthread_t){0}, NULL, ask_for_fibs, NULL);
    double began = seconds(CLOCK_MONOTONIC);
    size_t count = 0;
    for (; count < SAMPLES && seconds(CLOCK_MONOTONIC) - began < 5; count++)
        waits[count] = ask_after_pause();
    qsort(waits, count, sizeof *waits, compare);
    if (waits[0] < 0) errx(1, "a reply had no date");
    return times_fibs ? (seconds(CLOCK_MONOTONIC) - began) / (double)fibs : waits[count * 99 / 100];
}

static const char *chosen;

static bool is(const char *name) { return strcmp(chosen, name) == 0; }

static double run_case(void) {
    lone = is("bulk") ? open_connection() : open_and_ask();
    if (is("reply") || is("lone_reply"))
        open_loop(is("reply") ? BUSY_CONNECTIONS : 1, QUICK_REQUEST);
    if (is("reply")) return time_each(server_cpu, ask_quickly, 30000);
    if (is("lone_reply")) return time_each(server_cpu, ask_quickly, 5000);
    if (is("rare_reply")) return time_each(server_cpu, ask_seldom, 200);
    if (is("connect")) return time_each(CLOCK_MONOTONIC, come_and_go, 1600);
    if (is("connect_cpu")) return time_each(server_cpu, come_and_go, 1600);
    if (is("bulk")) return time_each(CLOCK_MONOTONIC, echo_megabytes, 300);
    if (is("idle_memory") || is("idle_cpu")) return stay_idle(is("idle_memory"));
    if (is("busy_p99") || is("busy_fib")) return ask_beside_fibs(is("busy_fib"));
    errx(2, "no case is named %s", chosen);
}

int main(int argc, char **argv) {
    if (argc != 3) errx(2, "takes a case and a number of workers");
    chosen = argv[1];
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    start_server(argv[0], is("bulk") ? "echo" : "http", argv[2]);
    printf("%.15f\n", run_case());
}
