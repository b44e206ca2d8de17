/* Knows how much stack the caller has left, and moves a call to a fresh stack. */
#ifndef TINE_PARTS_STACK_H
#define TINE_PARTS_STACK_H

#include "os/stack_memory.h"

/* Hands out stacks of one size, and keeps one so that a recursion which hovers at the end of its
 * stack does not map and unmap at every step. Any thread may use it. */
struct stack_source {
    size_t size;
    _Atomic(char *) spare;
};

/* The stack that this thread is running on. */
extern THREAD_LOCAL struct stack tine__stack;

/* Must precede the other calls on each thread. */
void tine__stack_locate(void);

/* On a stack that the program switched to by itself, this is at least tine__stack.size. */
static inline size_t stack_offset(void) {
    return (uintptr_t)__builtin_frame_address(0) - (uintptr_t)tine__stack.base;
}

/* The bytes left, or 0 if that is not known. */
static inline size_t stack_room(void) {
    return stack_offset() < tine__stack.size ? stack_offset() : 0;
}

static inline bool stack_is_half_spent(void) { return stack_offset() < tine__stack.size / 2; }

/* Calls fn(arg) on a fresh stack. Returns false, without calling it, if none can be had. */
bool tine__stack_call_on_fresh(struct stack_source *source, void (*fn)(void *), void *arg);

void tine__stack_source_destroy(struct stack_source *source);

#endif
