#include "support/coroutines.h"

static tine_mutex mutex;
static tine_cond cond;
static tine_semaphore semaphore;
static tine_rwlock rwlock;
static tine_barrier barrier;
static tine_wait_group group;
static tine_event event;
static tine_once once;
static long guarded;
static atomic_bool enough;

static int lock_mutex(tine_time deadline) { return tine_mutex_lock(&mutex, deadline); }
static int acquire(tine_time deadline) { return tine_semaphore_acquire(&semaphore, 2, deadline); }
static int lock_to_read(tine_time deadline) { return tine_rwlock_read(&rwlock, deadline); }
static int lock_to_write(tine_time deadline) { return tine_rwlock_write(&rwlock, deadline); }
static int meet_another(tine_time deadline) { return tine_barrier_wait(&barrier, 2, deadline); }
static int await_group(tine_time deadline) { return tine_wait_group_wait(&group, deadline); }
static int await_event(tine_time deadline) { return tine_event_wait(&event, deadline); }

static int await_signal(tine_time deadline) {
    {
        TINE_SHIELD;
        CHECK_EQUAL(lock_mutex(TINE_FOREVER), 0);
    }
    int result = tine_cond_wait(&cond, &mutex, deadline);
    tine_mutex_unlock(&mutex);
    return result;
}

static int run_once(tine_time deadline) {
    return tine_once_run(&once, wait_for_event, &event, deadline);
}

static int hold_once(void *unused) {
    enough = true;
    return wait_for_event(&event) + (unused != NULL);
}

static int begin_once(void *unused) {
    return tine_once_run(&once, hold_once, unused, TINE_FOREVER);
}

TEST(every_lock_honours_deadlines_and_cancellation) {
    check_waits(await_signal);
    CHECK_EQUAL(lock_mutex(TINE_NO_WAIT), 0);
    check_waits(lock_mutex);
    tine_semaphore_release(&semaphore, 1);
    check_waits(acquire);
    CHECK_EQUAL(lock_to_read(TINE_NO_WAIT), 0);
    check_waits(lock_to_write);
    tine_rwlock_unlock(&rwlock);
    CHECK_EQUAL(lock_to_write(TINE_NO_WAIT), 0);
    check_waits(lock_to_read);
    check_waits(meet_another);
    tine_wait_group_add(&group, 1);
    check_waits(await_group);
    check_waits(await_event);
    TINE_SCOPE(scope);
    SPAWN(scope, begin_once, NULL);
    SLEEP_UNTIL(enough);
    check_waits(run_once);
    tine_event_set(&event);
    CHECK_EQUAL(await_event(TINE_NO_WAIT), 0);
}

enum { PARTIES = 12, TURNS = ROUNDS(3000) };

static void run_task_party(void *fn) { (*(int (**)(void *))fn)(as_pointer(1)); }

/* PARTIES calls at once: this thread, a task, and coroutines of both kinds. */
static void run_parties(int (*fn)(void *number), bool may_use_a_task) {
    tine_group tasks = {0};
    TINE_SCOPE(staying);
    TINE_SCOPE(migrating, .migrate = true);
    for (int i = 1 + may_use_a_task; i < PARTIES; i++)
        SPAWN(i % 2 ? staying : migrating, fn, as_pointer(i));
    if (may_use_a_task) tine_group_fork(&tasks, run_task_party, &fn);
    fn(NULL);
    tine_group_join(&tasks);
}

static int add_under_mutex(void *number) {
    uint64_t seed = (uintptr_t)number;
    for (int turn = 0; turn < TURNS; turn++) {
        while (lock_mutex(turn % 3 ? TINE_FOREVER : tine_in(5 * TINE_US))) continue;
        long seen = guarded;
        if (random_below(&seed, 16) == 0) tine_yield();
        if (random_below(&seed, 200) == 0) CHECK_EQUAL(fib(12), 144);
        guarded = seen + 1;
        tine_mutex_unlock(&mutex);
    }
    return 0;
}

TEST(mutex_excludes_across_yields_forks_and_timeouts) {
    run_parties(add_under_mutex, true);
    CHECK_EQUAL(guarded, PARTIES * TURNS);
}

static int keep_mutex(void *unused) {
    while (!enough) {
        CHECK_EQUAL(lock_mutex(TINE_FOREVER), 0);
        guarded++;
        tine_sleep(20 * TINE_US);
        tine_mutex_unlock(&mutex);
    }
    return unused != NULL;
}

static int keep_reading(void *unused) {
    while (!enough) {
        CHECK_EQUAL(lock_to_read(TINE_FOREVER), 0);
        tine_sleep(100 * TINE_US);
        tine_rwlock_unlock(&rwlock);
    }
    return unused != NULL;
}

