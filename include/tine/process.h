/* Signals and child processes. */
#ifndef TINE_PROCESS_H
#define TINE_PROCESS_H

#include <sys/types.h>

#include "time.h"

typedef struct tine_signals tine_signals;

/* From now on those signals are kept for tine_signals_wait, in place of what they did before.
 * Returns 0, -EINVAL (one cannot be caught, or is a fault's), -ENOMEM or -EMFILE. */
TINE__API int tine_signals_new(const int *numbers, size_t count, tine_signals **out);

/* Takes one that has come; repeats since it was last taken count as one.
 * Returns its number, -ETIMEDOUT or -ECANCELED. */
TINE__API int tine_signals_wait(tine_signals *signals, tine_time deadline);

/* A signal acts as before once nothing keeps it. NULL is allowed; nobody may be waiting. */
TINE__API void tine_signals_free(tine_signals *signals);

/* Zero means the parent's own. The descriptors are set in order, as a shell sets them, so that
 * `.errors = 1` sends errors wherever the output goes. */
typedef struct tine_child_options {
    int input, output, errors;
    const char *directory;
    const char *const *environment; /* "NAME=value", ending in NULL */
    bool own_group; /* it leads a process group, so that kill(-child, ...) reaches its children too
                     */
    uint64_t reserved[4];
} tine_child_options;

/* Starts the program argv[0], looked up in PATH, with the program's own affinity and signal masks.
 * `argv` ends in NULL, and no shell reads it. Returns its id, or -errno if it could not be run. */
TINE__API pid_t tine_child_start(const char *const *argv, const tine_child_options *options);

/* Waits for any one child of this process to end, and reaps it. Returns its status, to read as
 * waitpid(2)'s, or -ECHILD, -EINVAL, -ETIMEDOUT or -ECANCELED; then the child goes on. */
TINE__API int tine_child_wait(pid_t child, tine_time deadline);

#endif
