#include "os/program.h"

#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/system.h"

pid_t tine__program_start(const char *const *argv, const tine_child_options *options) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    const int streams[] = {options->input, options->output, options->errors};
    int error = 0;
    for (int i = 0; i < 3 && !error; i++)
        if (streams[i]) error = posix_spawn_file_actions_adddup2(&actions, streams[i], i);
    if (!error && options->directory)
        error = posix_spawn_file_actions_addchdir_np(&actions, options->directory);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    if (options->own_group) posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    pid_t child = 0;
    if (!error)
        error = posix_spawnp(&child, argv[0], &actions, &attributes, (char *const *)argv,
                             options->environment ? (char *const *)options->environment : environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error ? -error : child;
}

int tine__program_reap(pid_t child) {
    int status = 0, result = (int)SYSTEM(waitpid(child, &status, WNOHANG));
    return result > 0 ? status : result ? result : -EAGAIN;
}

int tine__program_watch(pid_t child) { return (int)SYSTEM(syscall(SYS_pidfd_open, child, 0)); }
