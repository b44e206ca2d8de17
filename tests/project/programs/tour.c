/* A correct program, in which plain memory changes hands through every kind of call that orders it.
 * A checker that tine has not told of some hand-over, or of some stack, makes a false report. */
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "require.h"

enum { PARTIES = 4, ROUNDS = 50, STREAM = 5000, BATCH = 7, CELLS = 4096, MOVES = 5 };

static bool migrate;

/* Hand-overs are between coroutines and this thread, so some cross threads on any schedule. */
static void run_parties(int (*fn)(void *), void *arg) {
    TINE_SCOPE(scope, .migrate = migrate);
    for (int i = 1; i < PARTIES; i++) MUST(tine_spawn(scope, fn, arg));
    MUST(fn(arg));
    MUST(tine_scope_wait(scope, TINE_FOREVER));
}

static long *box(long value) {
    long *boxed = malloc(sizeof *boxed);
    if (!boxed) abort();
    *boxed = value;
    return boxed;
}

static long unbox(long *boxed) {
    long value = *boxed;
    free(boxed);
    return value;
}

/* Forks and loops. */

TINE_TASK(long, add_one_and_sum, long *, size_t);
static long add_one_and_sum(long *cells, size_t count) {
    if (count == 1) return ++*cells;
    if (count == CELLS / 8) MUST(tine_sleep(100 * TINE_US)); /* so that others steal */
    TINE_FORK(left, add_one_and_sum, cells, count / 2);
    long right = add_one_and_sum(cells + count / 2, count - count / 2);
    return TINE_JOIN(left) + right;
}

static void add_one(void *cell) { ++*(long *)cell; }

static void fill(size_t lo, size_t hi, void *cells) {
    if (lo == 0) MUST(tine_sleep(TINE_MS));
    for (size_t i = lo; i < hi; i++) ((long *)cells)[i] = 1;
}

static void fold(void *sum, size_t lo, size_t hi, void *cells) {
    if (lo == 0) MUST(tine_sleep(TINE_MS));
    for (size_t i = lo; i < hi; i++) *(long *)sum += ((long *)cells)[i];
}

static void combine(void *sum, const void *right, void *unused) {
    (void)unused;
    *(long *)sum += *(const long *)right;
}

static int compute(void *unused) {
    (void)unused;
    long cells[CELLS], sum = 0;
    tine_for(0, CELLS, fill, cells);
    REQUIRE(add_one_and_sum(cells, CELLS) == 2L * CELLS);
    tine_group group = {0};
    for (int i = 0; i < ROUNDS; i++) tine_group_fork(&group, add_one, &cells[i]);
    MUST(tine_sleep(TINE_MS));
    tine_group_join(&group);
    tine_reduce(0, CELLS, &sum, sizeof sum, fold, combine, cells);
    REQUIRE(sum == 2L * CELLS + ROUNDS);
    return 0;
}

/* Channels and select. */

static int produce(void *chan) {
    for (long i = 0; i < STREAM; i++) {
        long *item = box(i);
        MUST(tine_chan_send(chan, &item, TINE_FOREVER));
    }
    tine_chan_close(chan);
    return 0;
}

static int produce_batches(void *chan) {
    for (long i = 0; i < STREAM;) {
        long *items[BATCH];
        size_t count = 0;
        while (count < BATCH && i < STREAM) items[count++] = box(i++);
        for (size_t sent = 0; sent < count;) {
            ssize_t moved = tine_chan_send_many(chan, items + sent, count - sent, TINE_FOREVER);
            REQUIRE(moved > 0);
            sent += (size_t)moved;
        }
    }
    tine_chan_close(chan);
    return 0;
}

static int consume(void *chan) {
    long *item, last = -1;
    while (tine_chan_recv(chan, &item, TINE_FOREVER) == 0) {
        REQUIRE(*item > last);
        last = unbox(item);
    }
    return 0;
}

