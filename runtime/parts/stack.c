#include "parts/stack.h"

THREAD_LOCAL struct stack tine__stack;

void tine__stack_locate(void) {
    static THREAD_LOCAL bool located;
    if (!located) tine__stack = tine__thread_stack();
    located = true;
}

static void replace_spare(struct stack_source *source, char *base) {
    char *old = atomic_exchange(&source->spare, base);
    if (old) tine__stack_unmap((struct stack){old, source->size});
}

bool tine__stack_call_on_fresh(struct stack_source *source, void (*fn)(void *), void *arg) {
    char *base = atomic_exchange(&source->spare, NULL);
    if (!base) base = tine__stack_map(source->size);
    if (!base) return false;
    struct stack outer = tine__stack;
    tine__stack = (struct stack){base, source->size};
    tine__stack_call(tine__stack, fn, arg);
    tine__stack = outer;
    replace_spare(source, base);
    return true;
}

void tine__stack_source_destroy(struct stack_source *source) { replace_spare(source, NULL); }
