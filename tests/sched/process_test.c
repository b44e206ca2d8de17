/* The host process is left as it was found. */
#include <dlfcn.h>
#include <signal.h>
#include <sys/wait.h>

#include "support/system.h"
#include "support/work.h"

/* Unlike the C library's, the sanitizers' allocators can be copied with a lock held. */
#ifdef TESTS_SANITIZED
#define FORKS_WHILE_BUSY 0
#else
#define FORKS_WHILE_BUSY 10
#endif

static struct cpu_mask original_mask;
static tine_pool *explicit_pool;

static void check_original_masks(void) {
    struct cpu_mask mask = own_mask();
    sigset_t blocked;
    pthread_sigmask(SIG_SETMASK, NULL, &blocked);
    CHECK(CPU_EQUAL_S(sizeof mask.sets, mask.sets, original_mask.sets));
    CHECK(!sigismember(&blocked, SIGTERM));
}

static void do_nothing(void) {}

static int need_every_worker(void *unused) {
    on_every_seat(do_nothing);
    return exercise(unused);
}

static void use_fresh_pools(void) {
    check_original_masks();
    need_every_worker(NULL);
    CHECK_EQUAL(tine_pool_run(explicit_pool, need_every_worker, NULL), 0);
    CHECK_EQUAL(tine_pool_free(explicit_pool), 0);
}

static void free_unused_pool(void) { CHECK_EQUAL(tine_pool_free(explicit_pool), 0); }

static atomic_bool enough;

static void *keep_busy(void *unused) {
    while (!enough) CHECK_EQUAL(fib(22), 17711);
    return unused;
}

TEST(child_of_fork_gets_fresh_pools_and_the_parent_goes_on) {
    original_mask = own_mask();
    explicit_pool = new_pool((tine_pool_options){.workers = 2, .name = "explicit"});
    need_every_worker(NULL);
    wait_until_idle();
    CHECK_EQUAL(run_in_child(use_fresh_pools).status, 0);
    CHECK_EQUAL(run_in_child(free_unused_pool).status, 0);

    pthread_t busy = start_thread(keep_busy, NULL, 0);
    for (int round = 0; round < FORKS_WHILE_BUSY; round++) {
        TINE_FORK(open_across_the_fork, fib, 20);
        CHECK_EQUAL(run_in_child(use_fresh_pools).status, 0);
        CHECK_EQUAL(TINE_JOIN(open_across_the_fork), 6765);
    }
    enough = true;
    pthread_join(busy, NULL);
    use_fresh_pools();
}

static void fork_and_check_masks(void *unused) {
    (void)unused;
    CHECK_EQUAL(run_in_child(check_original_masks).status, 0);
}

TEST(child_forked_on_a_worker_has_the_original_masks) {
    original_mask = own_mask();
    setenv("TINE_PIN", "on", 1);
    run_stolen(fork_and_check_masks, NULL);
}

static void exit_with_7(void *unused) {
    (void)unused;
    exit(7);
}

static void exit_from_a_task(void) { run_stolen(exit_with_7, NULL); }

static void exit_while_busy(void) {
    pthread_detach(start_thread(keep_busy, NULL, 0));
    exercise(NULL);
    exit(7);
}

TEST(exit_status_survives_from_a_task_and_beside_busy_workers) {
    CHECK_EQUAL(run_in_child(exit_from_a_task).status, W_EXITCODE(7, 0));
    CHECK_EQUAL(run_in_child(exit_while_busy).status, W_EXITCODE(7, 0));
}

static void load_use_and_unload(const char *path) {
    for (int round = 0; round < 1000; round++) {
        void *plugin = dlopen(path, RTLD_NOW);
        CHECK(plugin);
        long (*compute)(int);
        *(void **)&compute = dlsym(plugin, "plugin_fib");
        CHECK_EQUAL(compute(15), 610);
        CHECK_EQUAL(dlclose(plugin), 0);
    }
    const char *workers = getenv("TINE_WORKERS");
    CHECK(workers);
    CHECK_EQUAL(threads_named("tine-").count, strtol(workers, NULL, 10));
}

TEST(plugin_with_the_shared_library_survives_a_thousand_unloads) {
    load_use_and_unload(SHARED_PLUGIN);
}

TEST(plugin_with_the_static_library_survives_a_thousand_unloads) {
    load_use_and_unload(STATIC_PLUGIN);
}

static void check_blocked_signals(void) {
    sigset_t blocked;
    pthread_sigmask(SIG_SETMASK, NULL, &blocked);
    bool on_worker = gettid() != getpid();
    static const int asynchronous[] = {SIGINT, SIGHUP, SIGCHLD, SIGALRM, SIGUSR1, SIGWINCH};
    for (size_t i = 0; i < COUNT_OF(asynchronous); i++)
        CHECK_EQUAL(sigismember(&blocked, asynchronous[i]), on_worker);
    CHECK(!sigismember(&blocked, SIGPROF) && !sigismember(&blocked, SIGSEGV));
}

TEST(workers_leave_asynchronous_signals_to_the_program) {
    sigset_t signals;
    sigemptyset(&signals);
    pthread_sigmask(SIG_SETMASK, &signals, NULL);
    on_every_seat(check_blocked_signals);
    sigaddset(&signals, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    kill(getpid(), SIGTERM);
    exercise(NULL);
    int received = 0;
    CHECK_EQUAL(sigwait(&signals, &received), 0);
    CHECK_EQUAL(received, SIGTERM);
}
