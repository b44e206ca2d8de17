/* Other programs, as children of this one. */
#ifndef TINE_OS_PROGRAM_H
#define TINE_OS_PROGRAM_H

#include <tine/process.h>

/* Blocks until the program is loaded. It gets the calling thread's masks. Returns its id or -errno.
 */
pid_t tine__program_start(const char *const *argv, const tine_child_options *options);

/* Returns its status, -EAGAIN while it runs, or -ECHILD. */
int tine__program_reap(pid_t child);

/* Returns a descriptor that is readable once it has ended, or -errno. */
int tine__program_watch(pid_t child);

#endif
