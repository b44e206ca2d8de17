#include <endian.h>
#include <tine/io.h>
#include <tine/reader.h>

#include "io/operation.h"

#define FIRST_CAPACITY (4 * KIB)
#define BULK_CAPACITY (64 * KIB)
#define HEADER_SIZE 4
#define NOT_A_BYTE (-1)

/* The bytes from `start` to `end` have been read and not taken. One more than `capacity` is
 * allocated, for the NUL after a last line. */
struct tine_reader {
    struct operation operation; /* lasts as long as the reader, which so keeps to one file */
    int fd, error;
    size_t limit;
    char *buffer;
    size_t capacity, start, end;
    size_t searched; /* bytes after `start` that do not hold `sought` */
    int sought;
    bool has_begun;
    bool owes_end;   /* a last line used it up, and a terminal gives it only once */
    bool was_filled; /* by the last read, so more was probably there */
};

tine_reader *tine_reader_new(int fd, size_t limit) {
    tine_reader *reader = allocate(sizeof *reader);
    if (!reader) return NULL;
    *reader = (tine_reader){.fd = fd, .sought = NOT_A_BYTE};
    reader->limit = limit ? MIN(limit, PTRDIFF_MAX / 4) : TINE_READER_DEFAULT_LIMIT;
    reader->error = operation_begin(&reader->operation, fd, TINE_FOREVER);
    if (reader->error != -ENOMEM) return reader;
    free(reader);
    return NULL;
}

void tine_reader_free(tine_reader *reader) {
    if (reader) free(reader->buffer);
    free(reader);
}

static size_t held(const tine_reader *reader) { return reader->end - reader->start; }

/* Memory follows the bytes that have come, and never a size that the peer has only announced. */
static bool make_room(tine_reader *reader) {
    size_t size = held(reader), capacity = reader->capacity;
    if (reader->end < capacity && size) return true;
    if (size >= capacity / 2 || (reader->was_filled && capacity < BULK_CAPACITY))
        capacity = MAX(2 * capacity, FIRST_CAPACITY);
    else if (!size && capacity > BULK_CAPACITY && !reader->was_filled)
        capacity = BULK_CAPACITY;
    char *buffer = capacity == reader->capacity ? reader->buffer : allocate(capacity + 1);
    if (!buffer) return false;
    if (size) memmove(buffer, reader->buffer + reader->start, size);
    if (buffer != reader->buffer) free(reader->buffer);
    reader->buffer = buffer;
    reader->capacity = capacity;
    reader->start = 0;
    reader->end = size;
    return true;
}

static ssize_t read_into(tine_reader *reader, void *buf, size_t size) {
    if (reader->owes_end) return reader->owes_end = false, 0;
    struct request request = {.fd = reader->fd, .parts = &(struct iovec){buf, size}, .count = 1};
    return tine__operate(&reader->operation, &request, size);
}

/* Returns 0 if it got more. */
static int fill(tine_reader *reader) {
    if (!make_room(reader)) return -ENOMEM;
    size_t room = reader->capacity - reader->end;
    ssize_t got = read_into(reader, reader->buffer + reader->end, room);
    if (got <= 0) return got ? (int)got : held(reader) ? -EBADMSG : -EPIPE;
    reader->end += (size_t)got;
    reader->was_filled = (size_t)got == room;
    return 0;
}

static int begin(tine_reader *reader, const void *out, tine_time deadline) {
    if (!reader || !out) return -EINVAL;
    reader->operation.self = current_fiber();
    reader->operation.deadline = deadline;
    return reader->error ? reader->error : wait_begin(reader->operation.self);
}

static char *take(tine_reader *reader, size_t size) {
    char *piece = reader->buffer + reader->start;
    reader->start += size;
    reader->searched = 0;
    reader->has_begun = true;
    return piece;
}

static int gather(tine_reader *reader, size_t size) {
    int error = 0;
    while (!error && held(reader) < size) error = fill(reader);
    return error;
}

/* Returns how many bytes come before it, giving up beyond `most`. */
static ssize_t find(tine_reader *reader, char delimiter, size_t most) {
    if (reader->sought != (unsigned char)delimiter) reader->searched = 0;
    reader->sought = (unsigned char)delimiter;
    int error = 0;
    for (; !error; error = fill(reader)) {
        size_t left = held(reader) - reader->searched;
        const char *from = left ? reader->buffer + reader->start + reader->searched : NULL;
        const char *found = left ? memchr(from, delimiter, left) : NULL;
        reader->searched += found ? (size_t)(found - from) : left;
        if (reader->searched > most) return -EMSGSIZE;
        if (found) return (ssize_t)reader->searched;
    }
    return error;
}

