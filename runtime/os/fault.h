/* Lets the runtime explain a segmentation fault before the host deals with it as it would have. */
#ifndef TINE_OS_FAULT_H
#define TINE_OS_FAULT_H

#include "os/stack_memory.h"

/* `explain` runs in the signal handler. Only the first call counts. */
void tine__watch_faults(void (*explain)(const char *address));

/* Gives the calling thread a stack for handlers, since an overflow leaves them none. The base is
 * NULL if it has one already, or none can be had. */
struct stack tine__signal_stack_install(void);
void tine__signal_stack_remove(struct stack stack);

#endif
