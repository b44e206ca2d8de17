/* With MIGRATES, every scope lets its coroutines migrate. */
#include <stdlib.h>
#include <tine.h>

#include "contender.h"

#define SCOPE(name) TINE_SCOPE(name, .migrate = MIGRATES)

/* What one coroutine of a kernel is given, and what it gives back. */
struct party {
    _Alignas(64) long count;
    long sum;
    tine_chan *in, *out;
};

static struct party parties[RING_SIZE];
static tine_time patience = TINE_FOREVER;

static void spawn_party(tine_scope *scope, int (*fn)(void *), int index, struct party *party) {
    parties[index] = *party;
    if (tine_spawn(scope, fn, &parties[index])) abort();
}

static long sum_of_parties(int count) {
    long sum = 0;
    for (int i = 0; i < count; i++) sum += parties[i].sum;
    return sum;
}

static int keep_yielding(void *raw) {
    struct party *party = raw;
    for (; party->sum < party->count; party->sum++) tine_yield();
    return 0;
}

long run_yield(long count) {
    int yielders = 2 * (int)tine_workers();
    SCOPE(scope);
    for (int i = 0; i < yielders; i++)
        spawn_party(scope, keep_yielding, i, &(struct party){.count = count / yielders});
    tine_scope_wait(scope, TINE_FOREVER);
    return sum_of_parties(yielders);
}

static int add_one(void *number) {
    ++*(long *)number;
    return 0;
}

static long spawn_in_batches(long count, int batch) {
    static long calls[SPAWN_BATCH];
    long sum = 0;
    SCOPE(scope);
    for (long done = 0; done < count; done += batch) {
        for (int i = 0; i < batch; i++) tine_spawn(scope, add_one, &calls[i]);
        tine_scope_wait(scope, TINE_FOREVER);
    }
    for (int i = 0; i < batch; calls[i++] = 0) sum += calls[i];
    return sum;
}

long run_spawn_each(long count) { return spawn_in_batches(count, 1); }
long run_spawn_batch(long count) { return spawn_in_batches(count, SPAWN_BATCH); }

struct subtree {
    long first, leaves, sum;
};

static int skynet(void *raw) {
    struct subtree *tree = raw, children[10];
    if (tree->leaves == 1) {
        tree->sum = tree->first;
        return 0;
    }
    SCOPE(scope);
    for (long i = 0, leaves = tree->leaves / 10; i < 10; i++) {
        children[i] = (struct subtree){tree->first + i * leaves, leaves, 0};
        tine_spawn(scope, skynet, &children[i]);
    }
    int error = tine_scope_wait(scope, TINE_FOREVER);
    for (int i = 0; i < 10; i++) tree->sum += children[i].sum;
    return error;
}

long run_skynet(long leaves) {
    struct subtree tree = {0, leaves, 0};
    skynet(&tree);
    return tree.sum;
}

static int pass_token(void *raw) {
    struct party *party = raw;
    for (long i = 0, token; i < party->count; i++) {
        tine_chan_recv(party->in, &token, patience);
        party->sum = ++token;
        tine_chan_send(party->out, &token, patience);
    }
    return 0;
}

static int start_token(void *raw) {
    struct party *party = raw;
    for (long i = 0; i < party->count; i++) {
        party->sum++;
        tine_chan_send(party->out, &party->sum, patience);
        tine_chan_recv(party->in, &party->sum, patience);
    }
    return 0;
}

static long circulate(int size, long laps) {
    tine_chan *chans[RING_SIZE];
    for (int i = 0; i < size; i++) chans[i] = tine_chan_new(sizeof(long), 0);
    SCOPE(scope);
    for (int i = 0; i < size; i++)
        spawn_party(scope, i ? pass_token : start_token, i,
                    &(struct party){.count = laps, .in = chans[i], .out = chans[(i + 1) % size]});
    tine_scope_wait(scope, TINE_FOREVER);
    for (int i = 0; i < size; i++) tine_chan_free(chans[i]);
    return parties[0].sum;
}

long run_ping_pong(long count) { return circulate(2, count) / 2; }
long run_ring(long count) { return circulate(RING_SIZE, count / RING_SIZE); }

long run_cancelled_timers(long count) {
    patience = tine_in(3600 * TINE_SEC);
    return run_ping_pong(count);
}

static int produce(void *raw) {
    struct party *party = raw;
    for (long i = 0, one = 1; i < party->count; i++) tine_chan_send(party->out, &one, TINE_FOREVER);
    return 0;
}

