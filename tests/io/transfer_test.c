#include <limits.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

#include "support/descriptors.h"
#include "support/system.h"

static struct pair shared;

static int read_one(tine_time deadline) {
    return (int)tine_read(shared.out, &(char){0}, 1, deadline);
}

static int write_block(tine_time deadline) {
    static const char block[4096];
    return (int)tine_write(shared.in, block, sizeof block, deadline);
}

TEST(read_of_any_kind_waits_without_changing_flags) {
    for (enum pair_kind kind = 0; kind < PAIR_KINDS; kind++) {
        shared = open_pair(kind);
        int flags = fcntl(shared.out, F_GETFL);
        check_waits(read_one);
        CHECK_EQUAL(fcntl(shared.out, F_GETFL), flags);
        close_pair(shared);
    }
}

/* TCP and terminals go on making room for a while, so they are never surely full. */
TEST(write_to_a_full_descriptor_waits) {
    for (enum pair_kind kind = UNIX_PAIR; kind <= FIFO_PAIR; kind++) {
        shared = open_pair(kind);
        fill(shared.in);
        check_waits(write_block);
        close_pair(shared);
    }
}

struct stream {
    int fd;
    size_t size;
    uint64_t seed;
};

static unsigned char byte_at(size_t place) { return (unsigned char)(place * 2654435761U >> 13); }

/* Moves the next bytes through one of the four forms, with a deadline that may well pass. */
static size_t move_some(struct stream *stream, bool writes, unsigned char *bytes, size_t size) {
    size_t cut = random_below(&stream->seed, size + 1), moved = 0;
    struct iovec parts[] = {{bytes, cut}, {NULL, 0}, {bytes + cut, size - cut}};
    const tine_time deadlines[] = {TINE_FOREVER, TINE_NO_WAIT, tine_in(30 * TINE_US)};
    tine_time deadline = deadlines[random_below(&stream->seed, 3)];
    uint64_t form = random_below(&stream->seed, 4);
    int fd = stream->fd;
    ssize_t result;
    if (form == 0)
        result =
            writes ? tine_write(fd, bytes, size, deadline) : tine_read(fd, bytes, size, deadline);
    else if (form == 1)
        result = (writes ? tine_writev : tine_readv)(fd, parts, 3, deadline);
    else if (form == 2)
        result = (writes ? tine_writev_all : tine_readv_all)(fd, parts, 3, &moved, deadline);
    else
        result = writes ? tine_write_all(fd, bytes, size, &moved, deadline)
                        : tine_read_all(fd, bytes, size, &moved, deadline);
    CHECK(result == -ETIMEDOUT ? deadline != TINE_FOREVER && moved < size
          : form < 2           ? result > 0
                               : result == 0 && moved == size);
    return result > 0 ? (size_t)result : moved;
}

static void pump(struct stream *stream, bool writes) {
    unsigned char bytes[20000];
    for (size_t done = 0; done < stream->size;) {
        size_t size = 1 + random_below(&stream->seed, MIN(sizeof bytes, stream->size - done));
        for (size_t i = 0; i < size; i++) bytes[i] = writes ? byte_at(done + i) : 0;
        size_t moved = move_some(stream, writes, bytes, size), right = 0;
        while (right < moved && bytes[right] == byte_at(done + right)) right++;
        CHECK_EQUAL(right, moved);
        done += moved;
    }
}

static int produce(void *stream) { return pump(stream, true), 0; }
static int consume(void *stream) { return pump(stream, false), 0; }

TEST(every_byte_arrives_once_through_partial_transfers_and_timeouts) {
    for (enum pair_kind kind = 0; kind < PAIR_KINDS; kind++) {
        struct pair pair = open_pair(kind);
        size_t size = ROUNDS(kind < TO_TERMINAL_PAIR ? 4000000U : 200000U);
        struct stream writer = {pair.in, size, kind}, reader = {pair.out, size, ~(uint64_t)kind};
        TINE_SCOPE(scope, .migrate = kind % 2);
        SPAWN(scope, produce, &writer);
        if (kind % 3)
            SPAWN(scope, consume, &reader);
        else
            consume(&reader);
        FINISH(scope);
        close_pair(pair);
    }
}

