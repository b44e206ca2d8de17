/* A strand is a stack with calls in progress on it, which a thread can leave and come back to. */
#ifndef TINE_OS_STRAND_H
#define TINE_OS_STRAND_H

#include "os/checkers.h"
#include "os/cpu.h"
#include "os/stack_memory.h"

struct strand {
    void *pointer; /* valid while no thread runs it */
    struct stack stack;
    void *sanitizer_state;
};

/* The first switch to it calls fn(arg), below `top`. fn must not return. */
void tine__strand_begin(struct strand *strand, struct stack stack, void *top, void (*fn)(void *),
                        void *arg);

/* Gives back the stack of a strand that is not running. `strand` may lie on that stack. */
void tine__strand_end(struct strand *strand);

int tine__strand_switch_sanitized(struct strand *from, struct strand *to, int value);

static inline bool strands_are_checked(void) {
    return unlikely(__sanitizer_start_switch_fiber || __tsan_switch_to_fiber);
}

/* Returns the `value` of the switch that comes back. */
static ALWAYS_INLINE int strand_switch(struct strand *from, struct strand *to, int value) {
    if (strands_are_checked()) return tine__strand_switch_sanitized(from, to, value);
    return tine__switch_stacks(&from->pointer, to->pointer, value);
}

/* The same, as the last thing that a call does. */
static ALWAYS_INLINE int strand_jump(struct strand *from, struct strand *to, int value) {
    if (strands_are_checked()) return tine__strand_switch_sanitized(from, to, value);
    return tine__jump_stacks(&from->pointer, to->pointer, value);
}

/* Calls fn(arg) on `stack`, as part of the same strand. */
void tine__call_on(struct stack stack, void (*fn)(void *), void *arg);

#endif
