#include "http.h"

#include <ctype.h>
#include <err.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "http_request.h"

#define LINGER TINE_SEC

struct http_response http_text(int status, const char *format, ...) {
    struct http_response response = {.status = status};
    va_list arguments;
    va_start(arguments, format);
    /* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): only after another file, in one run. */
    vsnprintf(response.text, sizeof response.text, format, arguments);
    va_end(arguments);
    return response;
}

bool http_path_is(const struct http_request *request, const char *path) {
    size_t length = strcspn(request->target, "?");
    return length == strlen(path) && memcmp(request->target, path, length) == 0;
}

long http_number(const struct http_request *request, const char *name, long otherwise, long most) {
    size_t length = strlen(name);
    for (char *at = strchr(request->target, '?'); at; at = strchr(at + 1, '&')) {
        if (strncmp(at + 1, name, length) != 0 || at[length + 1] != '=') continue;
        char *digits = at + length + 2, *end;
        long number = strtol(digits, &end, 10);
        return isdigit((unsigned char)*digits) && (!*end || *end == '&') && number <= most ? number
                                                                                           : -1;
    }
    return otherwise;
}

static bool send_response(struct incoming *incoming, const struct http_response *response,
                          bool stays_open) {
    const char *body = response->body ? response->body : response->text;
    size_t size = response->body ? response->body_size : strlen(body);
    char head[256], date[32];
    strftime(date, sizeof date, "%a, %d %b %Y %T GMT",
             gmtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
    int head_size =
        snprintf(head, sizeof head,
                 "HTTP/1.1 %d %s\r\nDate: %s\r\nContent-Type: text/plain\r\n"
                 "X-Content-Type-Options: nosniff\r\nContent-Length: %zu\r\n"
                 "Connection: %s\r\n\r\n",
                 response->status, llhttp_status_name((llhttp_status_t)response->status), date,
                 size, stays_open ? "keep-alive" : "close");
    struct iovec parts[] = {{head, (size_t)head_size}, {(void *)body, size}};
    return tine_writev_all(incoming->fd, parts, incoming->parser.method == HTTP_HEAD ? 1 : 2, NULL,
                           tine_in(incoming->server->client_timeout)) == 0;
}

/* Closing with input unread would send a reset, which can overtake the reply. */
static void linger(struct incoming *incoming) {
    shutdown(incoming->fd, SHUT_WR);
    for (tine_time deadline = tine_in(LINGER); tine_now() < deadline;)
        if (tine_read(incoming->fd, incoming->buffer, sizeof incoming->buffer, deadline) <= 0)
            return;
}

/* Returns whether the connection stays open. A drain cancels `scope`, and this is shielded. */
static bool answer(struct incoming *incoming, tine_scope *scope) {
    TINE_SHIELD;
    /* The drain may have come just after a request. */
    if (!http_await_request(incoming, TINE_NO_WAIT)) return false;
    struct http_request request;
    int refusal = http_read_request(incoming, &request);
    bool stays_open = false;
    if (refusal >= 0) {
        struct http_response response =
            refusal ? http_text(refusal, "%s\n", llhttp_status_name((llhttp_status_t)refusal))
                    : incoming->server->handle(&request);
        stays_open = !refusal && llhttp_should_keep_alive(&incoming->parser) &&
                     !tine_scope_is_cancelled(scope);
        if (!send_response(incoming, &response, stays_open))
            stays_open = false;
        else if (!stays_open)
            linger(incoming);
    }
    http_forget_request(incoming);
    return stays_open;
}

struct service {
    const struct http_server *server;
    int listener;
    tine_scope *connections;
};

static void converse(int fd, void *raw) {
    struct service *service = raw;
    struct incoming incoming = {.server = service->server, .fd = fd};
    while (http_await_request(&incoming, tine_in(service->server->client_timeout)) ||
           tine_cancelled())
        if (!answer(&incoming, service->connections)) return;
}

static int accept_all(void *raw) {
    struct service *service = raw;
    int error =
        tine_serve(service->connections, service->listener, converse, service, TINE_FOREVER);
    if (error != -ECANCELED) errx(1, "cannot accept: %s", strerror(-error));
    return tine_close(service->listener);
}

void http_serve(const struct http_server *server) {
    tine_signals *stop;
    int error = tine_signals_new((int[]){SIGINT, SIGTERM}, 2, &stop);
    struct service service = {
        server, error ? error : tine_listen(server->host, server->port, NULL, TINE_FOREVER), NULL};
    if (service.listener < 0)
        errx(1, "cannot listen on port %d: %s", server->port,
             service.listener == -ENXIO ? "there is no such host" : strerror(-service.listener));
    printf("listening on port %d\n", tine_local_port(service.listener));
    fflush(stdout);

    TINE_SCOPE(connections, .keep_going = true);
    service.connections = connections;
    if (tine_spawn(connections, accept_all, &service) != 0) errx(1, "out of memory");
    tine_signals_wait(stop, TINE_FOREVER);
    tine_signals_free(stop); /* so that a second signal ends the process at once */
    tine_scope_cancel(connections);
}