static int consume_batches(void *chan) {
    long *items[BATCH], next = 0;
    for (ssize_t count; (count = tine_chan_recv_many(chan, items, BATCH, TINE_FOREVER)) > 0;)
        for (ssize_t i = 0; i < count; i++) REQUIRE(unbox(items[i]) == next++);
    REQUIRE(next == STREAM);
    return 0;
}

static void stream(size_t capacity, int (*producer)(void *), int (*consumer)(void *), int others) {
    tine_chan *chan = tine_chan_new(sizeof(long *), capacity);
    TINE_SCOPE(scope, .migrate = migrate);
    MUST(tine_spawn(scope, producer, chan));
    for (int i = 0; i < others; i++) MUST(tine_spawn(scope, consumer, chan));
    MUST(consumer(chan));
    MUST(tine_scope_wait(scope, TINE_FOREVER));
    tine_chan_free(chan);
}

static void use_channels(void) {
    static const size_t capacities[] = {0, 1, 64, STREAM};
    for (size_t i = 0; i < sizeof capacities / sizeof *capacities; i++) {
        stream(capacities[i], produce, consume, 0);
        stream(capacities[i], produce, consume, PARTIES);
        stream(capacities[i], produce_batches, consume_batches, 0);
    }
}

static void drop_box(void *boxed) { free(*(long **)boxed); }

static int make_box(void *out, void *unused) {
    (void)unused;
    MUST(tine_yield());
    *(long **)out = box(1);
    return 0;
}

static void use_select(void) {
    tine_chan *chans[] = {tine_chan_new(sizeof(long *), 0), tine_chan_new(sizeof(long *), 8)};
    TINE_SCOPE(scope, .migrate = migrate);
    for (int i = 0; i < 2; i++) MUST(tine_spawn(scope, produce, chans[i]));
    tine_future *future = tine_async(scope, sizeof(long *), drop_box, make_box, NULL);
    long *item, sum = 0;
    tine_case cases[] = {tine_case_recv(chans[0], &item), tine_case_recv(chans[1], &item),
                         tine_case_await(future, &item)};
    for (int open = 3; open;) {
        int chosen = tine_select(cases, 3, TINE_FOREVER);
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the select has stored a new item */
        if (cases[chosen].result == 0) sum += chosen == 2 ? *item : unbox(item);
        if (cases[chosen].result == 0 && chosen != 2) continue;
        cases[chosen] = (tine_case){0};
        open--;
    }
    REQUIRE(sum == (long)STREAM * (STREAM - 1) + 1);
    MUST(tine_scope_wait(scope, TINE_FOREVER));
    tine_future_free(future);
    for (int i = 0; i < 2; i++) tine_chan_free(chans[i]);
}

/* Futures. */

static int copy_box(void *out, const void *boxed, void *unused) {
    (void)unused;
    *(long **)out = box(**(long *const *)boxed);
    return 0;
}

static int add_boxes(void *out, const void *first, const void *second, void *unused) {
    (void)unused;
    *(long *)out = **(long *const *)first + **(long *const *)second;
    return 0;
}

static int keep_promise(void *promise) {
    long *value = box(2);
    MUST(tine_future_complete(promise, &value));
    tine_future_free(promise);
    return 0;
}

static int use_futures(void *unused) {
    (void)unused;
    TINE_SCOPE(scope, .migrate = migrate);
    for (int round = 0; round < ROUNDS; round++) {
        tine_future *f[7];
        f[0] = tine_async(scope, sizeof(long *), drop_box, make_box, NULL);
        f[1] = tine_promise(sizeof(long *), drop_box);
        MUST(tine_spawn(scope, keep_promise, tine_future_retain(f[1])));
        f[2] = tine_future_then(f[0], sizeof(long *), drop_box, copy_box, NULL);
        f[3] = tine_future_combine(f[1], f[2], sizeof(long), NULL, add_boxes, NULL);
        f[4] = tine_future_timeout(scope, f[3], tine_in(1000 * TINE_SEC));
        f[5] = tine_future_any(f, 2);
        f[6] = tine_future_all(f, 2);
        long *boxed, sum;
        size_t first;
        MUST(tine_future_await(f[5], &first, TINE_FOREVER));
        MUST(tine_future_await(f[first], &boxed, TINE_NO_WAIT));
        REQUIRE(*boxed == (long)first + 1);
        MUST(tine_future_await(f[6], NULL, TINE_FOREVER));
        MUST(tine_future_await(f[4], &sum, TINE_FOREVER));
        REQUIRE(sum == 3);
        for (int i = 0; i < 7; i++) tine_future_free(f[i]);
    }
    return 0;
}