static bool begins_with(const tine_reader *reader, const char *mark) {
    return !reader->has_begun && held(reader) >= strlen(mark) &&
           memcmp(reader->buffer + reader->start, mark, strlen(mark)) == 0;
}

ssize_t tine_reader_line(tine_reader *reader, const char **out, tine_time deadline) {
    static const char utf8_mark[] = "\xef\xbb\xbf";
    int error = begin(reader, out, deadline);
    if (error) return error;
    ssize_t found = find(reader, '\n', reader->limit + strlen("\r") + strlen(utf8_mark));
    if (begins_with(reader, "\xff\xfe") || begins_with(reader, "\xfe\xff")) return -EILSEQ;
    bool is_last = found == -EBADMSG;
    if (found < 0 && !is_last) return found;
    size_t end = is_last ? held(reader) : (size_t)found;
    size_t mark = begins_with(reader, utf8_mark) ? strlen(utf8_mark) : 0;
    if (is_last && end == mark) return -EPIPE;
    size_t size = end - mark - (end > mark && reader->buffer[reader->start + end - 1] == '\r');
    if (size > reader->limit) return -EMSGSIZE;
    char *line = take(reader, end + !is_last) + mark;
    reader->owes_end = is_last;
    line[size] = '\0';
    *out = line;
    return (ssize_t)size;
}

ssize_t tine_reader_until(tine_reader *reader, char delimiter, const char **out,
                          tine_time deadline) {
    ssize_t size = begin(reader, out, deadline);
    if (size || (size = find(reader, delimiter, reader->limit)) < 0) return size;
    char *piece = take(reader, (size_t)size + 1);
    piece[size] = '\0';
    *out = piece;
    return size;
}

int tine_reader_skip(tine_reader *reader, char delimiter, tine_time deadline) {
    int error = begin(reader, reader, deadline);
    while (!error && !(error = gather(reader, 1))) {
        const char *from = reader->buffer + reader->start,
                   *found = memchr(from, delimiter, held(reader));
        take(reader, found ? (size_t)(found - from) + 1 : held(reader));
        if (found) break;
        if (has_expired(deadline)) error = -ETIMEDOUT; /* an endless line never makes it wait */
    }
    return error;
}

static ssize_t take_after(tine_reader *reader, size_t skipped, size_t size, const char **out) {
    int error = size > reader->limit ? -EMSGSIZE : gather(reader, skipped + size);
    if (error) return error;
    *out = skipped + size ? take(reader, skipped + size) + skipped : "";
    return (ssize_t)size;
}

ssize_t tine_reader_take(tine_reader *reader, size_t size, const char **out, tine_time deadline) {
    int error = begin(reader, out, deadline);
    return error ? error : take_after(reader, 0, size, out);
}

ssize_t tine_reader_frame(tine_reader *reader, const char **out, tine_time deadline) {
    int error = begin(reader, out, deadline);
    if (error || (error = gather(reader, HEADER_SIZE))) return error;
    uint32_t size;
    memcpy(&size, reader->buffer + reader->start, HEADER_SIZE);
    return take_after(reader, HEADER_SIZE, be32toh(size), out);
}

ssize_t tine_reader_read(tine_reader *reader, void *buf, size_t size, tine_time deadline) {
    int error = begin(reader, size ? buf : "", deadline);
    if (error || !size) return error;
    if (!held(reader) && size >= MAX(reader->capacity, FIRST_CAPACITY)) {
        ssize_t got = read_into(reader, buf, size);
        reader->has_begun |= got > 0;
        return got;
    }
    if ((error = gather(reader, 1))) return error == -EPIPE ? 0 : error;
    size = MIN(size, held(reader));
    memcpy(buf, take(reader, size), size);
    return (ssize_t)size;
}

int tine_write_frame(int fd, const void *data, size_t size, size_t *moved, tine_time deadline) {
    if (moved) *moved = 0;
    if (size > UINT32_MAX) return -EMSGSIZE;
    uint32_t header = htobe32((uint32_t)size);
    struct iovec parts[] = {{&header, HEADER_SIZE}, {(void *)data, size}};
    return tine_writev_all(fd, parts, 2, moved, deadline);
}