static void get_each_lock(void) {
    CHECK_EQUAL(lock_mutex(TINE_FOREVER), 0);
    tine_mutex_unlock(&mutex);
    CHECK_EQUAL(lock_to_write(TINE_FOREVER), 0);
    tine_rwlock_unlock(&rwlock);
}

TEST(greedy_holders_starve_neither_a_locker_nor_a_writer) {
    TINE_SCOPE(scope);
    for (int i = 0; i < 8; i++) SPAWN(scope, i < 2 ? keep_mutex : keep_reading, NULL);
    tine_sleep(2 * TINE_MS);
    in_every_context(get_each_lock);
    enough = true;
}

static int take_turns(void *number) {
    CHECK_EQUAL(lock_mutex(TINE_FOREVER), 0);
    for (int turn = 0; turn < TURNS / 30; turn++) {
        while (guarded % PARTIES != (intptr_t)number)
            CHECK_EQUAL(tine_cond_wait(&cond, &mutex, TINE_FOREVER), 0);
        guarded++;
        tine_cond_broadcast(&cond);
    }
    tine_mutex_unlock(&mutex);
    return 0;
}

TEST(condition_loses_no_broadcast) {
    run_parties(take_turns, false);
    CHECK_EQUAL(guarded, PARTIES * (TURNS / 30));
}

static int wait_for_signal(void *unused) { return await_signal(TINE_FOREVER) + (unused != NULL); }

TEST(signal_wakes_one_waiter) {
    TINE_SCOPE(scope);
    for (int i = 0; i < 3; i++) SPAWN(scope, wait_for_signal, NULL);
    for (unsigned left = 3; left > 0; left--) {
        await_waiters(&cond, left);
        tine_cond_signal(&cond);
    }
    FINISH(scope);
}

static atomic_long in_use;

static int use_permits(void *number) {
    long permits = 1 + (intptr_t)number % 5;
    for (int turn = 0; turn < TURNS / 3; turn++) {
        if (tine_semaphore_acquire(&semaphore, (size_t)permits,
                                   turn % 3 ? TINE_FOREVER : tine_in(5 * TINE_US)))
            continue;
        CHECK(atomic_fetch_add(&in_use, permits) + permits <= 5);
        tine_yield();
        in_use -= permits;
        tine_semaphore_release(&semaphore, (size_t)permits);
    }
    return 0;
}

TEST(semaphore_neither_lends_too_many_permits_nor_loses_any) {
    tine_semaphore_release(&semaphore, 5);
    run_parties(use_permits, true);
    CHECK_EQUAL(tine_semaphore_acquire(&semaphore, 5, TINE_NO_WAIT), 0);
    CHECK_EQUAL(tine_semaphore_acquire(&semaphore, 1, TINE_NO_WAIT), -ETIMEDOUT);
}

static int want_permits(void *count) {
    return tine_semaphore_acquire(&semaphore, (uintptr_t)count, TINE_FOREVER);
}

TEST(large_request_is_not_overtaken_and_its_withdrawal_lets_the_next_through) {
    tine_semaphore_release(&semaphore, 1);
    TINE_SCOPE(small);
    TINE_SCOPE(large);
    SPAWN(large, want_permits, as_pointer(2));
    await_waiters(&semaphore, 1);
    SPAWN(small, want_permits, as_pointer(1));
    await_waiters(&semaphore, 2);
    tine_scope_cancel(large);
    FINISH(small);
}

static void overtake_two_waiters(void) {
    TINE_SCOPE(later);
    TINE_SCOPE(earlier);
    SPAWN(earlier, want_permits, as_pointer(1));
    await_waiters(&semaphore, 1);
    SPAWN(later, want_permits, as_pointer(2));
    await_waiters(&semaphore, 2);
    tine_semaphore_release(&semaphore, 3);
    size_t taken = 0;
    while (tine_semaphore_acquire(&semaphore, 1, TINE_NO_WAIT) == 0) taken++;
    tine_sleep(TINE_MS);
    if (taken) tine_semaphore_release(&semaphore, 1);
    FINISH(earlier);
    if (taken) tine_semaphore_release(&semaphore, taken - 1);
}

TEST_ONCE(waiter_that_was_overtaken_keeps_its_place) {
    setenv("TINE_WORKERS", "1", 1);
    for (int round = 0; round < 10; round++) in_coroutine(overtake_two_waiters);
    CHECK_EQUAL(tine_semaphore_acquire(&semaphore, 1, TINE_NO_WAIT), -ETIMEDOUT);
}

