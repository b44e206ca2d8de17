/* `sanitizer_state` is ThreadSanitizer's fiber or AddressSanitizer's fake stack; a program has at
 * most one of the two. */
#include "os/strand.h"

static void start(void (*fn)(void *), void *arg) {
    if (__sanitizer_finish_switch_fiber) __sanitizer_finish_switch_fiber(NULL, NULL, NULL);
    fn(arg);
}

void tine__strand_begin(struct strand *strand, struct stack stack, void *top, void (*fn)(void *),
                        void *arg) {
    *strand = (struct strand){tine__prepare_stack(top, start, fn, arg), stack,
                              __tsan_create_fiber ? __tsan_create_fiber(0) : NULL};
}

/* AddressSanitizer frees a fake stack only as its strand is left, so this pretends to visit it. */
static void free_fake_stack(const struct strand *strand) {
    void *own;
    const void *base;
    size_t size;
    __sanitizer_start_switch_fiber(&own, strand->stack.base, strand->stack.size);
    __sanitizer_finish_switch_fiber(strand->sanitizer_state, &base, &size);
    __sanitizer_start_switch_fiber(NULL, base, size);
    __sanitizer_finish_switch_fiber(own, NULL, NULL);
}

void tine__strand_end(struct strand *strand) {
    if (__tsan_destroy_fiber)
        __tsan_destroy_fiber(strand->sanitizer_state);
    else if (strand->sanitizer_state)
        free_fake_stack(strand);
    tine__stack_give_back(strand->stack);
}

int tine__strand_switch_sanitized(struct strand *from, struct strand *to, int value) {
    if (__tsan_switch_to_fiber) {
        from->sanitizer_state = __tsan_get_current_fiber();
        __tsan_switch_to_fiber(to->sanitizer_state, 0);
        return tine__switch_stacks(&from->pointer, to->pointer, value);
    }
    __sanitizer_start_switch_fiber(&from->sanitizer_state, to->stack.base, to->stack.size);
    value = tine__switch_stacks(&from->pointer, to->pointer, value);
    __sanitizer_finish_switch_fiber(from->sanitizer_state, NULL, NULL);
    return value;
}

struct sanitized_call {
    void (*fn)(void *);
    void *arg;
    const void *caller_base;
    size_t caller_size;
};

static void run_sanitized(void *raw) {
    struct sanitized_call *call = raw;
    __sanitizer_finish_switch_fiber(NULL, &call->caller_base, &call->caller_size);
    call->fn(call->arg);
    __sanitizer_start_switch_fiber(NULL, call->caller_base, call->caller_size);
}

void tine__call_on(struct stack stack, void (*fn)(void *), void *arg) {
    if (!__sanitizer_start_switch_fiber) {
        tine__call_on_stack(arg, fn, stack_top(&stack));
        return;
    }
    void *fake_stack;
    __sanitizer_start_switch_fiber(&fake_stack, stack.base, stack.size);
    tine__call_on_stack(&(struct sanitized_call){.fn = fn, .arg = arg}, run_sanitized,
                        stack_top(&stack));
    __sanitizer_finish_switch_fiber(fake_stack, NULL, NULL);
}
