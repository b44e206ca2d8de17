#include "parts/deque.h"

#include "support/test.h"

static struct deque deque;

static int64_t push(void *entry) {
    CHECK(deque_reserve(&deque));
    int64_t index = deque_next_index(&deque);
    deque_push(&deque, entry);
    return index;
}

static void *steal(void) {
    int64_t index;
    void *entry = deque_peek(&deque, &index);
    return entry && deque_steal(&deque, index) ? entry : NULL;
}

TEST_ONCE(deque_agrees_with_a_list_under_random_operations) {
    enum { STEPS = 100000 };
    static int64_t indices[STEPS], *model[STEPS];
    size_t size = 0;
    uint64_t seed = 1;
    for (size_t step = 0; step < STEPS; step++) {
        uint64_t choice = random_below(&seed, step / 5000 % 2 ? 5 : 9);
        if (choice > 3 || size == 0) {
            model[size++] = &indices[step];
            indices[step] = push(&indices[step]);
            continue;
        }
        size_t place = choice == 0 ? 0 : choice == 1 ? random_below(&seed, size) : size - 1;
        int64_t index = *model[place];
        if (choice == 0) CHECK(steal() == model[0]);
        CHECK_EQUAL(deque_take_back(&deque, index), choice != 0);
        memmove(&model[place], &model[place + 1], (--size - place) * sizeof *model);
        CHECK_EQUAL(deque_size(&deque) == 0, size == 0);
    }
    tine__deque_destroy(&deque);
}

TEST_ONCE(full_deque_refuses_until_an_entry_leaves) {
    for (int i = 0; i < DEQUE_MAX_ENTRIES; i++) push(&deque);
    CHECK(!deque_reserve(&deque));
    CHECK(steal());
    CHECK(deque_reserve(&deque));
    tine__deque_destroy(&deque);
}

static atomic_bool finished;
static atomic_long thefts;

static void *thieve(void *unused) {
    while (!load_relaxed(&finished)) {
        atomic_int *taken = steal();
        if (!taken) continue;
        ++*taken;
        thefts++;
    }
    return unused;
}

/* Pushes batches and takes them back in a random order, until thieves have won their share. */
static void race(size_t batch, long wanted_thefts) {
    static atomic_int taken[4096];
    static int64_t indices[COUNT_OF(taken)];
    static size_t order[COUNT_OF(taken)];
    uint64_t seed = batch;
    finished = false;
    thefts = 0;
    pthread_t thieves[] = {start_thread(thieve, NULL, 0), start_thread(thieve, NULL, 0)};
    for (long round = 1; thefts < wanted_thefts; round++) {
        for (size_t i = 0; i < batch; i++) {
            size_t other = random_below(&seed, i + 1);
            order[i] = order[other];
            order[other] = i;
            taken[i] = 0;
            indices[i] = push(&taken[i]);
        }
        if (round % 4096 == 0) sched_yield(); /* lets thieves in on a single CPU */
        for (size_t i = 0; i < batch; i++)
            if (deque_take_back(&deque, indices[order[i]])) taken[order[i]]++;
        for (size_t i = 0; i < batch; i++) {
            while (!taken[i]) sched_yield();
            CHECK_EQUAL(taken[i], 1);
        }
        CHECK_EQUAL(deque_size(&deque), 0);
    }
    finished = true;
    for (size_t i = 0; i < COUNT_OF(thieves); i++) pthread_join(thieves[i], NULL);
    tine__deque_destroy(&deque);
    deque = (struct deque){0};
}

TEST_ONCE(owner_and_two_thieves_take_a_lone_entry_exactly_once) { race(1, 1000); }

TEST_ONCE(entries_taken_back_out_of_order_are_taken_exactly_once) { race(5, 2000); }

TEST_ONCE(entries_are_taken_exactly_once_while_the_deque_grows) {
    for (int round = 0; round < ROUNDS(100); round++) race(4096, 100);
}
