/* What every server does. Go's and tokio's do the same.
 *
 * It is started with "http" or "echo" and a number of workers, and prints its port. So that only
 * the runtimes are compared, none parses HTTP: a read is one request, and its path says what to do.
 */
#ifndef NETWORK_SERVER_H
#define NETWORK_SERVER_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#define REQUEST_SIZE 1024 /* of the buffer for one */
#define BLOCK_SIZE 65536  /* of the buffer for an echo */
#define FIB_ARGUMENT 34
#define FIB_RESULT 5702887

#define QUICK_REQUEST "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"
#define FIB_REQUEST "GET /fib HTTP/1.1\r\nHost: localhost\r\n\r\n"
#define REPLY "HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nhello\n"
#define REPLY_SIZE (sizeof REPLY - 1)

enum exit_status { WRONG = 3, NOT_OFFERED };

static inline bool asks_for_fib(const char *request) { return memcmp(request, "GET /fib", 8) == 0; }

extern bool echoes;
extern unsigned workers;

/* Provided by each server. The listener is blocking, and its connections inherit TCP_NODELAY. */
void serve(int listener);

/* Each of these exits if it fails. */
void check_fib(long result);
void compute_serially(void);
void send_all(int fd, const char *bytes, size_t size);

#endif
