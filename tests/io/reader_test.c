#include <pty.h>

#include "support/descriptors.h"
#include "support/system.h"

static struct pair pair;
static tine_reader *reader;
static const char *piece;

static void open_reader(size_t limit) {
    pair = open_pair(UNIX_PAIR);
    CHECK((reader = tine_reader_new(pair.out, limit)));
}

static void give(const char *bytes, size_t size, size_t limit) {
    open_reader(limit);
    CHECK_EQUAL(write(pair.in, bytes, size), size);
    shutdown(pair.in, SHUT_WR);
}

#define GIVE(literal, limit) give(literal, sizeof(literal) - 1, limit)

static void close_reader(void) {
    tine_reader_free(reader);
    close_pair(pair);
}

static int next_line(tine_time deadline) { return (int)tine_reader_line(reader, &piece, deadline); }

static void expect_line(const char *line) {
    CHECK_EQUAL(next_line(TINE_FOREVER), strlen(line));
    CHECK(strcmp(piece, line) == 0);
}

TEST_ONCE(text_reads_the_same_however_it_was_saved) {
    const char *texts[] = {"one\n\nthree\n", "one\n\nthree", "one\r\n\r\nthree\r\n",
                           "\xef\xbb\xbfone\r\n\nthree\r"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        give(texts[i], strlen(texts[i]), 5);
        expect_line("one");
        expect_line("");
        expect_line("three");
        CHECK_EQUAL(next_line(TINE_FOREVER), -EPIPE);
        close_reader();
    }
    GIVE("\xef\xbb\xbf", 0);
    CHECK_EQUAL(next_line(TINE_FOREVER), -EPIPE);
    close_reader();
    GIVE("\xff\xfeo\0n\0e\0\n\0", 0);
    CHECK_EQUAL(next_line(TINE_FOREVER), -EILSEQ);
    close_reader();
}

TEST(line_that_times_out_is_not_lost) {
    open_reader(0);
    SEND(pair.in, "half a ");
    check_waits(next_line);
    SEND(pair.in, "line\n");
    expect_line("half a line");
    close_reader();
}

TEST_ONCE(piece_past_the_limit_is_refused_and_can_still_be_read) {
    GIVE("12345\nok\n", 4);
    CHECK_EQUAL(next_line(TINE_FOREVER), -EMSGSIZE);
    CHECK_EQUAL(tine_reader_until(reader, '\n', &piece, TINE_FOREVER), -EMSGSIZE);
    CHECK_EQUAL(tine_reader_take(reader, 5, &piece, TINE_FOREVER), -EMSGSIZE);
    CHECK_EQUAL(tine_reader_frame(reader, &piece, TINE_FOREVER), -EMSGSIZE);
    char bytes[6];
    CHECK_EQUAL(tine_reader_read(reader, bytes, sizeof bytes, TINE_FOREVER), 6);
    expect_line("ok");
    CHECK_EQUAL(tine_reader_read(reader, bytes, sizeof bytes, TINE_FOREVER), 0);
    close_reader();
}

TEST_ONCE(endless_line_and_announced_size_take_no_more_memory_than_they_must) {
    int zeros = open("/dev/zero", O_RDONLY);
    reader = tine_reader_new(zeros, 0);
    CHECK_EQUAL(tine_reader_take(reader, 1, &piece, TINE_FOREVER), 1);
    size_t before = fake.allocated;
    CHECK_EQUAL(next_line(TINE_FOREVER), -EMSGSIZE);
    tine_reader_free(reader);
    CLOSE(zeros);
    GIVE("\x7f\xff\xff\xff and no more", SIZE_MAX);
    CHECK_EQUAL(tine_reader_frame(reader, &piece, TINE_FOREVER), -EBADMSG);
    CHECK(fake.allocated - before < 8 * (size_t)TINE_READER_DEFAULT_LIMIT);
    close_reader();
}

TEST_ONCE(end_inside_a_piece_differs_from_an_end_between_pieces) {
    GIVE("\0\0\0\0ab", 0);
    CHECK_EQUAL(tine_reader_frame(reader, &piece, TINE_FOREVER), 0);
    CHECK_EQUAL(tine_reader_frame(reader, &piece, TINE_FOREVER), -EBADMSG);
    CHECK_EQUAL(tine_reader_until(reader, ';', &piece, TINE_FOREVER), -EBADMSG);
    CHECK_EQUAL(tine_reader_take(reader, 3, &piece, TINE_FOREVER), -EBADMSG);
    CHECK_EQUAL(tine_reader_take(reader, 2, &piece, TINE_FOREVER), 2);
    CHECK_EQUAL(tine_reader_frame(reader, &piece, TINE_FOREVER), -EPIPE);
    close_reader();
}

