#include "os/signals.h"

#include <poll.h>
#include <tine/process.h>
#include <tine/select.h>

#include "sched/wait.h"

struct tine_signals {
    struct signal_trap trap;
    atomic_uint waiters;
    unsigned generation;
};

int tine_signals_new(const int *numbers, size_t count, tine_signals **out) {
    if (!numbers || !count || !out) return -EINVAL;
    tine_signals *signals = allocate_lines(sizeof *signals);
    int error = signals ? tine__trap_set(&signals->trap, numbers, count) : -ENOMEM;
    if (error) return free(signals), error;
    signals->generation = tine__generation;
    *out = signals;
    return 0;
}

int tine_signals_wait(tine_signals *signals, tine_time deadline) {
    if (!signals || signals->generation != tine__generation) return -EINVAL;
    struct signal_trap *trap = &signals->trap;
    signals->waiters++;
    int result = wait_begin(current_fiber());
    while (!result && !(result = tine__trap_take(trap))) {
        tine_case cases[] = {tine_case_fd(trap->fds[0], POLLIN),
                             tine_case_fd(trap->fds[1], POLLIN)};
        int chosen = tine_select(cases, 2, deadline);
        result = chosen < 0 ? chosen : MIN(cases[chosen].result, 0);
    }
    signals->waiters--;
    return result;
}

void tine_signals_free(tine_signals *signals) {
    if (!signals) return;
    if (signals->waiters && signals->generation == tine__generation)
        tine__die("tine_signals_free", "somebody is waiting for them");
    tine__trap_remove(&signals->trap);
    free(signals);
}