static int consume(void *raw) {
    struct party *party = raw;
    for (long i = 0, item; i < party->count; i++) {
        tine_chan_recv(party->in, &item, TINE_FOREVER);
        party->sum += item;
    }
    return 0;
}

long run_buffered(long count, int pairs) {
    tine_chan *chan = tine_chan_new(sizeof(long), CHANNEL_CAPACITY);
    SCOPE(scope);
    for (int i = 0; i < 2 * pairs; i++)
        spawn_party(scope, i < pairs ? produce : consume, i,
                    &(struct party){.count = count / pairs, .in = chan, .out = chan});
    tine_scope_wait(scope, TINE_FOREVER);
    tine_chan_free(chan);
    return sum_of_parties(2 * pairs);
}

long run_select(long count) {
    long item = 0, sum = 0;
    tine_case cases[SELECTED];
    SCOPE(scope);
    for (int i = 0; i < SELECTED; i++) {
        tine_chan *chan = tine_chan_new(sizeof item, CHANNEL_CAPACITY);
        cases[i] = tine_case_recv(chan, &item);
        spawn_party(scope, produce, i, &(struct party){.count = count / SELECTED, .out = chan});
    }
    for (long i = 0; i < count; i++)
        sum += tine_select(cases, SELECTED, TINE_FOREVER) >= 0 ? item : 0;
    tine_scope_wait(scope, TINE_FOREVER);
    for (int i = 0; i < SELECTED; i++) tine_chan_free(parties[i].out);
    return sum;
}

struct counter {
    tine_mutex mutex;
    long value, each;
};

static int add_under_mutex(void *raw) {
    struct counter *counter = raw;
    for (long i = counter->each; i > 0; i--) {
        tine_mutex_lock(&counter->mutex, TINE_FOREVER);
        counter->value++;
        tine_mutex_unlock(&counter->mutex);
    }
    return 0;
}

long run_mutex(long count) {
    struct counter counter = {.each = count / LOCKERS};
    SCOPE(scope);
    for (int i = 0; i < LOCKERS; i++) tine_spawn(scope, add_under_mutex, &counter);
    tine_scope_wait(scope, TINE_FOREVER);
    return counter.value;
}

static int successor(void *out, void *number) {
    *(long *)out = *(long *)number + 1;
    return 0;
}

long run_future(long count) {
    long value = 0;
    SCOPE(scope);
    for (long i = 0; i < count; i++) {
        tine_future *future = tine_async(scope, sizeof value, NULL, successor, &value);
        tine_future_await(future, &value, TINE_FOREVER);
        tine_future_free(future);
    }
    return value;
}

static int yield_ones(tine_generator *self, void *count) {
    for (long i = *(long *)count, one = 1; i > 0; i--) tine_generator_yield(self, &one);
    return 0;
}

long run_generator(long count) {
    long item, sum = 0;
    tine_generator *generator;
    if (tine_generator_new(sizeof item, yield_ones, &count, NULL, &generator)) abort();
    while (tine_generator_next(generator, &item) == 0) sum += item;
    tine_generator_free(generator);
    return sum;
}

static tine_wait_group to_park;
static tine_event release;

static int park(void *unused) {
    tine_wait_group_done(&to_park);
    return tine_event_wait(&release, TINE_FOREVER) + (unused != NULL);
}

void with_parked(long count, void (*measure)(void)) {
    SCOPE(scope);
    tine_wait_group_add(&to_park, (size_t)count);
    for (long i = 0; i < count; i++) tine_spawn(scope, park, NULL);
    tine_wait_group_wait(&to_park, TINE_FOREVER);
    measure();
    tine_event_set(&release);
}

/* For one worker, which is too busy spawning to start any. */
void with_unstarted(long count, void (*measure)(void)) {
    long started = 0;
    SCOPE(scope);
    for (long i = 0; i < count; i++) tine_spawn(scope, add_one, &started);
    if (started) _Exit(NOT_OFFERED);
    measure();
}

void contender_sleep(int64_t nanoseconds) { tine_sleep(nanoseconds); }

TINE_TASK(long, fib, int);
static long fib(int n) {
    if (n < 2) return n;
    TINE_FORK(a, fib, n - 1);
    long b = fib(n - 2);
    return TINE_JOIN(a) + b;
}

static int saturate(void *unused) {
    while (!tine_cancelled())
        if (fib(BUSY_FIB) != 2178309) abort();
    return unused != NULL;
}

void with_saturation(void (*measure)(void)) {
    SCOPE(scope);
    for (unsigned i = 0; i < tine_workers(); i++) tine_spawn(scope, saturate, NULL);
    measure();
    tine_scope_cancel(scope);
}