TEST(reader_and_writer_wait_on_one_descriptor_at_once) {
    for (enum pair_kind kind = TCP_PAIR; kind <= UNIX_PAIR; kind++) {
        struct pair pair = open_pair(kind);
        size_t size = ROUNDS(12000000);
        struct stream streams[] = {
            {pair.in, size, 1}, {pair.in, size, 2}, {pair.out, size, 3}, {pair.out, size, 4}};
        TINE_SCOPE(scope);
        SPAWN(scope, produce, &streams[0]);
        SPAWN(scope, consume, &streams[1]);
        SPAWN(scope, produce, &streams[2]);
        consume(&streams[3]);
        FINISH(scope);
        close_pair(pair);
    }
}

static int take_byte(void *total) {
    unsigned char byte;
    CHECK_EQUAL(tine_read(shared.out, &byte, 1, TINE_FOREVER), 1);
    *(atomic_uint *)total += byte;
    return 0;
}

TEST(one_write_serves_a_crowd_of_readers) {
    enum { READERS = 200 };
    unsigned char bytes[READERS];
    for (int i = 0; i < READERS; i++) bytes[i] = (unsigned char)i;
    for (enum pair_kind kind = 0; kind < PAIR_KINDS; kind++) {
        shared = open_pair(kind);
        atomic_uint total = 0;
        TINE_SCOPE(scope);
        for (int i = 0; i < READERS; i++) SPAWN(scope, take_byte, &total);
        await_fd_waiters(shared.out, READERS);
        CHECK_EQUAL(tine_write_all(shared.in, bytes, READERS, NULL, TINE_FOREVER), 0);
        FINISH(scope);
        CHECK_EQUAL(total, READERS * (READERS - 1) / 2);
        close_pair(shared);
    }
}

static void stop_part_way(void) {
    struct pair pair = open_pair(UNIX_PAIR);
    static char bytes[1 << 22];
    size_t written, got;
    CHECK_EQUAL(tine_write_all(pair.in, bytes, sizeof bytes, &written, tine_in(TINE_MS)),
                -ETIMEDOUT);
    CHECK(written > 0 && written < sizeof bytes);
    CLOSE(pair.in);
    CHECK_EQUAL(tine_read_all(pair.out, bytes, sizeof bytes, &got, TINE_FOREVER), -EPIPE);
    CHECK_EQUAL(got, written);
    CHECK_EQUAL(tine_read(pair.out, bytes, 1, TINE_FOREVER), 0);
    CLOSE(pair.out);
}

TEST(exact_transfer_says_how_far_it_got) { in_every_context(stop_part_way); }

TEST_ONCE(exact_transfer_takes_more_parts_than_the_kernel_does) {
    enum { PARTS = 3 * IOV_MAX };
    static struct iovec parts[PARTS];
    static unsigned char bytes[PARTS], copy[PARTS];
    for (size_t i = 0; i < PARTS; i++)
        parts[i] = (struct iovec){&bytes[i], 1}, bytes[i] = byte_at(i);
    struct pair pair = open_pair(PIPE_PAIR);
    CHECK_EQUAL(tine_writev(pair.in, parts, PARTS, TINE_FOREVER), -EINVAL);
    CHECK_EQUAL(tine_writev_all(pair.in, parts, PARTS, NULL, TINE_FOREVER), 0);
    CHECK_EQUAL(tine_read_all(pair.out, copy, PARTS, NULL, TINE_FOREVER), 0);
    CHECK(memcmp(bytes, copy, PARTS) == 0);
    close_pair(pair);
}

static void write_to_nobody(void) {
    for (enum pair_kind kind = 0; kind <= FIFO_PAIR; kind++) {
        struct pair pair = open_pair(kind);
        CLOSE(pair.out);
        ssize_t result; /* TCP learns of it from the answer to a write */
        while ((result = tine_write(pair.in, "x", 1, TINE_FOREVER)) == 1) CHECK(kind == TCP_PAIR);
        CHECK_EQUAL(result, -EPIPE);
        CHECK_EQUAL(tine_writev(pair.in, (struct iovec[]){{&pair, 1}, {&pair, 1}}, 2, TINE_FOREVER),
                    -EPIPE);
        CLOSE(pair.in);
        sigset_t pending;
        sigpending(&pending);
        CHECK(!sigismember(&pending, SIGPIPE));
    }
}

