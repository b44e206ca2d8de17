#include "http_request.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

static int append(struct incoming *incoming, struct text *text, const char *bytes, size_t size) {
    if (text->size + size >= text->capacity) {
        size_t capacity = 2 * (text->size + size) + 32;
        char *larger = realloc(text->bytes, capacity);
        if (!larger) return incoming->refusal = HTTP_STATUS_SERVICE_UNAVAILABLE, -1;
        *text = (struct text){larger, text->size, capacity};
    }
    memcpy(text->bytes + text->size, bytes, size);
    text->bytes[text->size += size] = '\0';
    return 0;
}

static int on_url(llhttp_t *parser, const char *bytes, size_t size) {
    struct incoming *incoming = parser->data;
    return append(incoming, &incoming->target, bytes, size);
}

/* Trailers come after the head, where no limit counts them, so they are not kept. */
static int on_field(llhttp_t *parser, const char *bytes, size_t size) {
    struct incoming *incoming = parser->data;
    return incoming->has_head ? 0 : append(incoming, &incoming->field, bytes, size);
}

static int on_value(llhttp_t *parser, const char *bytes, size_t size) {
    struct incoming *incoming = parser->data;
    return incoming->has_head ? 0 : append(incoming, &incoming->value, bytes, size);
}

static bool says(const struct text *text, const char *word) {
    return text->size && strcasecmp(text->bytes, word) == 0;
}

static int on_header(llhttp_t *parser) {
    struct incoming *incoming = parser->data;
    incoming->has_host |= says(&incoming->field, "Host");
    incoming->expects_continue |= parser->http_minor > 0 && says(&incoming->field, "Expect") &&
                                  says(&incoming->value, "100-continue");
    incoming->field.size = incoming->value.size = 0;
    return 0;
}

static int on_head(llhttp_t *parser) {
    struct incoming *incoming = parser->data;
    incoming->has_head = true;
    if (parser->http_major != 1)
        incoming->refusal = HTTP_STATUS_HTTP_VERSION_NOT_SUPPORTED;
    else if (parser->http_minor > 0 && !incoming->has_host)
        incoming->refusal = HTTP_STATUS_BAD_REQUEST;
    else if (parser->content_length > incoming->server->body_limit)
        incoming->refusal = HTTP_STATUS_PAYLOAD_TOO_LARGE;
    return incoming->refusal ? -1 : 0;
}

static int on_body(llhttp_t *parser, const char *bytes, size_t size) {
    struct incoming *incoming = parser->data;
    if (incoming->body.size + size > incoming->server->body_limit)
        return incoming->refusal = HTTP_STATUS_PAYLOAD_TOO_LARGE, -1;
    return append(incoming, &incoming->body, bytes, size);
}

/* The next request may be in the buffer already. */
static int on_end(llhttp_t *parser) {
    ((struct incoming *)parser->data)->is_complete = true;
    return HPE_PAUSED;
}

static const llhttp_settings_t callbacks = {
    .on_url = on_url,
    .on_header_field = on_field,
    .on_header_value = on_value,
    .on_header_value_complete = on_header,
    .on_headers_complete = on_head,
    .on_body = on_body,
    .on_message_complete = on_end,
};

/* Returns how many bytes there are to parse, or what the read gave. */
static ssize_t fill(struct incoming *incoming, tine_time deadline) {
    if (incoming->start < incoming->end) return (ssize_t)(incoming->end - incoming->start);
    ssize_t size = tine_read(incoming->fd, incoming->buffer, sizeof incoming->buffer, deadline);
    incoming->start = 0;
    incoming->end = size > 0 ? (size_t)size : 0;
    return size;
}

bool http_await_request(struct incoming *incoming, tine_time deadline) {
    /* Some clients send a line end after a body. */
    for (; fill(incoming, deadline) > 0; incoming->start++) {
        char byte = incoming->buffer[incoming->start];
        if (byte != '\r' && byte != '\n') return true;
        if (incoming->start + 1 == incoming->end && tine_now() > deadline) break;
    }
    return false;
}

/* Returns as http_read_request. */
static int parse(struct incoming *incoming, size_t size) {
    const char *bytes = incoming->buffer + incoming->start;
    llhttp_errno_t error = llhttp_execute(&incoming->parser, bytes, size);
    if (error != HPE_OK && !incoming->is_complete)
        return incoming->refusal ? incoming->refusal : HTTP_STATUS_BAD_REQUEST;
    incoming->start += error ? (size_t)(llhttp_get_error_pos(&incoming->parser) - bytes) : size;
    return 0;
}

int http_read_request(struct incoming *incoming, struct http_request *out) {
    static const char go_on[] = "HTTP/1.1 100 Continue\r\n\r\n";
    llhttp_init(&incoming->parser, HTTP_REQUEST, &callbacks);
    incoming->parser.data = incoming;
    /* One deadline for it all, or a client could hold on for ever with a byte now and then. */
    tine_time deadline = tine_in(incoming->server->client_timeout);
    for (size_t head_room = incoming->server->head_limit;;) {
        ssize_t got = fill(incoming, deadline);
        if (got <= 0) return got == -ETIMEDOUT ? HTTP_STATUS_REQUEST_TIMEOUT : -1;
        size_t size = incoming->has_head || (size_t)got < head_room ? (size_t)got : head_room;
        if (!incoming->has_head) head_room -= size;
        int refusal = parse(incoming, size);
        if (refusal) return refusal;
        if (incoming->is_complete) break;
        if (!incoming->has_head && !head_room) return HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE;
        if (tine_now() >= deadline) return HTTP_STATUS_REQUEST_TIMEOUT;
        if (!incoming->has_head || !incoming->expects_continue) continue;
        incoming->expects_continue = false;
        if (tine_write_all(incoming->fd, go_on, strlen(go_on), NULL, deadline) != 0) return -1;
    }
    *out = (struct http_request){llhttp_method_name(incoming->parser.method),
                                 incoming->target.bytes, incoming->body.bytes, incoming->body.size};
    return 0;
}

void http_forget_request(struct incoming *incoming) {
    struct text *texts[] = {&incoming->target, &incoming->body, &incoming->field, &incoming->value};
    for (size_t i = 0; i < 4; i++) {
        free(texts[i]->bytes);
        *texts[i] = (struct text){0};
    }
    incoming->has_head = incoming->is_complete = false;
    incoming->has_host = incoming->expects_continue = false;
}
