/* The async-request pattern of Java's servlets. A handler hands a future to another coroutine or
 * thread, which completes it later with a `struct http_response`. */
#ifndef DEMO_ASYNC_REQUEST_H
#define DEMO_ASYNC_REQUEST_H

#include "http.h"

/* Called in this order, each at most once. The first and last are always called, and at most one of
 * the others. */
struct async_listener {
    void (*on_start)(const struct http_request *request);
    void (*on_timeout)(const struct http_request *request);
    void (*on_error)(const struct http_request *request, int error);
    void (*on_complete)(const struct http_request *request, int status);
};

/* Waits for the response. At the timeout it fails the future, so that its producer can stop and a
 * late response is refused. */
struct http_response await_response(const struct http_request *request, tine_future *future,
                                    tine_time timeout, const struct async_listener *listener);

#endif
