/* What the tests of I/O share. */
#ifndef TESTS_DESCRIPTORS_H
#define TESTS_DESCRIPTORS_H

#include <fcntl.h>

#include "support/coroutines.h"

#define CLOSE(fd) CHECK_EQUAL(tine_close(fd), 0)
#define SEND(fd, text) CHECK_EQUAL(tine_write_all(fd, text, strlen(text), NULL, TINE_FOREVER), 0)

/* Between them they take every path through a transfer. All but the first three are blocking. */
enum pair_kind {
    TCP_PAIR,
    UNIX_PAIR,
    PIPE_PAIR,
    BLOCKING_UNIX_PAIR,
    BLOCKING_PIPE_PAIR,
    FIFO_PAIR,
    TO_TERMINAL_PAIR,
    FROM_TERMINAL_PAIR,
    PAIR_KINDS,
};

/* What is written to `in` can be read from `out`. */
struct pair {
    int in, out;
};

struct pair open_pair(enum pair_kind kind);
void close_pair(struct pair pair);

/* Reads exactly that text. */
void expect_text(int fd, const char *text);

/* Writes until it would have to wait, and returns how much that was. */
size_t fill(int fd);

/* Returns when that many calls are waiting on the descriptor. */
void await_fd_waiters(int fd, unsigned count);

/* Duplicates `fd` as `number`, which has just been closed. */
void reuse_number(int fd, int number);

/* Makes every attempt to open a descriptor fail, until it is called with false. */
void exhaust_descriptors(bool exhausts);

bool has_ipv6(void);

#endif