TEST(write_to_a_closed_socket_or_pipe_is_epipe_and_no_signal) {
    signal(SIGPIPE, SIG_DFL);
    in_every_context(write_to_nobody);
    sigset_t blocked;
    pthread_sigmask(SIG_SETMASK, NULL, &blocked);
    CHECK(signal(SIGPIPE, SIG_DFL) == SIG_DFL && !sigismember(&blocked, SIGPIPE));
}

TEST_ONCE(sigpipe_that_was_pending_already_is_kept) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    raise(SIGPIPE);
    struct pair pair = open_pair(PIPE_PAIR);
    CLOSE(pair.out);
    CHECK_EQUAL(tine_write(pair.in, "x", 1, TINE_FOREVER), -EPIPE);
    CHECK_EQUAL(sigtimedwait(&set, NULL, &(struct timespec){0}), SIGPIPE);
}

static int read_until_reset(void *unused) {
    (void)unused;
    CHECK_EQUAL(read_one(TINE_FOREVER), -ECONNRESET);
    return 0;
}

TEST(reset_reaches_a_waiting_reader) {
    shared = open_pair(TCP_PAIR);
    TINE_SCOPE(scope);
    SPAWN(scope, read_until_reset, NULL);
    await_fd_waiters(shared.out, 1);
    setsockopt(shared.in, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    CLOSE(shared.in);
    FINISH(scope);
    CHECK_EQUAL(tine_write(shared.out, "x", 1, TINE_FOREVER), -EPIPE);
}

/* A short read is taken to show that nothing is left, and these are the cases where it does not. */
static void read_past_short_reads(void) {
    char got[16];
    struct pair pair = open_pair(TCP_PAIR);
    CHECK_EQUAL(tine_read(pair.out, got, sizeof got, tine_in(TINE_MS)), -ETIMEDOUT);
    SEND(pair.in, "ab");
    CHECK_EQUAL(send(pair.in, "!", 1, MSG_OOB), 1);
    SEND(pair.in, "cd");
    shutdown(pair.in, SHUT_WR);
    CHECK_EQUAL(tine_fd_wait(pair.out, POLLRDHUP, TINE_FOREVER), POLLRDHUP);
    /* This has the events delivered before the reads. */
    CHECK_EQUAL(tine_read(pair.in, got, sizeof got, tine_in(TINE_MS)), -ETIMEDOUT);
    CHECK_EQUAL(tine_read(pair.out, got, sizeof got, TINE_FOREVER), 2);
    CHECK_EQUAL(tine_read(pair.out, got, sizeof got, TINE_FOREVER), 2);
    CHECK_EQUAL(tine_read(pair.out, got, sizeof got, TINE_FOREVER), 0);
    SEND(pair.out, "the other half is open");
    expect_text(pair.in, "the other half is open");
    close_pair(pair);
}

TEST(urgent_data_and_half_close_are_seen_after_a_short_read) {
    in_every_context(read_past_short_reads);
}

static void read_what_has_come(void) {
    char got[16];
    struct pair pair = open_pair(TCP_PAIR);
    for (int i = 0; i < 3; i++) {
        SEND(pair.in, "ab");
        CHECK_EQUAL(poll(&(struct pollfd){pair.out, POLLIN, 0}, 1, -1), 1);
        CHECK_EQUAL(tine_read(pair.out, got, sizeof got, i % 2 ? TINE_NO_WAIT : tine_in(-1)), 2);
    }
    close_pair(pair);
}

TEST(expired_deadline_still_reads_what_has_come) { in_every_context(read_what_has_come); }

static atomic_int interruptions;

static void count_interruption(int number) { interruptions += number == SIGUSR1; }

static int interrupt_and_write(void *thread) {
    await_fd_waiters(shared.out, 1);
    for (int sent = 1; sent <= 20; sent++) {
        pthread_kill(*(pthread_t *)thread, SIGUSR1);
        SLEEP_UNTIL(interruptions >= sent);
    }
    SEND(shared.in, "x");
    return 0;
}

TEST(signal_handler_does_not_cut_a_wait_short) {
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = count_interruption}, NULL);
    shared = open_pair(BLOCKING_PIPE_PAIR);
    pthread_t self = pthread_self();
    TINE_SCOPE(scope);
    SPAWN(scope, interrupt_and_write, &self);
    CHECK_EQUAL(read_one(TINE_FOREVER), 1);
    CHECK_EQUAL(interruptions, 20);
}

