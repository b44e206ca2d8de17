#include "support/coroutines.h"

static tine_chan *chan;

static int send_one(tine_time deadline) { return tine_chan_send(chan, &(long){1}, deadline); }
static int receive_one(tine_time deadline) { return tine_chan_recv(chan, &(long){0}, deadline); }

TEST(send_and_recv_honour_deadlines_and_cancellation) {
    for (size_t capacity = 0; capacity < 2; capacity++) {
        chan = tine_chan_new(sizeof(long), capacity);
        check_waits(receive_one);
        if (capacity) CHECK_EQUAL(send_one(TINE_NO_WAIT), 0);
        check_waits(send_one);
        if (capacity) CHECK_EQUAL(receive_one(TINE_NO_WAIT), 0);
        CHECK_EQUAL(receive_one(TINE_NO_WAIT), -ETIMEDOUT);
        tine_chan_free(chan);
    }
}

TEST_ONCE(channel_agrees_with_a_plain_queue_for_any_item_size_and_batch) {
    uint64_t seed = 31;
    for (int round = 0; round < 200; round++) {
        size_t size = random_below(&seed, 20), capacity = 1 + random_below(&seed, 9), used = 0;
        unsigned char model[200], batch[240], next = 0;
        chan = tine_chan_new(size, capacity);
        for (int step = 0; step < 200; step++) {
            size_t count = 1 + random_below(&seed, 12);
            bool sends = random_below(&seed, 2);
            size_t fits = sends ? capacity - used : used, moved = count < fits ? count : fits;
            for (size_t i = 0; i < count * size; i++) batch[i] = next++;
            CHECK_EQUAL(sends ? tine_chan_send_many(chan, batch, count, TINE_NO_WAIT)
                              : tine_chan_recv_many(chan, batch, count, TINE_NO_WAIT),
                        moved ? (ssize_t)moved : -ETIMEDOUT);
            if (sends) memcpy(model + used * size, batch, moved * size);
            if (!sends) CHECK(memcmp(model, batch, moved * size) == 0);
            used = sends ? used + moved : used - moved;
            if (!sends) memmove(model, model + moved * size, used * size);
        }
        tine_chan_free(chan);
    }
}

TEST_ONCE(recv_on_a_drained_closed_channel_is_epipe_or_the_error_that_closed_it) {
    for (int error = -EPIPE; error != -EPIPE - 2; error--) {
        chan = tine_chan_new(sizeof(long), 2);
        CHECK_EQUAL(send_one(TINE_NO_WAIT), 0);
        if (error != -EPIPE) tine_chan_fail(chan, error);
        tine_chan_close(chan);
        CHECK_EQUAL(send_one(TINE_FOREVER), error);
        CHECK_EQUAL(tine_chan_recv(chan, NULL, TINE_FOREVER), 0);
        CHECK_EQUAL(receive_one(TINE_FOREVER), error);
        tine_chan_free(chan);
    }
}

static int expect_epipe(void *sends) {
    CHECK_EQUAL(sends ? send_one(TINE_FOREVER) : receive_one(TINE_FOREVER), -EPIPE);
    return 0;
}

TEST(close_ends_every_wait_and_the_channel_can_be_freed_at_once) {
    for (intptr_t sends = 0; sends < 2; sends++) {
        chan = tine_chan_new(sizeof(long), 0);
        TINE_SCOPE(scope);
        for (int i = 0; i < 10; i++) SPAWN(scope, expect_epipe, as_pointer(sends));
        await_waiters(chan, 10);
        tine_chan_close(chan);
        tine_chan_free(chan);
    }
}

enum { PRODUCERS = 5, EACH = ROUNDS(20000) };
static atomic_uchar received[PRODUCERS * EACH];

static int produce(void *number) {
    uint64_t seed = (uintptr_t)number;
    for (long next = (intptr_t)number * EACH, end = next + EACH; next < end;) {
        long batch[7];
        size_t count = 1 + random_below(&seed, end - next < 7 ? (uint64_t)(end - next) : 7);
        for (size_t i = 0; i < count; i++) batch[i] = next + (long)i;
        ssize_t sent = tine_chan_send_many(chan, batch, count, TINE_FOREVER);
        CHECK(sent > 0 && (size_t)sent <= count);
        next += sent;
    }
    return 0;
}

static int consume(void *number) {
    long batch[5], latest[PRODUCERS] = {0};
    ssize_t count;
    while ((count = tine_chan_recv_many(chan, batch, 1 + (uintptr_t)number % 5, TINE_FOREVER)) > 0)
        for (ssize_t i = 0; i < count; i++) {
            CHECK(batch[i] >= latest[batch[i] / EACH]);
            latest[batch[i] / EACH] = batch[i];
            received[batch[i]]++;
        }
    CHECK_EQUAL(count, -EPIPE);
    return 0;
}

static void *consume_on_thread(void *number) { return as_pointer(consume(number)); }

TEST(many_consumers_get_each_item_once_and_each_producers_in_order) {
    static const size_t capacities[] = {0, 1, 100, 0};
    for (size_t round = 0; round < COUNT_OF(capacities); round++) {
        chan = tine_chan_new(sizeof(long), capacities[round]);
        pthread_t thread = start_thread(consume_on_thread, NULL, 0);
        {
            TINE_SCOPE(consumers, .migrate = round % 2);
            for (int i = 0; i < 23; i++) SPAWN(consumers, consume, as_pointer(i));
            TINE_SCOPE(producers, .migrate = round / 2);
            for (int i = 1; i < PRODUCERS; i++) SPAWN(producers, produce, as_pointer(i));
            produce(NULL);
            FINISH(producers);
            tine_chan_close(chan);
        }
        pthread_join(thread, NULL);
        for (size_t i = 0; i < COUNT_OF(received); i++) CHECK_EQUAL(received[i], round + 1);
        tine_chan_free(chan);
    }
}

