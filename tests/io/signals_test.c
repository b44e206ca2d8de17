#include <signal.h>
#include <sys/wait.h>

#include "support/descriptors.h"

static tine_signals *signals;

static tine_signals *keep(int first, int second) {
    tine_signals *kept;
    CHECK_EQUAL(tine_signals_new((int[]){first, second}, 2, &kept), 0);
    return kept;
}

static int next_signal(tine_time deadline) { return tine_signals_wait(signals, deadline); }

static int send_sigterm(void *unused) {
    tine_sleep(TINE_MS);
    return kill(getpid(), SIGTERM) + (unused != NULL);
}

static void await_sigterm(void) {
    TINE_SCOPE(scope);
    SPAWN(scope, send_sigterm, NULL);
    CHECK_EQUAL(next_signal(TINE_FOREVER), SIGTERM);
}

TEST(signal_arrives_whether_or_not_the_program_blocks_it) {
    tine_workers();
    signals = keep(SIGTERM, SIGUSR1);
    check_waits(next_signal);
    in_every_context(await_sigterm);
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    in_every_context(await_sigterm);
    tine_signals_free(signals);
}

TEST_ONCE(signals_are_kept_between_waits_for_each_keeper_and_a_flood_hides_none) {
    signals = keep(SIGUSR1, SIGTERM);
    tine_signals *other = keep(SIGTERM, SIGHUP);
    raise(SIGTERM);
    for (int i = 0; i < 1000; i++) raise(SIGUSR1);
    CHECK_EQUAL(next_signal(TINE_NO_WAIT), SIGUSR1);
    raise(SIGUSR1);
    CHECK_EQUAL(next_signal(TINE_NO_WAIT), SIGTERM);
    CHECK_EQUAL(next_signal(TINE_NO_WAIT), SIGUSR1);
    CHECK_EQUAL(next_signal(TINE_NO_WAIT), -ETIMEDOUT);
    tine_signals_free(signals);
    CHECK_EQUAL(tine_signals_wait(other, TINE_NO_WAIT), SIGTERM);
    raise(SIGTERM);
    CHECK_EQUAL(tine_signals_wait(other, TINE_NO_WAIT), SIGTERM);
    tine_signals_free(other);
}

static volatile sig_atomic_t hosts_count;

static void hosts_handler(int number) { hosts_count += number == SIGUSR1; }

static void terminate_self(void) {
    CHECK_EQUAL(next_signal(TINE_NO_WAIT), -EINVAL);
    raise(SIGTERM);
}

TEST_ONCE(signals_act_as_before_once_freed_and_in_a_child) {
    signal(SIGUSR1, hosts_handler);
    signals = keep(SIGUSR1, SIGTERM);
    raise(SIGUSR1);
    CHECK_EQUAL(hosts_count, 0);
    CHECK_EQUAL(WTERMSIG(run_in_child(terminate_self).status), SIGTERM);
    tine_signals_free(signals);
    raise(SIGUSR1);
    CHECK_EQUAL(hosts_count, 1);
    CHECK(signal(SIGTERM, SIG_DFL) == SIG_DFL);
}

TEST_ONCE(signal_that_cannot_be_kept_is_refused) {
    const int bad[] = {0, -1, 65, 32, SIGKILL, SIGSTOP, SIGSEGV};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        CHECK_EQUAL(tine_signals_new(&bad[i], 1, &signals), -EINVAL);
    exhaust_descriptors(true);
    CHECK_EQUAL(tine_signals_new((int[]){SIGINT}, 1, &signals), -EMFILE);
    exhaust_descriptors(false);
}

TEST_ONCE(signal_reaches_a_child_of_fork_that_has_yet_to_run) {
    signals = keep(SIGUSR1, SIGTERM);
    for (int i = 0; i < 20; i++) {
        pid_t child = fork();
        if (child == 0) _exit(pause());
        kill(child, SIGTERM);
        CHECK_EQUAL(WTERMSIG(tine_child_wait(child, TINE_FOREVER)), SIGTERM);
    }
    tine_signals_free(signals);
}
