/* A slow service that knows prices and stock. */
#include "http.h"
#include "roles.h"

static struct http_response answer(const struct http_request *request) {
    long id = http_number(request, "id", 0, PRODUCTS);
    tine_sleep(UPSTREAM_DELAY_MS * TINE_MS);
    return http_text(200, "%ld\n", http_path_is(request, "/price") ? 100 + 7 * id : id % 13);
}

void run_upstream(void) {
    http_serve(&(struct http_server){
        .head_limit = 8 << 10, .body_limit = 1, .client_timeout = 60 * TINE_SEC, .handle = answer});
}
