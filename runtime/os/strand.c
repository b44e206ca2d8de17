/* `sanitizer_state` is ThreadSanitizer's fiber or, under AddressSanitizer, the strand's latest
 * absence; a program has at most one of the two. */
#include "os/strand.h"

struct region {
    char *start, *end;
};

/* Lies in the frame that left a strand, until a switch comes back to it. The leak checker knows of
 * the stacks that tine made, and of the one stack and fake stack that each thread is on. It must be
 * told of the other places where a strand that has been left keeps variables. */
struct absence {
    void *fake_stack;
    struct region fake_frames, thread_frames;
};

/* Each frame on a fake stack has its address in a frame on the real one. */
__attribute__((no_sanitize_address)) static struct region find_fake_frames(void *fake_stack,
                                                                           struct region frames) {
    struct region found = {0};
    for (void **word = (void **)frames.start; fake_stack && word < (void **)frames.end; word++) {
        void *start, *end;
        if (!__asan_addr_is_in_fake_stack(fake_stack, *word, &start, &end)) continue;
        if (!found.start || (char *)start < found.start) found.start = start;
        if (!found.end || (char *)end > found.end) found.end = end;
    }
    return found;
}

static void for_each_region(const struct absence *absence, void (*fn)(const void *, size_t)) {
    const struct region regions[] = {absence->fake_frames, absence->thread_frames};
    for (size_t i = 0; fn && i < sizeof regions / sizeof *regions; i++)
        if (regions[i].start) fn(regions[i].start, (size_t)(regions[i].end - regions[i].start));
}

/* Out of line, so that its frame lies below all that the caller has saved. */
OUT_OF_LINE static char *below_caller(void) { return __builtin_frame_address(0); }

static void begin_absence(struct absence *absence, struct stack stack, char *lowest) {
    struct region frames = {lowest, stack_top(&stack)};
    if ((uintptr_t)frames.start - (uintptr_t)stack.base >= stack.size) return; /* the user's own */
    absence->fake_frames = find_fake_frames(absence->fake_stack, frames);
    if (!stack.slab) absence->thread_frames = frames;
    for_each_region(absence, __lsan_register_root_region);
}

static void end_absence(const struct absence *absence) {
    for_each_region(absence, __lsan_unregister_root_region);
}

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
static void free_fake_stack(void *fake_stack, struct stack stack) {
    void *own;
    const void *base;
    size_t size;
    __sanitizer_start_switch_fiber(&own, stack.base, stack.size);
    __sanitizer_finish_switch_fiber(fake_stack, &base, &size);
    __sanitizer_start_switch_fiber(NULL, base, size);
    __sanitizer_finish_switch_fiber(own, NULL, NULL);
}

void tine__strand_end(struct strand *strand) {
    if (__tsan_destroy_fiber) {
        __tsan_destroy_fiber(strand->sanitizer_state);
    } else if (strand->sanitizer_state) {
        const struct absence *absence = strand->sanitizer_state;
        end_absence(absence);
        if (absence->fake_stack) free_fake_stack(absence->fake_stack, strand->stack);
    }
    tine__stack_give_back(strand->stack);
}

int tine__strand_switch_sanitized(struct strand *from, struct strand *to, int value) {
    if (__tsan_switch_to_fiber) {
        from->sanitizer_state = __tsan_get_current_fiber();
        __tsan_switch_to_fiber(to->sanitizer_state, 0);
        return tine__switch_stacks(&from->pointer, to->pointer, value);
    }
    struct absence absence = {0};
    from->sanitizer_state = &absence;
    __builtin_unwind_init(); /* saves the callers' registers, which may point to fake frames */
    __sanitizer_start_switch_fiber(&absence.fake_stack, to->stack.base, to->stack.size);
    begin_absence(&absence, from->stack, below_caller());
    value = tine__switch_stacks(&from->pointer, to->pointer, value);
    __sanitizer_finish_switch_fiber(absence.fake_stack, NULL, NULL);
    end_absence(&absence);
    from->sanitizer_state = NULL;
    return value;
}

struct sanitized_call {
    void (*fn)(void *);
    void *arg;
    char *lowest; /* of the caller's frames */
    struct absence absence;
};

static void run_sanitized(void *raw) {
    struct sanitized_call *call = raw;
    const void *base;
    size_t size;
    __sanitizer_finish_switch_fiber(NULL, &base, &size);
    begin_absence(&call->absence, (struct stack){(char *)base, size, NULL}, call->lowest);
    call->fn(call->arg);
    end_absence(&call->absence);
    __sanitizer_start_switch_fiber(NULL, base, size);
}

OUT_OF_LINE static void call_sanitized(struct stack stack, void (*fn)(void *), void *arg) {
    __builtin_unwind_init();
    struct sanitized_call call = {.fn = fn, .arg = arg, .lowest = below_caller()};
    __sanitizer_start_switch_fiber(&call.absence.fake_stack, stack.base, stack.size);
    tine__call_on_stack(&call, run_sanitized, stack_top(&stack));
    __sanitizer_finish_switch_fiber(call.absence.fake_stack, NULL, NULL);
}

void tine__call_on(struct stack stack, void (*fn)(void *), void *arg) {
    if (__sanitizer_start_switch_fiber)
        call_sanitized(stack, fn, arg);
    else
        tine__call_on_stack(arg, fn, stack_top(&stack));
}