/* Locks. Each has a run of its own, so that no other orders its data. */

struct shared {
    tine_mutex mutex;
    tine_cond cond;
    tine_semaphore semaphore;
    tine_rwlock rwlock;
    tine_barrier barrier;
    tine_wait_group group;
    tine_event event;
    tine_once once;
    atomic_int tickets;
    long count, slots[PARTIES];
};

static int take_ticket(struct shared *shared) {
    return atomic_fetch_add_explicit(&shared->tickets, 1, memory_order_relaxed);
}

static int use_mutex(void *raw) {
    struct shared *shared = raw;
    for (int round = 0; round < ROUNDS; round++) {
        MUST(tine_mutex_lock(&shared->mutex, TINE_FOREVER));
        shared->count++;
        if (round % 2) MUST(tine_yield());
        tine_mutex_unlock(&shared->mutex);
    }
    return 0;
}

static int use_cond(void *raw) {
    struct shared *shared = raw;
    int turn = take_ticket(shared);
    MUST(tine_mutex_lock(&shared->mutex, TINE_FOREVER));
    for (int round = 0; round < ROUNDS; round++) {
        while (shared->count % PARTIES != turn)
            MUST(tine_cond_wait(&shared->cond, &shared->mutex, TINE_FOREVER));
        shared->count++;
        tine_cond_broadcast(&shared->cond);
    }
    tine_mutex_unlock(&shared->mutex);
    return 0;
}

static int use_semaphore(void *raw) {
    struct shared *shared = raw;
    if (take_ticket(shared) == 0) tine_semaphore_release(&shared->semaphore, 1);
    for (int round = 0; round < ROUNDS; round++) {
        MUST(tine_semaphore_acquire(&shared->semaphore, 1, TINE_FOREVER));
        shared->count++;
        if (round % 2) MUST(tine_yield());
        tine_semaphore_release(&shared->semaphore, 1);
    }
    return 0;
}

static int use_rwlock(void *raw) {
    struct shared *shared = raw;
    for (int round = 0; round < ROUNDS; round++) {
        MUST(tine_rwlock_write(&shared->rwlock, TINE_FOREVER));
        shared->count++;
        tine_rwlock_unlock(&shared->rwlock);
        MUST(tine_rwlock_read(&shared->rwlock, TINE_FOREVER));
        if (round % 2) MUST(tine_yield());
        REQUIRE(shared->count > round);
        tine_rwlock_unlock(&shared->rwlock);
    }
    return 0;
}

static int use_barrier(void *raw) {
    struct shared *shared = raw;
    int own = take_ticket(shared);
    for (int round = 0; round < ROUNDS; round++) {
        shared->slots[own] = round;
        if (tine_barrier_wait(&shared->barrier, PARTIES, TINE_FOREVER) == 1)
            shared->count += PARTIES;
        REQUIRE(shared->slots[(own + 1) % PARTIES] == round);
        REQUIRE(tine_barrier_wait(&shared->barrier, PARTIES, TINE_FOREVER) >= 0);
    }
    return 0;
}

static int count_everything(void *shared) {
    MUST(tine_yield());
    ((struct shared *)shared)->count += (long)PARTIES * ROUNDS;
    return 0;
}

