/* Where coroutines start, and where migrating ones go on. */
#include "support/coroutines.h"
#include "support/system.h"

static pid_t threads[CROWD(2000)];
static tine_event go;
static atomic_uint started;

static int note_thread_and_wait(void *thread) {
    *(pid_t *)thread = thread_id();
    started++;
    return tine_event_wait(&go, TINE_FOREVER);
}

static size_t crowd;

static void start_crowd(void) {
    go = (tine_event){0};
    started = 0;
    TINE_SCOPE(scope);
    for (size_t i = 0; i < crowd; i++) SPAWN(scope, note_thread_and_wait, &threads[i]);
    SLEEP_UNTIL(started == crowd);
    tine_event_set(&go);
}

static size_t most_on_one_thread(void) {
    size_t most = 0;
    for (size_t i = 0; i < crowd; i++) {
        size_t same = 0;
        for (size_t j = 0; j < crowd; j++) same += threads[i] == threads[j];
        if (same > most) most = same;
    }
    return most;
}

TEST(few_lasting_coroutines_land_on_different_workers_even_sleeping_ones) {
    crowd = (tine_workers() + 1) / 2 + (tine_workers() == 2);
    wait_until_idle();
    start_crowd();
    CHECK_EQUAL(most_on_one_thread(), 1);
}

TEST_ONCE(large_batch_is_shared_out) {
    setenv("TINE_WORKERS", "4", 1);
    /* The monitor would take a worker that the machine has stalled for a busy one, and relieve it.
     */
    fake.refuse_threads = tine_workers() == 4;
    crowd = COUNT_OF(threads);
    in_coroutine(start_crowd);
    CHECK(most_on_one_thread() < crowd / 2);
}

static int attend(void *meeting) {
    meet(meeting);
    return 0;
}

static void meet_in_coroutines(void) {
    struct meeting meeting = {.expected = tine_workers()};
    TINE_SCOPE(scope);
    for (unsigned i = 0; i < meeting.expected; i++) SPAWN(scope, attend, &meeting);
    FINISH(scope);
}

TEST(coroutines_that_never_wait_get_a_worker_each) { in_every_context(meet_in_coroutines); }

static int attend_when_told(void *meeting) {
    CHECK_EQUAL(wait_for_event(&go), 0);
    return attend(meeting);
}

static void wake_them_all_here(void) { tine_event_set(&go); }

TEST(migrating_coroutines_that_are_woken_on_one_worker_are_stolen) {
    struct meeting meeting = {.expected = tine_workers()};
    TINE_SCOPE(scope, .migrate = true);
    for (unsigned i = 0; i < meeting.expected; i++) SPAWN(scope, attend_when_told, &meeting);
    await_waiters(&go, meeting.expected);
    wait_until_idle();
    in_coroutine(wake_them_all_here);
}

static tine_chan *chan;
static atomic_int moves;

static int fork_between_moves(void *sends) {
    while (moves < 200) {
        pid_t before = thread_id();
        int error = sends ? tine_chan_send(chan, NULL, tine_in(TINE_MS))
                          : tine_chan_recv(chan, NULL, tine_in(TINE_MS));
        CHECK(error == 0 || error == -ETIMEDOUT);
        moves += thread_id() != before;
        before = thread_id();
        TINE_FORK(open, fib, 12);
        tine_yield();
        CHECK(TINE_JOIN(open) == 144 && thread_id() == before);
    }
    return 0;
}

TEST_ONCE(migrating_coroutine_changes_threads_but_never_with_a_fork_open) {
    setenv("TINE_WORKERS", "3", 1);
    chan = tine_chan_new(0, 0);
    TINE_SCOPE(scope, .migrate = true);
    for (int i = 0; i < 8; i++) SPAWN(scope, fork_between_moves, as_pointer(i % 2));
}