static void use_stored_file(void) {
    char path[] = "/tmp/tine-test-XXXXXX";
    int fd = mkstemp(path);
    unlink(path);
    SEND(fd, "one two");
    CHECK_EQUAL(tine_write(fd, "!", 1, TINE_NO_WAIT), 1);
    lseek(fd, 0, SEEK_SET);
    CHECK_EQUAL(tine_fd_wait(fd, POLLIN | POLLOUT, TINE_FOREVER), POLLIN | POLLOUT);
    expect_text(fd, "one two!");
    CHECK_EQUAL(tine_read(fd, path, 1, TINE_FOREVER), 0);
    CLOSE(fd);

    CHECK_EQUAL(tine_read(fd = open("/", O_RDONLY), path, 1, TINE_FOREVER), -EISDIR);
    CLOSE(fd);
    CHECK_EQUAL(tine_write(fd = open("/dev/full", O_RDWR), "x", 1, TINE_FOREVER), -ENOSPC);
    CHECK_EQUAL(tine_read_all(fd, path, sizeof path, NULL, TINE_FOREVER), 0);
    CHECK_EQUAL(*path, 0);
    CLOSE(fd);
}

TEST(regular_files_and_devices_work) { in_every_context(use_stored_file); }

TEST_ONCE(coroutine_leaves_regular_files_to_a_spare_thread) {
    use_stored_file();
    in_coroutine(use_stored_file);
    CHECK(threads_named("tine:wait").count > 0);
}

static void pass_bad_arguments(void) {
    char byte;
    struct pair pair = open_pair(BLOCKING_PIPE_PAIR);
    size_t moved = 1;
    errno = EDOM;
    const int bad[] = {-1, INT_MIN, 900, 100000, INT_MAX};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        CHECK_EQUAL(tine_read(bad[i], &byte, 1, TINE_FOREVER), -EBADF);
        CHECK_EQUAL(tine_write_all(bad[i], "x", 1, &moved, TINE_FOREVER), -EBADF);
        CHECK_EQUAL(moved, 0);
        CHECK_EQUAL(tine_fd_wait(bad[i], POLLIN, TINE_FOREVER), -EBADF);
        CHECK_EQUAL(tine_close(bad[i]), -EBADF);
    }
    CHECK_EQUAL(tine_read(pair.in, &byte, 1, TINE_FOREVER), -EBADF);
    CHECK_EQUAL(tine_read(pair.out, &byte, SIZE_MAX, TINE_FOREVER), -EINVAL);
    CHECK_EQUAL(tine_readv(pair.out, NULL, 1, TINE_FOREVER), -EINVAL);
    CHECK_EQUAL(tine_read(pair.out, &byte, 0, TINE_FOREVER), 0);
    CHECK_EQUAL(tine_read_all(pair.out, NULL, 0, NULL, TINE_FOREVER), 0);
    CHECK_EQUAL(tine_accept(pair.out, NULL, TINE_FOREVER), -ENOTSOCK);
    CHECK_EQUAL(errno, EDOM);
    close_pair(pair);
}

TEST(bad_arguments_get_errors_and_errno_is_left_alone) { in_every_context(pass_bad_arguments); }

static void read_nothing(void) {
    for (enum pair_kind kind = 0; kind < PAIR_KINDS; kind++) {
        struct pair pair = open_pair(kind);
        CHECK_EQUAL(tine_read(pair.out, &pair, 0, TINE_FOREVER), 0);
        close_pair(pair);
    }
}

TEST_ONCE(read_of_no_bytes_does_not_wait) { in_every_context(read_nothing); }

static void read_terminal(void) { read_one(TINE_FOREVER); }

static void start_background_job(void) {
    CHECK(setsid() > 0 && ioctl(shared.out, TIOCSCTTY, 0) == 0);
    pid_t job = fork();
    if (job == 0) {
        setpgid(0, 0);
        in_coroutine(read_terminal);
        _exit(0);
    }
    int status;
    waitpid(job, &status, WUNTRACED);
    kill(job, SIGKILL);
    CHECK(WIFSTOPPED(status) && WSTOPSIG(status) == SIGTTIN);
}

TEST_ONCE(child_of_fork_gets_stopped_when_it_reads_its_terminal_from_the_background) {
    signal(SIGTTIN, SIG_DFL);
    shared = open_pair(TO_TERMINAL_PAIR);
    CHECK_EQUAL(run_in_child(start_background_job).status, 0);
}
