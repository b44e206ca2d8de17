#include <poll.h>
#include <tine/io.h>

#include "io/nap.h"
#include "os/program.h"
#include "os/system.h"
#include "sched/wait.h"

struct launch {
    const char *const *argv;
    const tine_child_options *options;
};

static int start(void *raw) {
    struct launch *launch = raw;
    return tine__program_start(launch->argv, launch->options);
}

pid_t tine_child_start(const char *const *argv, const tine_child_options *options) {
    static const tine_child_options defaults;
    if (!options) options = &defaults;
    if (!argv || !argv[0] || !RESERVED_IS_ZERO(options)) return -EINVAL;
    return tine_blocking(start, &(struct launch){argv, options});
}

int tine_child_wait(pid_t child, tine_time deadline) {
    if (child <= 0) return -EINVAL;
    if (wait_begin(current_fiber())) return -ECANCELED;
    int status = tine__program_reap(child);
    if (status != -EAGAIN) return status;
    int fd = tine__program_watch(child), ready = 0;
    if (fd >= 0) ready = tine_fd_wait(fd, POLLIN, deadline);
    if (fd >= 0) tine__close(fd);
    if (ready == -ECANCELED) return ready;
    /* It goes round only if descriptors are short, or a debugger has yet to let go of the child. */
    for (tine_time pause = 0; (status = tine__program_reap(child)) == -EAGAIN;) {
        int error = nap_until_next_look(&pause, deadline);
        if (error) return error;
    }
    return status;
}