static int use_wait_group(void *raw) {
    struct shared *shared = raw;
    int own = take_ticket(shared);
    shared->slots[own] = 1;
    tine_wait_group_done(&shared->group);
    MUST(tine_wait_group_wait(&shared->group, TINE_FOREVER));
    for (int i = 0; i < PARTIES; i++) REQUIRE(shared->slots[i] == 1);
    return own ? 0 : count_everything(shared);
}

static int use_event(void *raw) {
    struct shared *shared = raw;
    if (take_ticket(shared) == 1) {
        MUST(count_everything(shared));
        tine_event_set(&shared->event);
    }
    MUST(tine_event_wait(&shared->event, TINE_FOREVER));
    REQUIRE(shared->count > 0);
    return 0;
}

static int use_once(void *raw) {
    struct shared *shared = raw;
    MUST(tine_once_run(&shared->once, count_everything, shared, TINE_FOREVER));
    REQUIRE(shared->count > 0);
    return 0;
}

static void use_locks(void) {
    static int (*const uses[])(void *) = {use_mutex,   use_cond,       use_semaphore, use_rwlock,
                                          use_barrier, use_wait_group, use_event,     use_once};
    for (size_t i = 0; i < sizeof uses / sizeof *uses; i++) {
        struct shared shared = {0};
        tine_wait_group_add(&shared.group, PARTIES);
        run_parties(uses[i], &shared);
        REQUIRE(shared.count == (long)PARTIES * ROUNDS);
    }
}

/* Stacks. */

static int count_up(tine_generator *self, void *unused) {
    (void)unused;
    long *count = box(0);
    while (tine_generator_yield(self, count) == 0)
        if (++*count % 8 == 0) MUST(tine_sleep(TINE_US));
    free(count);
    return 0;
}

static int use_generators(void *unused) {
    (void)unused;
    for (long length = 0; length < ROUNDS; length += 7) {
        tine_generator *generator;
        MUST(tine_generator_new(sizeof(long), count_up, NULL, NULL, &generator));
        for (long i = 0, item; i < length; i++) {
            MUST(tine_generator_next(generator, &item));
            REQUIRE(item == i);
            MUST(tine_yield());
        }
        tine_generator_free(generator);
    }
    return 0;
}

/* AddressSanitizer must know the bounds of the stack to clear the frames that this leaves. */
static int jump_out(void *unused) {
    (void)unused;
    jmp_buf target;
    MUST(tine_sleep(TINE_US));
    if (!setjmp(target)) longjmp(target, 1);
    return 0;
}

static const tine_local key = {.destroy = free};

static void read_local(size_t lo, size_t hi, void *value) {
    (void)lo, (void)hi;
    REQUIRE(*(long *)tine_local_get(&key) == *(long *)value);
}

/* Ends only when enough moves have been seen. */
static int travel(void *raw) {
    atomic_int *moves = raw;
    long round = 0;
    MUST(tine_local_set(&key, box(0)));
    while (atomic_load_explicit(moves, memory_order_relaxed) < MOVES) {
        long thread = syscall(SYS_gettid);
        *(long *)tine_local_get(&key) = ++round;
        tine_for(0, CELLS, read_local, &round);
        MUST(round % 2 ? tine_yield() : tine_sleep(20 * TINE_US));
        if (syscall(SYS_gettid) != thread)
            atomic_fetch_add_explicit(moves, 1, memory_order_relaxed);
        else
            usleep(200); /* holds the worker, so that those behind it are stolen */
    }
    return 0;
}

static void use_migration(void) {
    atomic_int moves = 0;
    TINE_SCOPE(scope, .migrate = true);
    for (int i = 0; i < 4 * PARTIES; i++) MUST(tine_spawn(scope, travel, &moves));
}

