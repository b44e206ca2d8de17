/* A buffered reader of lines and frames, for one caller at a time.
 *
 * A call that takes a piece points *out into the buffer, where the piece stays until the next call,
 * and returns its size. A call that fails takes nothing. The errors are those of tine_read, and:
 *
 *   -EPIPE      the input has ended, and nothing is left;
 *   -EBADMSG    it has ended inside the piece;
 *   -EMSGSIZE   the piece is larger than the limit. */
#ifndef TINE_READER_H
#define TINE_READER_H

#include <sys/types.h>

#include "time.h"

#define TINE_READER_DEFAULT_LIMIT 65536

typedef struct tine_reader tine_reader;

/* `limit` is the largest piece, or 0 for the default. Returns NULL if memory is short. */
TINE__API tine_reader *tine_reader_new(int fd, size_t limit);

/* Leaves the descriptor open. NULL is allowed. */
TINE__API void tine_reader_free(tine_reader *reader);

/* A line of text, with a NUL in place of its "\n" or "\r\n"; the last needs neither. A UTF-8
 * byte-order mark at the start of the input is dropped, and a UTF-16 one gives -EILSEQ. */
TINE__API ssize_t tine_reader_line(tine_reader *reader, const char **out, tine_time deadline);

/* The bytes before the next `delimiter`, with a NUL in its place. */
TINE__API ssize_t tine_reader_until(tine_reader *reader, char delimiter, const char **out,
                                    tine_time deadline);

/* Drops bytes up to and including the next `delimiter`, however many, and returns 0. It can fail
 * part-way, and then be called again. */
TINE__API int tine_reader_skip(tine_reader *reader, char delimiter, tine_time deadline);

/* Exactly `size` bytes. */
TINE__API ssize_t tine_reader_take(tine_reader *reader, size_t size, const char **out,
                                   tine_time deadline);

/* The bytes that follow a 32-bit big-endian count of them. */
TINE__API ssize_t tine_reader_frame(tine_reader *reader, const char **out, tine_time deadline);

/* As tine_read, beginning with what is in the buffer. */
TINE__API ssize_t tine_reader_read(tine_reader *reader, void *buf, size_t size, tine_time deadline);

/* Writes such a frame. Returns as tine_write_all, and *moved includes the 4 bytes of the count. */
TINE__API int tine_write_frame(int fd, const void *data, size_t size, size_t *moved,
                               tine_time deadline);

#endif
