#include "support/flow.h"
#include "support/system.h"

#define MOST_PRODUCERS 3

struct item {
    uint32_t producer, number;
    uint32_t doubled, tripled;
};

static tine_ring *ring;
static tine_ring_reader *readers[3];
static uint32_t each;

static void new_ring(size_t capacity, bool is_single) {
    OK(tine_ring_new(sizeof(struct item), &(tine_ring_options){capacity, is_single, {0}}, &ring));
    OK(tine_ring_add_reader(ring, NULL, 0, &readers[0]));
}

static int produce(void *index) {
    uint64_t state = (uint64_t)index + 1;
    for (uint32_t number = 0; number < each;) {
        tine_span span;
        size_t most = 1 + random_below(&state, 5);
        OK(tine_ring_claim(ring, most < each - number ? most : each - number, &span, ALWAYS));
        if (!random_below(&state, 64)) tine_yield();
        struct item *items = span.items;
        for (size_t i = 0; i < span.count; i++)
            items[i] = (struct item){(uint32_t)(intptr_t)index, number++, 0, 0};
        tine_ring_publish(ring, &span);
    }
    return 0;
}

static void *produce_on_thread(void *index) {
    produce(index);
    return NULL;
}

static uint64_t order_seen[3], items_seen[3];

/* Readers 0 and 1 each fill a field, and 2 comes after both. */
static int consume(void *index) {
    intptr_t role = (intptr_t)index;
    uint64_t state = (uint64_t)role + 9, order = 0, count = 0;
    uint32_t next[MOST_PRODUCERS] = {0};
    bool is_right = true;
    tine_span span;
    int result;
    while (!(result = tine_ring_read(readers[role], 1 + random_below(&state, 9), &span, ALWAYS))) {
        is_right &= span.sequence == count;
        if (span.count > 1 && !random_below(&state, 4)) span.count--;
        for (struct item *item = span.items; item < (struct item *)span.items + span.count;
             item++) {
            is_right &= item->number == next[item->producer]++;
            if (role == 0) item->doubled = 2 * item->number;
            if (role == 1) item->tripled = 3 * item->number;
            if (role == 2) is_right &= item->doubled + item->tripled == 5 * item->number;
            order = order * 31 + item->producer;
        }
        count += span.count;
        if (!random_below(&state, 2000)) tine_sleep(50 * TINE_US);
        tine_ring_release(readers[role], &span);
    }
    CHECK(is_right && result == -EPIPE);
    order_seen[role] = order;
    items_seen[role] = count;
    return 0;
}

static void run_diamond(size_t capacity, int producers, bool is_single) {
    new_ring(capacity, is_single);
    OK(tine_ring_add_reader(ring, NULL, 0, &readers[1]));
    OK(tine_ring_add_reader(ring, readers, 2, &readers[2]));
    each = capacity < 64 ? ROUNDS(2000) : ROUNDS(50000);
    TINE_SCOPE(consumers, .migrate = capacity == 8);
    for (int i = 0; i < 3; i++) SPAWN(consumers, consume, as_pointer(i));
    pthread_t thread = start_thread(produce_on_thread, NULL, 0);
    {
        TINE_SCOPE(others);
        for (int i = 1; i < producers; i++) SPAWN(others, produce, as_pointer(i));
    }
    pthread_join(thread, NULL);
    tine_ring_close(ring);
    FINISH(consumers);
    tine_ring_free(ring);
    for (int i = 0; i < 3; i++)
        CHECK(items_seen[i] == (uint64_t)each * (unsigned)producers &&
              order_seen[i] == order_seen[0]);
}

TEST(every_reader_sees_every_item_in_one_order_and_after_its_leaders) {
    for (size_t capacity = 1; capacity <= 4096; capacity *= 8) {
        run_diamond(capacity, 1, true);
        run_diamond(capacity, MOST_PRODUCERS, false);
    }
}

static int claim_one(tine_time deadline) {
    return tine_ring_claim(ring, 1, &(tine_span){0}, deadline);
}
static int read_one(tine_time deadline) {
    return tine_ring_read(readers[0], 1, &(tine_span){0}, deadline);
}
static int claim_in_vain(void *unused) { return claim_one(ALWAYS) == -EPIPE && !unused ? 0 : -1; }

