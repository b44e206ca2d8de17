/* Knows how much of a stack the caller has left, and moves a call to a fresh stack. */
#ifndef TINE_PARTS_STACK_H
#define TINE_PARTS_STACK_H

#include "os/stack_memory.h"

#define DEFAULT_COROUTINE_STACK (256 * KIB)
#define MIN_COROUTINE_STACK (16 * KIB)
#define MAX_COROUTINE_STACK (KIB * MIB)

/* The size that a stack_size option stands for, or 0 if it is out of range. */
static inline size_t coroutine_stack_size(size_t option) {
    if (likely(!option)) return DEFAULT_COROUTINE_STACK;
    if (option < MIN_COROUTINE_STACK || option > MAX_COROUTINE_STACK) return 0;
    return (size_t)1 << (64 - __builtin_clzl(option - 1));
}

/* On a stack that the program switched to by itself, this is at least own->size. */
static inline size_t stack_offset(const struct stack *own) {
    return (uintptr_t)__builtin_frame_address(0) - (uintptr_t)own->base;
}

/* The bytes left, or 0 if that is not known. */
static inline size_t stack_room(const struct stack *own) {
    return stack_offset(own) < own->size ? stack_offset(own) : 0;
}

static inline bool stack_is_half_spent(const struct stack *own) {
    return stack_offset(own) < own->size / 2;
}

/* Calls fn(arg) on a fresh stack, which *own describes meanwhile. Returns false, without calling
 * it, if none can be had. */
bool tine__stack_call_on_fresh(struct stack *own, size_t size, void (*fn)(void *), void *arg);

#endif
