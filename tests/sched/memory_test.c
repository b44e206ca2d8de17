/* Coroutines' stacks: guarded, plentiful, and given back. */
#include <signal.h>
#include <sys/wait.h>

#include "sched/fiber.h"
#include "support/coroutines.h"
#include "support/system.h"

static volatile bool keeps_going = true;

__attribute__((noinline)) static int use_frame(size_t size) {
    volatile char frame[size];
    frame[0] = 1;
    return frame[0];
}

__attribute__((noinline)) static int recurse(size_t last_frame) {
    volatile char frame[500] = {0};
    static char *top;
    if (!top) top = __builtin_frame_address(0);
    if (last_frame && top - (char *)__builtin_frame_address(0) > 240 << 10)
        use_frame(last_frame);
    else if (keeps_going)
        recurse(last_frame);
    return frame[0];
}

static size_t last_frame;
static bool in_generator;

static int overflow_generator(tine_generator *self, void *unused) {
    return recurse(last_frame) + (self == unused);
}

static int overflow(void *unused) {
    tine_generator *generator;
    if (!in_generator) return recurse(last_frame);
    CHECK_EQUAL(tine_generator_new(0, overflow_generator, unused, NULL, &generator), 0);
    return tine_generator_next(generator, NULL);
}

static void exit_with_9(int number, siginfo_t *info, void *context) {
    _exit(number == SIGSEGV && info->si_addr && context ? 9 : 1);
}

static void overflow_by_default(void) {
    signal(SIGSEGV, SIG_DFL);
    TINE_SCOPE(scope, .name = "deep one");
    for (int i = 0; i < 3; i++) SPAWN(scope, i == 1 ? overflow : sleep_for_ever, NULL);
}

static void overflow_with_a_handler(void) {
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = exit_with_9, .sa_flags = SA_SIGINFO},
              NULL);
    TINE_SCOPE(scope);
    SPAWN(scope, overflow, NULL);
}

TEST_ONCE(overflow_hits_a_guard_is_named_and_reaches_the_hosts_handler) {
    for (int variant = 0; variant < 12; variant++) {
        last_frame = (size_t[]){0, 130 << 10, 1100 << 10}[variant / 4];
        fake.ignore_guard_advice = variant & 1;
        in_generator = variant & 2;
        const char *option = in_generator ? "stack_size in tine_generator_options"
                                          : "stack_size in tine_scope_options";
        struct child child = run_in_child(overflow_by_default);
        CHECK(WIFSIGNALED(child.status) && WTERMSIG(child.status) == SIGSEGV);
        CHECK(strstr(child.errors, "stack overflow") && strstr(child.errors, "deep one"));
        child = run_in_child(overflow_with_a_handler);
        CHECK(child.status == W_EXITCODE(9, 0) && strstr(child.errors, option));
    }
}

static tine_event go;

static int overflow_after_moving(void *unused) {
    pid_t thread = thread_id();
    CHECK_EQUAL(wait_for_event(&go), 0);
    return thread_id() == thread ? 0 : overflow(unused);
}

static void set_go(void *unused) {
    (void)unused;
    tine_event_set(&go);
}

static void overflow_on_another_worker(void) {
    signal(SIGSEGV, SIG_DFL);
    setenv("TINE_WORKERS", "8", 1);
    for (;; go = (tine_event){0}) {
        TINE_SCOPE(scope, .migrate = true);
        SPAWN(scope, overflow_after_moving, NULL);
        await_waiters(&go, 1);
        run_stolen(set_go, NULL);
    }
}

TEST_ONCE(overflow_is_named_on_a_worker_that_has_started_no_coroutine) {
    CHECK(strstr(run_in_child(overflow_on_another_worker).errors, "stack overflow in a coroutine"));
}

/* As the far end of a frame would, in a library that was built without stack probes. */
static int write_below_the_stack(void *unused) {
    *(volatile char *)(current_fiber()->strand.stack.base - (200 << 10)) = 1;
    return unused != NULL;
}

static void miss_the_stack(void) {
    signal(SIGSEGV, SIG_DFL);
    TINE_SCOPE(scope);
    for (int i = 0; i < 3; i++) SPAWN(scope, i == 1 ? write_below_the_stack : sleep_for_ever, NULL);
}

TEST_ONCE(guard_is_wide_enough_for_a_large_frame_without_probes) {
    for (int i = 0; i < 2; i++, fake.ignore_guard_advice = true)
        CHECK(strstr(run_in_child(miss_the_stack).errors, "stack overflow"));
}

static void raise_segv(void) {
    signal(SIGSEGV, SIG_DFL);
    TINE_SCOPE(scope);
    SPAWN(scope, return_argument, NULL);
    FINISH(scope);
    raise(SIGSEGV);
}

TEST_ONCE(other_segmentation_faults_are_left_as_they_were) {
    struct child child = run_in_child(raise_segv);
    CHECK(WIFSIGNALED(child.status) && WTERMSIG(child.status) == SIGSEGV);
    CHECK(!strstr(child.errors, "tine"));
}

