/* A GET from the network suite's epoll server. Each caller has an easy handle of its own. */
#include <libgen.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <tine/adapters/curl.h>
#include <unistd.h>

#include "client.h"

#define BODY "hello\n"

static tine_curl *client;
static pid_t server;
static char url[64];

struct caller {
    CURL *easy;
    size_t matched; /* bytes of BODY */
};

static void start_server(void) {
    char folder[PATH_MAX] = "", path[PATH_MAX + 32], port[16] = "";
    expect(readlink("/proc/self/exe", folder, sizeof folder - 1) > 0);
    snprintf(path, sizeof path, "%s/network_epoll_server", dirname(folder));
    cpu_set_t cpus; /* the main thread's, since the caller may be a worker that is pinned */
    expect(sched_getaffinity(getpid(), sizeof cpus, &cpus) == 0);
    int ends[2];
    expect(pipe(ends) == 0);
    server = fork();
    if (server == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        sched_setaffinity(0, sizeof cpus, &cpus);
        dup2(ends[1], STDOUT_FILENO);
        execl(path, path, "http", "1", NULL);
        _exit(1);
    }
    close(ends[1]);
    expect(server > 0 && read(ends[0], port, sizeof port - 1) > 0);
    close(ends[0]);
    snprintf(url, sizeof url, "http://127.0.0.1:%ld/", strtol(port, NULL, 10));
}

static void open_client(int callers) {
    /* curl_easy_perform keeps a pair of sockets beside each connection. */
    struct rlimit files;
    expect(getrlimit(RLIMIT_NOFILE, &files) == 0);
    files.rlim_cur = files.rlim_max;
    need(files.rlim_cur > 4 * (rlim_t)callers && setrlimit(RLIMIT_NOFILE, &files) == 0);
    start_server();
    expect(curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK);
    if (!ON_THREADS) expect(tine_curl_new(NULL, &client) == 0);
}

static size_t match_body(const char *bytes, size_t one, size_t size, void *raw) {
    struct caller *caller = raw;
    if (size > strlen(BODY) - caller->matched || memcmp(bytes, &BODY[caller->matched], size) != 0)
        return 0;
    caller->matched += size;
    return one * size;
}

static void *begin(void) {
    struct caller *caller = malloc(sizeof *caller);
    if (!caller) abort();
    caller->easy = curl_easy_init();
    expect(curl_easy_setopt(caller->easy, CURLOPT_URL, url) == CURLE_OK);
    curl_easy_setopt(caller->easy, CURLOPT_PROXY, ""); /* whatever the environment says */
    curl_easy_setopt(caller->easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(caller->easy, CURLOPT_WRITEFUNCTION, match_body);
    curl_easy_setopt(caller->easy, CURLOPT_WRITEDATA, caller);
    return caller;
}

static bool call(void *raw) {
    struct caller *caller = raw;
    caller->matched = 0;
    bool failed = ON_THREADS ? curl_easy_perform(caller->easy) != CURLE_OK
                             : tine_curl_perform(client, caller->easy, NULL, TINE_FOREVER) != 0;
    return !failed && caller->matched == strlen(BODY);
}

static void end(void *raw) {
    struct caller *caller = raw;
    curl_easy_cleanup(caller->easy);
    free(caller);
}

static void close_client(void) {
    tine_curl_free(client);
    kill(server, SIGKILL);
    waitpid(server, NULL, 0);
}

const struct client curl_client = {open_client, begin, call, end, close_client};