TEST(ring_waits_when_empty_or_full_and_is_drained_after_a_close) {
    for (int is_single = 0; is_single < 2; is_single++) {
        new_ring(3, is_single);
        check_waits(read_one);
        tine_span span;
        OK(tine_ring_claim(ring, 100, &span, TINE_NO_WAIT));
        CHECK(span.count == 4 && ((struct item *)span.items)[3].number == 0);
        CHECK_EQUAL(read_one(TINE_NO_WAIT), -ETIMEDOUT);
        tine_ring_publish(ring, &span);
        check_waits(claim_one);
        TINE_SCOPE(scope);
        SPAWN(scope, claim_in_vain, NULL);
        tine_sleep(TINE_MS);
        tine_ring_close(ring);
        FINISH(scope);
        OK(tine_ring_read(readers[0], 100, &span, TINE_NO_WAIT));
        CHECK_EQUAL(span.count, 4);
        tine_ring_release(readers[0], &span);
        CHECK(read_one(ALWAYS) == -EPIPE && claim_one(ALWAYS) == -EPIPE);
        tine_ring_free(ring);
    }
}

TEST_ONCE(slots_claimed_before_a_close_are_still_read_and_in_order) {
    new_ring(8, false);
    tine_span first, second, seen;
    OK(tine_ring_claim(ring, 2, &first, ALWAYS));
    OK(tine_ring_claim(ring, 3, &second, ALWAYS));
    tine_ring_close(ring);
    tine_ring_publish(ring, &second);
    CHECK_EQUAL(read_one(TINE_NO_WAIT), -ETIMEDOUT);
    tine_ring_publish(ring, &first);
    OK(tine_ring_read(readers[0], 8, &seen, ALWAYS));
    CHECK_EQUAL(seen.count, 5);
    tine_ring_free(ring);
}

TEST_ONCE(readers_agree_on_the_end_when_a_single_producer_publishes_after_a_close) {
    new_ring(8, true);
    OK(tine_ring_add_reader(ring, readers, 1, &readers[1]));
    tine_span span;
    OK(tine_ring_claim(ring, 1, &span, ALWAYS));
    tine_ring_close(ring);
    CHECK_EQUAL(read_one(ALWAYS), -EPIPE);
    tine_ring_publish(ring, &span);
    CHECK_EQUAL(tine_ring_read(readers[1], 1, &span, ALWAYS), -EPIPE);
    tine_ring_free(ring);
}

TEST_ONCE(ring_allocates_nothing_while_it_flows) {
    new_ring(16, false);
    size_t before = fake.allocated;
    for (int i = 0; i < 1000; i++) {
        tine_span span;
        OK(tine_ring_claim(ring, 3, &span, ALWAYS));
        tine_ring_publish(ring, &span);
        OK(tine_ring_read(readers[0], 3, &span, ALWAYS));
        tine_ring_release(readers[0], &span);
    }
    CHECK_EQUAL(fake.allocated, before);
    tine_ring_free(ring);
}

static bool misuses_single;

static void publish_twice(void) {
    tine_span span;
    new_ring(4, misuses_single);
    OK(tine_ring_claim(ring, 1, &span, ALWAYS));
    tine_ring_publish(ring, &span);
    tine_ring_publish(ring, &span);
}

static void release_unread(void) {
    new_ring(4, false);
    tine_ring_release(readers[0], &(tine_span){.count = 1});
}

TEST_ONCE(misuse_of_a_ring_is_caught) {
    CHECK_EQUAL(tine_ring_new(0, NULL, &ring), -EINVAL);
    CHECK_EQUAL(tine_ring_new(8, &(tine_ring_options){.capacity = SIZE_MAX}, &ring), -EINVAL);
    OK(tine_ring_new(8, NULL, &ring));
    CHECK_EQUAL(claim_one(ALWAYS), -EINVAL);
    OK(tine_ring_add_reader(ring, NULL, 0, &readers[0]));
    OK(claim_one(ALWAYS));
    CHECK_EQUAL(tine_ring_add_reader(ring, NULL, 0, &readers[1]), -EBUSY);
    tine_ring_free(ring);
    check_aborts(publish_twice, "has been published");
    misuses_single = true;
    check_aborts(publish_twice, "has been published");
    check_aborts(release_unread, "was not read");
}