static int hold_memory(void *started) {
    /* Many, since a dead frame or a register may still point to the last. */
    long *held[ROUNDS];
    for (int i = 0; i < ROUNDS; i++) held[i] = box(i);
    __asm__ volatile("" : : "r"(held) : "memory");
    tine_wait_group_done(started);
    int result = tine_sleep(TINE_FOREVER);
    for (int i = 0; i < ROUNDS; i++) free(held[i]);
    return result;
}

static void park_holders(tine_scope *scope) {
    tine_wait_group started = {0};
    tine_wait_group_add(&started, PARTIES);
    for (int i = 0; i < PARTIES; i++) MUST(tine_spawn(scope, hold_memory, &started));
    MUST(tine_wait_group_wait(&started, TINE_FOREVER));
}

static void use_cancellation(void) {
    TINE_SCOPE(scope, .migrate = migrate);
    park_holders(scope);
    tine_scope_cancel(scope);
    (void)tine_scope_wait(scope, TINE_FOREVER);
}

static int unbox_aside(void *boxed) { return (int)unbox(boxed); }

static int use_files(void *unused) {
    for (int i = 0; i < MOVES; i++) {
        REQUIRE(tine_blocking(unbox_aside, box(i)) == i);
        int fd = open("/bin/sh", O_RDONLY);
        tine_reader *reader = tine_reader_new(fd, 0);
        const char *magic;
        REQUIRE(tine_reader_take(reader, 4, &magic, TINE_FOREVER) == 4 && magic[1] == 'E');
        tine_reader_free(reader);
        MUST(tine_close(fd));
    }
    return unused != NULL;
}

static void bump_boxes(int fd, void *unused) {
    for (long *boxed; tine_read_all(fd, &boxed, sizeof boxed, NULL, TINE_FOREVER) == 0;) {
        ++*boxed;
        MUST(tine_write_all(fd, &unused, 1, NULL, TINE_FOREVER));
    }
}

static int listener;

static int send_boxes(void *unused) {
    int fd = tine_connect(NULL, tine_local_port(listener), NULL, TINE_FOREVER);
    for (int i = 0; i < ROUNDS; i++) {
        long *boxed = box(i);
        MUST(tine_write_all(fd, &boxed, sizeof boxed, NULL, TINE_FOREVER));
        REQUIRE(tine_read(fd, &unused, 1, TINE_FOREVER) == 1 && unbox(boxed) == i + 1);
    }
    return tine_close(fd);
}

static int serve(void *scope) {
    return tine_serve(scope, listener, bump_boxes, NULL, TINE_FOREVER);
}

static int stop_at_signal(void *scope) {
    tine_signals *signals;
    MUST(tine_signals_new((int[]){SIGUSR1}, 1, &signals));
    MUST(tine_sleep(20 * TINE_MS)); /* so that the main thread takes it in its sleep */
    kill(getpid(), SIGUSR1);
    REQUIRE(tine_signals_wait(signals, TINE_FOREVER) == SIGUSR1);
    tine_signals_free(signals);
    tine_scope_cancel(scope);
    return 0;
}

static void use_network(void) {
    listener = tine_listen(NULL, 0, NULL, TINE_FOREVER);
    TINE_SCOPE(scope, .migrate = migrate);
    MUST(tine_spawn(scope, serve, scope));
    run_parties(send_boxes, NULL);
    MUST(tine_spawn(scope, stop_at_signal, scope));
    MUST(tine_scope_wait(scope, TINE_FOREVER));
    MUST(tine_close(listener));
}

int main(void) {
    for (int pass = 0; pass < 2; pass++) {
        migrate = pass;
        run_parties(compute, NULL);
        use_channels();
        use_select();
        run_parties(use_futures, NULL);
        use_locks();
        run_parties(use_generators, NULL);
        run_parties(jump_out, NULL);
        use_cancellation();
        run_parties(use_files, NULL);
        use_network();
    }
    if (tine_workers() > 1) use_migration();

    static tine_scope *service;
    MUST(tine_scope_new(NULL, &service));
    park_holders(service);
    MUST(tine_sleep(10 * TINE_MS));
    puts("done");
}
