/* Descriptors and blocking calls.
 *
 * These calls take any descriptor, in blocking mode or not, and change none of its flags. One that
 * was given to any of them but tine_fd_wait must be closed with tine_close. A transfer of a regular
 * file, once started, runs to its end. */
#ifndef TINE_IO_H
#define TINE_IO_H

#include <sys/types.h>
#include <sys/uio.h>

#include "time.h"

/* As read(2) and write(2): each waits until it can move something, and returns how many bytes that
 * was, or -errno. A read gives 0 at the end. A write never raises SIGPIPE. */
TINE__API ssize_t tine_read(int fd, void *buf, size_t size, tine_time deadline);
TINE__API ssize_t tine_write(int fd, const void *buf, size_t size, tine_time deadline);
TINE__API ssize_t tine_readv(int fd, const struct iovec *parts, size_t count, tine_time deadline);
TINE__API ssize_t tine_writev(int fd, const struct iovec *parts, size_t count, tine_time deadline);

/* These move all the bytes and return 0, or else stop part-way and return -errno; a read that
 * meets the end gives -EPIPE. Either way *moved, unless NULL, is how many bytes were moved. */
TINE__API int tine_read_all(int fd, void *buf, size_t size, size_t *moved, tine_time deadline);
TINE__API int tine_write_all(int fd, const void *buf, size_t size, size_t *moved,
                             tine_time deadline);
TINE__API int tine_readv_all(int fd, const struct iovec *parts, size_t count, size_t *moved,
                             tine_time deadline);
TINE__API int tine_writev_all(int fd, const struct iovec *parts, size_t count, size_t *moved,
                              tine_time deadline);

/* Calls that are waiting on it get -EBADF. Waits for transfers that have started, and cannot be
 * cancelled. Returns 0 or an error of close(2). */
TINE__API int tine_close(int fd);

/* Waits until one of `events` holds: POLLIN, POLLOUT, POLLPRI or POLLRDHUP. An error or hang-up
 * counts as all of them. Keeps no state, so the descriptor may be closed in any way afterwards.
 * Returns those that hold, -EBADF, -EINVAL, -ETIMEDOUT or -ECANCELED. */
TINE__API int tine_fd_wait(int fd, int events, tine_time deadline);

/* Runs fn on a spare thread, with the program's own affinity and signal masks, and waits for it.
 * Returns its result; or, without calling it, -EINVAL, -EAGAIN (no thread) or -ECANCELED. */
TINE__API int tine_blocking(int (*fn)(void *arg), void *arg);

#endif
