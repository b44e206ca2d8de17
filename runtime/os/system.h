/* Calls into the C library as tine's callers expect: errno is left alone, a signal's handler does
 * not cut the call short, and pthread_cancel does not act half-way through a protocol. */
#ifndef TINE_OS_SYSTEM_H
#define TINE_OS_SYSTEM_H

#include <sys/types.h>

#include "base/basics.h"

struct system_entry {
    int error_number, cancellation;
};

struct system_entry tine__enter_system(void);
ssize_t tine__leave_system(struct system_entry entry, ssize_t result);

/* For a call that returns -1 and sets errno. Gives its result, or -errno. */
#define SYSTEM_ONCE(call)                                  \
    __extension__({                                        \
        struct system_entry entry_ = tine__enter_system(); \
        tine__leave_system(entry_, call);                  \
    })

/* The same, repeated after EINTR. */
#define SYSTEM(call)                                              \
    __extension__({                                               \
        ssize_t result_;                                          \
        while ((result_ = SYSTEM_ONCE(call)) == -EINTR) continue; \
        result_;                                                  \
    })

/* Returns 0 or -errno. Either way the descriptor is closed. */
int tine__close(int fd);

#endif