static int read_or_write(void *number) {
    bool writes = (intptr_t)number % 4 == 0;
    for (int turn = 0; turn < TURNS / 3; turn++) {
        CHECK_EQUAL(writes ? lock_to_write(TINE_FOREVER) : lock_to_read(TINE_FOREVER), 0);
        long seen = guarded;
        if (turn % 4 == 0) tine_yield();
        CHECK_EQUAL(guarded, seen);
        if (writes) guarded++;
        tine_rwlock_unlock(&rwlock);
    }
    return 0;
}

TEST(readers_share_and_a_writer_excludes) {
    for (int i = 0; i < 2; i++) CHECK_EQUAL(lock_to_read(TINE_NO_WAIT), 0);
    for (int i = 0; i < 2; i++) tine_rwlock_unlock(&rwlock);
    run_parties(read_or_write, true);
    CHECK_EQUAL(guarded, PARTIES / 4 * (TURNS / 3));
}

static int move_in_step(void *number) {
    static int phases[2][PARTIES];
    for (int phase = 0; phase < TURNS / 10; phase++) {
        phases[phase % 2][(intptr_t)number] = phase;
        int result;
        do
            result =
                tine_barrier_wait(&barrier, PARTIES, number ? TINE_FOREVER : tine_in(9 * TINE_US));
        while (result == -ETIMEDOUT);
        in_use += result;
        for (int i = 0; i < PARTIES; i++) CHECK_EQUAL(phases[phase % 2][i], phase);
    }
    return 0;
}

TEST(barrier_keeps_parties_in_step_and_picks_one_each_round) {
    run_parties(move_in_step, false);
    CHECK_EQUAL(in_use, TURNS / 10);
}

static int succeed_the_third_time(void *unused) {
    tine_sleep(100 * TINE_US);
    return ++guarded < 3 ? -EIO : unused != NULL;
}

static int initialise(void *unused) {
    (void)unused;
    int result = tine_once_run(&once, succeed_the_third_time, NULL, TINE_FOREVER);
    if (result == 0) CHECK_EQUAL(guarded, 3);
    in_use += result == -EIO;
    return 0;
}

TEST(once_is_tried_until_it_succeeds_and_then_never_again) {
    run_parties(initialise, true);
    CHECK(guarded == 3 && in_use == 2);
}

struct signals {
    tine_event event;
    tine_wait_group group;
    tine_semaphore semaphore;
    tine_mutex mutex;
};

static int signal_each(void *raw) {
    struct signals **all = raw;
    tine_event_set(&all[0]->event);
    tine_wait_group_done(&all[1]->group);
    tine_semaphore_release(&all[2]->semaphore, 1);
    tine_mutex_unlock(&all[3]->mutex);
    return 0;
}

/* The sanitizers would see a later touch. */
TEST(waiter_may_free_the_object_as_soon_as_it_is_signalled) {
    for (int round = 0; round < ROUNDS(3000); round++) {
        struct signals *all[4];
        for (int i = 0; i < 4; i++) CHECK((all[i] = calloc(1, sizeof *all[i])));
        tine_wait_group_add(&all[1]->group, 1);
        CHECK_EQUAL(tine_mutex_lock(&all[3]->mutex, TINE_NO_WAIT), 0);
        TINE_SCOPE(scope);
        SPAWN(scope, signal_each, all);
        CHECK_EQUAL(tine_event_wait(&all[0]->event, TINE_FOREVER), 0);
        free(all[0]);
        CHECK_EQUAL(tine_wait_group_wait(&all[1]->group, TINE_FOREVER), 0);
        free(all[1]);
        CHECK_EQUAL(tine_semaphore_acquire(&all[2]->semaphore, 1, TINE_FOREVER), 0);
        free(all[2]);
        CHECK_EQUAL(tine_mutex_lock(&all[3]->mutex, TINE_FOREVER), 0);
        free(all[3]);
    }
}

static void unlock_free_mutex(void) { tine_mutex_unlock(&mutex); }
static void unlock_free_rwlock(void) { tine_rwlock_unlock(&rwlock); }
static void go_below_zero(void) { tine_wait_group_done(&group); }

TEST_ONCE(misuse_of_a_lock_is_refused) {
    check_aborts(unlock_free_mutex, "not locked");
    check_aborts(unlock_free_rwlock, "not held");
    check_aborts(go_below_zero, "zero already");
    CHECK_EQUAL(tine_barrier_wait(&barrier, 0, TINE_FOREVER), -EINVAL);
    CHECK_EQUAL(tine_semaphore_acquire(&semaphore, SIZE_MAX, TINE_FOREVER), -EINVAL);
}
