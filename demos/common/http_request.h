/* Reads requests from a connection with llhttp, within the server's limits. */
#ifndef DEMO_HTTP_REQUEST_H
#define DEMO_HTTP_REQUEST_H

#include <llhttp.h>

#include "http.h"

/* Grows as bytes come, and always ends in a NUL. */
struct text {
    char *bytes;
    size_t size, capacity;
};

struct incoming {
    const struct http_server *server;
    int fd;
    llhttp_t parser;
    struct text target, body, field, value;
    bool has_head, is_complete, has_host, expects_continue;
    int refusal;       /* a status */
    size_t start, end; /* of the bytes that have been read and not parsed */
    char buffer[2048];
};

/* Waits for the first byte of a request, unless it has it. Returns whether it does. */
bool http_await_request(struct incoming *incoming, tine_time deadline);

/* Returns 0, the status to refuse the request with, or -1 if the client has gone. */
int http_read_request(struct incoming *incoming, struct http_request *out);

/* After each request. */
void http_forget_request(struct incoming *incoming);

#endif
