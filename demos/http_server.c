/* Requests that wait, and requests that compute, hold up no others; even on one worker. */
#include <stdatomic.h>
#include <stdio.h>

#include "async_request.h"
#include "demo.h"

static const char usage[] =
    "usage: http_server [--host HOST] [--port PORT] [--client-timeout MILLISECONDS]\n"
    "Serves on loopback, port 8080 (0 for any). SIGTERM or Ctrl-C drains it. A client has 10 s to\n"
    "send a request, with up to 8 KiB of head and 1 MiB of body.\n"
    "  /                  answers at once\n"
    "  /echo              sends the body back\n"
    "  /later?ms=8000     is answered by another coroutine, after that long\n"
    "  /thread?ms=8000    is answered by another thread\n"
    "  /fail              is failed by another coroutine\n"
    "  /fib?n=40          computes on all workers\n"
    "  /events            counts the callbacks of the four above\n"
    "Those four take &timeout=MILLISECONDS (default 10000, at most 60000).\n";

#define MINUTE_IN_MS 60000

static atomic_long starts, timeouts, errors, completions;

static void on_start(const struct http_request *request) { (void)request, starts++; }
static void on_timeout(const struct http_request *request) { (void)request, timeouts++; }
static void on_error(const struct http_request *request, int error) {
    (void)request, (void)error, errors++;
}
static void on_complete(const struct http_request *request, int status) {
    (void)request, (void)status, completions++;
}

static const struct async_listener counter = {on_start, on_timeout, on_error, on_complete};

struct job {
    tine_future *reply;
    long number;
};

static int answer_later(void *raw) {
    struct job *job = raw;
    /* This stands for slow work, which stops if the request times out. */
    tine_future_await(job->reply, NULL, tine_in(job->number * TINE_MS));
    struct http_response response = http_text(200, "done after %ld ms\n", job->number);
    tine_future_complete(job->reply, &response);
    return 0;
}

static int answer_from_thread(void *raw) {
    int error = tine_blocking(answer_later, raw);
    if (error) tine_future_fail(((struct job *)raw)->reply, error);
    return 0;
}

static int fail(void *job) { return tine_future_fail(((struct job *)job)->reply, -EIO), 0; }

TINE_TASK(long, fib, int);

static long fib(int n) {
    if (n < 2) return n;
    if (n > 20 && tine_cancelled()) return 0;
    TINE_FORK(a, fib, n - 1);
    long b = fib(n - 2);
    return TINE_JOIN(a) + b;
}

static int compute(void *raw) {
    struct job *job = raw;
    struct http_response response = http_text(200, "%ld\n", fib((int)job->number));
    tine_future_complete(job->reply, &response);
    return 0;
}

static struct http_response hand_over(const struct http_request *request, int (*producer)(void *),
                                      long number) {
    long timeout = http_number(request, "timeout", 10000, MINUTE_IN_MS);
    if (number < 0 || timeout < 0) return http_text(400, "a number in the query is out of range\n");
    struct job job = {tine_promise(sizeof(struct http_response), NULL), number};
    struct http_response response;
    {
        TINE_SCOPE(scope);
        int error = tine_spawn(scope, producer, &job);
        if (error) tine_future_fail(job.reply, error);
        response = await_response(request, job.reply, timeout * TINE_MS, &counter);
        tine_scope_cancel(scope);
    }
    tine_future_free(job.reply);
    return response;
}

static struct http_response route(const struct http_request *request) {
    if (http_path_is(request, "/")) return http_text(200, "hello\n");
    if (http_path_is(request, "/echo"))
        return (struct http_response){
            .status = 200, .body = request->body, .body_size = request->body_size};
    long delay = http_number(request, "ms", 8000, MINUTE_IN_MS);
    if (http_path_is(request, "/later")) return hand_over(request, answer_later, delay);
    if (http_path_is(request, "/thread")) return hand_over(request, answer_from_thread, delay);
    if (http_path_is(request, "/fail")) return hand_over(request, fail, 0);
    if (http_path_is(request, "/fib"))
        return hand_over(request, compute, http_number(request, "n", 40, 92));
    if (http_path_is(request, "/events"))
        return http_text(200, "start %ld timeout %ld error %ld complete %ld\n", (long)starts,
                         (long)timeouts, (long)errors, (long)completions);
    return http_text(404, "there is no such page\n");
}

int main(int argc, char **argv) {
    static const struct option options[] = {{"host", required_argument, NULL, 'a'},
                                            {"port", required_argument, NULL, 'p'},
                                            {"client-timeout", required_argument, NULL, 't'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    struct http_server server = {.port = 8080,
                                 .head_limit = 8 << 10,
                                 .body_limit = 1 << 20,
                                 .client_timeout = 10 * TINE_SEC,
                                 .handle = route};
    for (int option; (option = next_option(argc, argv, options, usage)) != -1;) {
        if (option == 'a') server.host = optarg;
        if (option == 'p') server.port = (int)number_in_range(optarg, 0, 65535, "PORT");
        if (option == 't')
            server.client_timeout =
                number_in_range(optarg, 1, MINUTE_IN_MS, "the timeout") * TINE_MS;
    }
    if (optind < argc) exit_with_usage(usage);
    http_serve(&server);
}