static int use_stack(void *size) {
    tine_yield();
    return use_frame((uintptr_t)size);
}

TEST(stack_has_the_size_that_was_asked_for) {
    TINE_SCOPE(small, .stack_size = 32 << 10);
    TINE_SCOPE(large, .stack_size = 3 << 20);
    for (int i = 0; i < 100; i++)
        SPAWN(i % 2 ? small : large, use_stack, as_pointer(i % 2 ? 8000 : 3000000));
}

static tine_event release;
static atomic_long parked;

static int park(void *touched) {
    if (touched) use_frame((uintptr_t)touched);
    parked++;
    return wait_for_event(&release);
}

#if defined(TESTS_SANITIZED) || defined(TESTS_EMULATED)
#define MEMORY_IS_OURS false
#else
#define MEMORY_IS_OURS true
#endif

/* Returns the scope's result. */
static int park_crowd(long count, unsigned *mappings) {
    TINE_SCOPE(scope);
    for (long i = 0; i < count; i++) SPAWN(scope, park, NULL);
    wait_until_idle();
    *mappings = count_mappings();
    tine_event_set(&release);
    return tine_scope_wait(scope, TINE_FOREVER);
}

/* 0 if there is no such file, or no number in it. */
static long number_in(const char *path) {
    char text[24];
    FILE *file = fopen(path, "r");
    long number = file && fgets(text, sizeof text, file) ? strtol(text, NULL, 10) : 0;
    if (file) fclose(file);
    return number;
}

static long max_map_count(void) { return number_in("/proc/sys/vm/max_map_count"); }

static long available_kib(void) {
    long unused = sysconf(_SC_AVPHYS_PAGES) * sysconf(_SC_PAGESIZE);
    long limit = number_in("/sys/fs/cgroup/memory.max");
    return (limit ? MIN(limit, unused) : unused) >> 10;
}

static void check_crowd(long count) {
    unsigned mappings;
    int result = park_crowd(count, &mappings);
    CHECK(mappings < max_map_count());
    /* Only guards that take mappings can run out. */
    if (result) CHECK(result == -ENOMEM && parked < count && mappings > max_map_count() / 2);
    CHECK(result || parked == count);
    TINE_SCOPE(afterwards);
    SPAWN(afterwards, return_argument, NULL);
    FINISH(afterwards);
}

TEST_ONCE(million_coroutines_park_or_as_many_as_fit_the_machine) {
    long fit = available_kib() / 2 / (sysconf(_SC_PAGESIZE) / 1024 + 2);
    check_crowd(MEMORY_IS_OURS ? MIN(1000000, fit) : 500);
}

TEST_ONCE(without_guard_regions_spawns_get_enomem_before_the_mappings_are_spent) {
    fake.ignore_guard_advice = true;
    long count = MEMORY_IS_OURS ? MIN(max_map_count(), 100000) : 500;
    check_crowd(count);
    CHECK(parked < count || 2 * count < max_map_count());
}

static long memory_kib(void) { return status_kib("VmRSS:") + status_kib("VmPTE:"); }

TEST(memory_goes_back_after_a_burst) {
    enum { BURST = CROWD(25000) };
    exercise(NULL);
    long before = memory_kib();
    for (int round = 0; round < 4; round++) {
        release = (tine_event){0};
        parked = 0;
        TINE_SCOPE(scope);
        for (int i = 0; i < BURST; i++) SPAWN(scope, park, as_pointer(9000));
        SLEEP_UNTIL(parked == BURST);
        CHECK(memory_kib() > before + BURST * 4L || !MEMORY_IS_OURS);
        tine_event_set(&release);
    }
    WAIT_UNTIL(memory_kib() < before + 10000 + 400L * tine_workers() || !MEMORY_IS_OURS);
}

static int finish_on_the_waker(void *chan) { return tine_chan_recv(chan, NULL, TINE_FOREVER); }

static int wake_each(void *chan) {
    while (tine_chan_send(chan, NULL, TINE_FOREVER) == 0) parked++;
    return 0;
}

TEST_ONCE(stacks_that_are_taken_on_one_worker_and_left_on_another_do_not_pile_up) {
    setenv("TINE_WORKERS", "2", 1);
    tine_chan *chan = tine_chan_new(0, 0);
    long before = memory_kib(), spawned = 0;
    {
        TINE_SCOPE(scope, .migrate = true);
        while (spawned < ROUNDS(100000)) {
            for (int i = 0; i < 100; i++, spawned++) SPAWN(scope, finish_on_the_waker, chan);
            await_waiters(chan, 100);
            TINE_SCOPE(waker);
            SPAWN(waker, wake_each, chan);
            SLEEP_UNTIL(parked == spawned);
            tine_scope_cancel(waker);
        }
    }
    CHECK(memory_kib() < before + 30000 || !MEMORY_IS_OURS);
    tine_chan_free(chan);
}