enum { STREAM = ROUNDS(2000000) };

static int send_stream(void *unused) {
    for (long i = 1; i <= STREAM; i++)
        if (tine_chan_send(chan, &i, TINE_FOREVER)) return -EIO;
    tine_chan_close(chan);
    return unused != NULL;
}

static int receive_stream(void *sum) {
    for (long item, latest = 0; tine_chan_recv(chan, &item, TINE_FOREVER) == 0; latest = item) {
        if (item <= latest) return -EIO;
        *(long *)sum += item;
    }
    return 0;
}

/* Long enough for both ends to be leased, which the intruder keeps undoing. */
TEST(long_stream_loses_nothing_to_an_occasional_third_party) {
    for (int migrates = 0; migrates < 2; migrates++) {
        long sum = 0, intruders = 0, item;
        chan = tine_chan_new(sizeof(long), 100);
        TINE_SCOPE(scope, .migrate = migrates);
        SPAWN(scope, send_stream, NULL);
        SPAWN(scope, receive_stream, &sum);
        for (; tine_chan_recv(chan, &item, TINE_FOREVER) == 0; usleep(200)) intruders += item;
        FINISH(scope);
        CHECK_EQUAL(sum + intruders, STREAM * (STREAM + 1L) / 2);
        tine_chan_free(chan);
    }
}

static int poll_once(void *unused) {
    CHECK(receive_one(TINE_NO_WAIT) != -ETIMEDOUT);
    return unused != NULL;
}

/* At every moment it has an item or is closed. */
TEST(recv_without_waiting_that_races_with_close_never_finds_nothing) {
    for (int round = 0; round < ROUNDS(5000); round++) {
        chan = tine_chan_new(sizeof(long), 1);
        CHECK_EQUAL(send_one(TINE_NO_WAIT), 0);
        {
            TINE_SCOPE(scope);
            SPAWN(scope, poll_once, NULL);
            busy_for_ns((uint64_t)round % 50 * 40);
            tine_chan_close(chan);
            receive_one(TINE_FOREVER);
        }
        tine_chan_free(chan);
    }
}

struct party {
    uint64_t seed;
    bool sends;
    long total;
};

static int move_until_stopped(void *raw) {
    struct party *party = raw;
    for (int result = 0; result != -EPIPE && result != -ECANCELED;) {
        long item = 1 + (long)random_below(&party->seed, 1000);
        tine_time deadline = tine_in((tine_time)random_below(&party->seed, 20 * TINE_US));
        tine_case one = party->sends ? tine_case_send(chan, &item) : tine_case_recv(chan, &item);
        if (item % 2)
            result = (result = tine_select(&one, 1, deadline)) ? result : one.result;
        else
            result = party->sends ? tine_chan_send(chan, &item, deadline)
                                  : tine_chan_recv(chan, &item, deadline);
        if (result == 0) party->total += party->sends ? item : -item;
    }
    return 0;
}

TEST(nothing_is_lost_when_sends_race_with_cancellation_timeouts_and_close) {
    uint64_t seed = 32;
    for (size_t round = 0; round < ROUNDS(600); round++) {
        struct party parties[6];
        chan = tine_chan_new(sizeof(long), round % 3);
        {
            TINE_SCOPE(others);
            TINE_SCOPE(cancelled, .migrate = round % 2);
            for (size_t i = 0; i < COUNT_OF(parties); i++) {
                parties[i] = (struct party){.seed = seed++, .sends = i % 2};
                SPAWN(i < 3 ? cancelled : others, move_until_stopped, &parties[i]);
            }
            tine_sleep((tine_time)random_below(&seed, 200 * TINE_US));
            tine_scope_cancel(cancelled);
            busy_for_ns(random_below(&seed, 20 * TINE_US));
            tine_chan_close(chan);
        }
        long queued = 0, item;
        for (size_t i = 0; i < COUNT_OF(parties); i++) queued += parties[i].total;
        while (tine_chan_recv(chan, &item, TINE_NO_WAIT) == 0) queued -= item;
        CHECK_EQUAL(queued, 0);
        tine_chan_free(chan);
    }
}

static void free_with_a_waiter(void) {
    chan = tine_chan_new(sizeof(long), 0);
    TINE_SCOPE(scope);
    SPAWN(scope, expect_epipe, NULL);
    await_waiters(chan, 1);
    tine_chan_free(chan);
}

TEST_ONCE(misuse_of_a_channel_is_refused) {
    check_aborts(free_with_a_waiter, "has waiters");
    CHECK(!tine_chan_new(SIZE_MAX / 2, 4) && !tine_chan_new(8, SIZE_MAX));
    CHECK_EQUAL(receive_one(TINE_FOREVER), -EINVAL);
    chan = tine_chan_new(8, 1);
    CHECK_EQUAL(tine_chan_send(chan, NULL, TINE_FOREVER), -EINVAL);
    CHECK_EQUAL(tine_chan_recv_many(chan, NULL, 0, TINE_FOREVER), 0);
    tine_chan_free(chan);
    tine_chan_free(NULL);
}
