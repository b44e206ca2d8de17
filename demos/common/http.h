/* A small HTTP/1.1 server. Each connection is a coroutine, so a handler may wait and fork. */
#ifndef DEMO_HTTP_H
#define DEMO_HTTP_H

#include <tine.h>

struct http_request {
    const char *method;
    char *target; /* the path and the query */
    char *body;
    size_t body_size;
};

/* A plain value. */
struct http_response {
    int status;
    const char *body; /* lasts as long as the request; NULL means `text` */
    size_t body_size;
    char text[128];
};

struct http_server {
    const char *host; /* NULL for loopback */
    int port;
    size_t head_limit, body_limit; /* bytes of a request */
    tine_time client_timeout;      /* to begin a request, to finish it, and to take the reply */
    struct http_response (*handle)(const struct http_request *request);
};

/* Prints its port and serves. At SIGTERM or SIGINT it stops accepting, hangs up on idle clients,
 * and returns when the requests in progress have been answered. Exits if it cannot start. */
void http_serve(const struct http_server *server);

__attribute__((format(printf, 2, 3))) struct http_response http_text(int status, const char *format,
                                                                     ...);

bool http_path_is(const struct http_request *request, const char *path);

/* A whole number from the query, or `otherwise` if it is absent; -1 if it is not from 0 to `most`.
 */
long http_number(const struct http_request *request, const char *name, long otherwise, long most);

#endif
