/* Guarded, lazily committed stacks. Any thread may take one, and any may give it back. */
#ifndef TINE_OS_STACK_MEMORY_H
#define TINE_OS_STACK_MEMORY_H

#include "base/basics.h"

/* Distributions ship libraries with frames of 130 KiB and no stack probes. */
#define STACK_GUARD_SIZE (256 * KIB)

struct stack {
    char *base; /* the lowest usable address */
    size_t size;
    struct slab *slab; /* NULL for a thread's own */
};

static inline char *stack_top(const struct stack *stack) { return stack->base + stack->size; }

/* The main thread's stack limit, or a large size if it has none. */
size_t tine__default_stack_size(void);

/* The calling thread's own stack; of size 0 if it cannot be found. */
struct stack tine__thread_stack(void);

/* `size` is at least 16 KiB. The base is NULL if no stack can be had. */
struct stack tine__stack_take(size_t size);

/* Its memory goes back to the system, except that the latest few are kept as they are. */
void tine__stack_give_back(struct stack stack);

/* Lets those few go too. */
void tine__stack_flush(void);

#endif