TEST_ONCE(reader_keeps_to_its_file) {
    open_reader(0);
    close_pair(pair);
    struct pair next = open_pair(UNIX_PAIR);
    CHECK_EQUAL(next.out, pair.out);
    SEND(next.in, "another's\n");
    CHECK_EQUAL(next_line(TINE_FOREVER), -EBADF);
    tine_reader_free(reader);
}

TEST_ONCE(skip_gets_past_a_line_of_any_length) {
    static char text[100000];
    memset(text, 'x', sizeof text);
    memcpy(text + sizeof text - 8, "\nok\nend", 8);
    give(text, strlen(text), 4);
    CHECK_EQUAL(next_line(TINE_FOREVER), -EMSGSIZE);
    CHECK_EQUAL(tine_reader_skip(reader, '\n', TINE_FOREVER), 0);
    expect_line("ok");
    CHECK_EQUAL(tine_reader_skip(reader, '\n', TINE_FOREVER), -EPIPE);
    close_reader();
}

TEST_ONCE(terminal_ends_a_last_line_and_the_input_at_once) {
    CHECK_EQUAL(openpty(&pair.in, &pair.out, NULL, NULL, NULL), 0);
    reader = tine_reader_new(pair.out, 0);
    SEND(pair.in, "a\nb\4\4");
    expect_line("a");
    expect_line("b");
    CHECK_EQUAL(next_line(TINE_FOREVER), -EPIPE);
    close_reader();
}

static void read_second_line(void) { expect_line("child's"); }

TEST_ONCE(reader_lives_on_in_a_child_of_fork) {
    open_reader(0);
    SEND(pair.in, "parent's\n");
    expect_line("parent's");
    SEND(pair.in, "child's\n");
    CHECK_EQUAL(run_in_child(read_second_line).status, 0);
    close_reader();
}

enum { PIECES = ROUNDS(4000), LARGEST = 150000 };
enum form { LINE, UNTIL, TAKE, FRAME, FORMS };

static size_t next_piece(uint64_t *seed, enum form *form, char *bytes) {
    *form = (enum form)random_below(seed, FORMS);
    size_t size = random_below(seed, random_below(seed, 100) ? 300 : LARGEST + 1);
    for (size_t i = 0, first = random_below(seed, 26); i < size; i++)
        bytes[i] = (char)('a' + (first + i) % 26);
    return size;
}

static int write_pieces(void *unused) {
    static char bytes[LARGEST + 1];
    uint64_t seed = 7;
    for (int i = 0; i < PIECES; i++) {
        enum form form;
        size_t size = next_piece(&seed, &form, bytes), cut = form == FRAME ? 0 : size / 3;
        if (form <= UNTIL) bytes[size++] = form == LINE ? '\n' : ';';
        CHECK_EQUAL(tine_write_all(pair.in, bytes, cut, NULL, TINE_FOREVER), 0);
        if (i % 5 == 0) tine_sleep(20 * TINE_US);
        CHECK_EQUAL((form == FRAME ? tine_write_frame : tine_write_all)(
                        pair.in, bytes + cut, size - cut, NULL, TINE_FOREVER),
                    0);
    }
    return unused != NULL;
}

TEST(random_pieces_come_back_whole_however_they_are_cut) {
    static char bytes[LARGEST];
    open_reader(LARGEST);
    TINE_SCOPE(scope);
    SPAWN(scope, write_pieces, NULL);
    uint64_t seed = 7;
    for (int i = 0; i < PIECES; i++) {
        enum form form;
        size_t size = next_piece(&seed, &form, bytes);
        ssize_t got = -ETIMEDOUT;
        for (tine_time deadline = TINE_NO_WAIT; got == -ETIMEDOUT; deadline = tine_in(TINE_MS))
            got = form == LINE    ? next_line(deadline)
                  : form == UNTIL ? tine_reader_until(reader, ';', &piece, deadline)
                  : form == TAKE  ? tine_reader_take(reader, size, &piece, deadline)
                                  : tine_reader_frame(reader, &piece, deadline);
        CHECK(got == (ssize_t)size && memcmp(piece, bytes, size) == 0);
    }
    FINISH(scope);
    close_reader();
}
