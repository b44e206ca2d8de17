/* What a coroutine keeps across its waits. */
#include <execinfo.h>
#include <fenv.h>
#include <signal.h>
#include <sys/time.h>

#include "support/coroutines.h"

static _Thread_local int own_number;

static int use_thread_state(void *unused) {
    pid_t thread = thread_id();
    for (int i = 0; i < 200; i++) {
        errno = own_number = 0;
        CHECK_EQUAL(i % 2 ? tine_yield() : tine_sleep(TINE_US), 0);
        CHECK_EQUAL(errno, 0);
        close(-1);
        own_number = thread_id();
        CHECK(errno == EBADF && own_number == thread);
    }
    return unused != NULL;
}

TEST(coroutine_stays_on_its_thread_so_errno_and_thread_locals_work) {
    TINE_SCOPE(scope);
    for (int i = 0; i < 50; i++) SPAWN(scope, use_thread_state, NULL);
}

static int divide_and_yield(void *mode) {
    static volatile double one = 1, three = 3;
    CHECK_EQUAL(fegetround(), FE_TOWARDZERO);
    fesetround((int)(intptr_t)mode);
    double third = one / three, sum = 0;
    for (int i = 0; i < 1000; i++) {
        tine_yield();
        CHECK(fegetround() == (intptr_t)mode && one / three == third);
        sum += (double)(intptr_t)mode + 1;
    }
    CHECK(sum == 1000.0 * ((double)(intptr_t)mode + 1));
    return 0;
}

TEST(coroutine_starts_with_its_spawners_rounding_mode_and_keeps_its_own) {
    fesetround(FE_TOWARDZERO);
    TINE_SCOPE(scope);
    for (int i = 0; i < 200; i++)
        SPAWN(scope, divide_and_yield, as_pointer(i % 2 ? FE_UPWARD : FE_DOWNWARD));
}

static char order[10];

static int take_three_turns(void *letter) {
    for (int i = 0; i < 3; i++) {
        order[strlen(order)] = *(char *)letter;
        tine_yield();
    }
    return 0;
}

static void spawn_three(void) {
    static char letters[] = "abc";
    TINE_SCOPE(scope);
    for (int i = 0; i < 3; i++) SPAWN(scope, take_three_turns, &letters[i]);
}

TEST_ONCE(coroutines_on_one_worker_start_in_order_and_yield_to_each_other) {
    setenv("TINE_WORKERS", "1", 1);
    in_coroutine(spawn_three);
    /* The rest is "cabcabc" unless a turn falls in between. */
    CHECK(strncmp(order, "ab", 2) == 0 && strlen(order) == 9);
}

static atomic_int destroyed;

static void destroy(void *value) {
    CHECK_EQUAL(tine_sleep(TINE_US), 0);
    destroyed += *(int *)value;
    free(value);
}

static const tine_local key = {destroy}, set_by_tasks = {NULL};

static void check_from_tasks(size_t lo, size_t hi, void *value) {
    CHECK(lo < hi && tine_local_get(&key) == value && strcmp(tine_name(), "mine") == 0);
    CHECK_EQUAL(tine_local_set(&set_by_tasks, value), 0);
    tine_sleep(20 * TINE_US);
}

static int use_locals(void *scopes_name) {
    CHECK(!tine_local_get(&key) && !tine_local_get(&set_by_tasks));
    CHECK(strcmp(tine_name(), scopes_name) == 0);
    CHECK_EQUAL(tine_set_name("a name that is much too long to be kept"), -EINVAL);
    CHECK_EQUAL(tine_set_name("mine"), 0);
    int *value = malloc(sizeof *value);
    CHECK(value);
    *value = 1;
    CHECK_EQUAL(tine_local_set(&key, value), 0);
    tine_for(0, 8, check_from_tasks, value);
    CHECK(tine_local_get(&set_by_tasks) == value);
    return 0;
}

static void *use_locals_on_thread(void *name) { return as_pointer(use_locals(name)); }

TEST(names_and_local_values_belong_to_a_coroutine_or_thread_and_its_tasks) {
    char name[] = "crew";
    TINE_SCOPE(scope, .name = name);
    for (int i = 0; i < 40; i++) SPAWN(scope, use_locals, name);
    pthread_join(start_thread(use_locals_on_thread, name + 4, 0), NULL);
    FINISH(scope);
    CHECK_EQUAL(destroyed, 41);
}

static int skynet(void *raw) {
    long *node = raw; /* the first leaf, and how many; then the sum */
    if (node[1] == 1) return 0;
    long children[10][2];
    {
        TINE_SCOPE(scope);
        for (long i = 0; i < 10; i++) {
            children[i][0] = node[0] + i * (children[i][1] = node[1] / 10);
            SPAWN(scope, skynet, children[i]);
        }
    }
    node[0] = 0;
    for (int i = 0; i < 10; i++) node[0] += children[i][0];
    return 0;
}

TEST(tree_of_coroutines_runs_each_once) {
    long leaves = ROUNDS(1000000), root[] = {0, leaves};
    skynet(root);
    CHECK_EQUAL(root[0], leaves * (leaves - 1) / 2);
}

static atomic_int samples;

static void take_sample(int number) {
    void *frames[64];
    samples += backtrace(frames, COUNT_OF(frames)) > 0 && number == SIGPROF;
}

static int yield_while_sampled(void *unused) {
    void *frames[64];
    CHECK(backtrace(frames, COUNT_OF(frames)) < 12);
    while (samples < 60) tine_yield();
    return unused != NULL;
}

TEST(backtrace_works_in_a_coroutine_and_from_a_signal_during_switches) {
    take_sample(0); /* the first call loads a library */
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = take_sample, .sa_flags = SA_RESTART},
              NULL);
    TINE_SCOPE(scope);
    for (int i = 0; i < 100; i++) SPAWN(scope, yield_while_sampled, NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    FINISH(scope);
    setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);
}
