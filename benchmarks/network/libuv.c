/* A loop for each worker, all accepting from one listener; computation goes to libuv's pool. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <uv.h>

#include "server.h"

static void lend_buffer(uv_handle_t *handle, size_t suggested, uv_buf_t *out) {
    static _Thread_local char buffer[BLOCK_SIZE];
    (void)handle, (void)suggested;
    *out = uv_buf_init(buffer, echoes ? BLOCK_SIZE : REQUEST_SIZE);
}

static void free_handle(uv_handle_t *handle) { free(handle); }
static void free_write(uv_write_t *write, int status) { (void)status, free(write); }

static void reply(uv_stream_t *stream, const char *bytes, size_t size) {
    uv_buf_t part = {(char *)bytes, size};
    int written = uv_try_write(stream, &part, 1);
    size_t done = written > 0 ? (size_t)written : 0;
    if (done == size) return;
    uv_write_t *write = malloc(sizeof *write + size - done);
    if (!write) exit(1);
    part = (uv_buf_t){memcpy(write + 1, bytes + done, size - done), size - done};
    uv_write(write, stream, &part, 1, free_write);
}

static void compute(uv_work_t *work) { (void)work, compute_serially(); }

static void after_compute(uv_work_t *work, int status) {
    if (!status) reply(work->data, REPLY, REPLY_SIZE);
    free(work);
}

static void on_read(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer) {
    if (size < 0) uv_close((uv_handle_t *)stream, free_handle);
    if (size <= 0) return;
    if (echoes || !asks_for_fib(buffer->base)) {
        reply(stream, echoes ? buffer->base : REPLY, echoes ? (size_t)size : REPLY_SIZE);
        return;
    }
    uv_work_t *work = malloc(sizeof *work);
    if (!work) exit(1);
    work->data = stream;
    uv_queue_work(stream->loop, work, compute, after_compute);
}

static void on_connection(uv_stream_t *listener, int status) {
    uv_tcp_t *connection = malloc(sizeof *connection);
    if (status || uv_tcp_init(listener->loop, connection) ||
        uv_accept(listener, (uv_stream_t *)connection))
        exit(1);
    uv_read_start((uv_stream_t *)connection, lend_buffer, on_read);
}

static void run_loop(void *fd) {
    uv_loop_t loop;
    uv_tcp_t listener;
    uv_loop_init(&loop);
    uv_tcp_init(&loop, &listener);
    uv_tcp_open(&listener, dup(*(int *)fd));
    uv_listen((uv_stream_t *)&listener, 4096, on_connection);
    uv_run(&loop, UV_RUN_DEFAULT);
}

void serve(int listener) {
    char size[16];
    snprintf(size, sizeof size, "%u", workers);
    setenv("UV_THREADPOOL_SIZE", size, 1);
    for (unsigned i = 1; i < workers; i++) uv_thread_create(&(uv_thread_t){0}, run_loop, &listener);
    run_loop(&listener);
}
