#include "async_request.h"

#include <string.h>

struct http_response await_response(const struct http_request *request, tine_future *future,
                                    tine_time timeout, const struct async_listener *listener) {
    listener->on_start(request);
    struct http_response response;
    int error = tine_future_await(future, &response, tine_in(timeout));
    /* A future is settled once, so this decides a race between the producer and the clock. */
    if (error && tine_future_fail(future, error) == -EALREADY)
        error = tine_future_await(future, &response, TINE_NO_WAIT);
    if (error == -ETIMEDOUT) {
        listener->on_timeout(request);
        response = http_text(503, "timed out\n");
    } else if (error) {
        listener->on_error(request, error);
        response = http_text(500, "%s\n", strerrordesc_np(-error));
    }
    listener->on_complete(request, response.status);
    return response;
}
