/* Memory for stacks, and running a call on it. */
#ifndef TINE_OS_STACK_MEMORY_H
#define TINE_OS_STACK_MEMORY_H

#include "base/basics.h"

/* Distributions ship libraries with frames of 130 KiB and no stack probes. */
#define STACK_GUARD_SIZE (256 * KIB)

struct stack {
    char *base; /* the lowest usable address */
    size_t size;
};

/* The main thread's stack limit, or a large size if it has none. */
size_t tine__default_stack_size(void);

/* The calling thread's own stack; of size 0 if it cannot be found. */
struct stack tine__thread_stack(void);

/* Returns the base of a guarded, lazily committed stack, or NULL. */
char *tine__stack_map(size_t size);
void tine__stack_unmap(struct stack stack);

void tine__stack_call(struct stack stack, void (*fn)(void *), void *arg);

#endif
