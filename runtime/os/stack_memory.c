#include "os/stack_memory.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "os/cpu.h"

/* Weak, so that they are found in a program under AddressSanitizer however tine was built. */
__attribute__((weak)) void __sanitizer_start_switch_fiber(void **fake_stack, const void *base,
                                                          size_t size);
__attribute__((weak)) void __sanitizer_finish_switch_fiber(void *fake_stack, const void **old_base,
                                                           size_t *old_size);

size_t tine__default_stack_size(void) {
    struct rlimit limit;
    getrlimit(RLIMIT_STACK, &limit);
    return limit.rlim_cur == RLIM_INFINITY ? 256 * MIB : limit.rlim_cur;
}

struct stack tine__thread_stack(void) {
    int saved = errno;
    void *base = NULL;
    size_t size = 0;
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &base, &size);
        pthread_attr_destroy(&attributes);
    }
    errno = saved;
    return (struct stack){base, size};
}

char *tine__stack_map(size_t size) {
    int saved = errno;
    char *guard = mmap(NULL, STACK_GUARD_SIZE + size, PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
    char *base = guard == MAP_FAILED ? NULL : guard + STACK_GUARD_SIZE;
    if (base && mprotect(base, size, PROT_READ | PROT_WRITE) != 0) {
        tine__stack_unmap((struct stack){base, size});
        base = NULL;
    }
    if (base) madvise(base, size, MADV_NOHUGEPAGE);
    errno = saved;
    return base;
}

void tine__stack_unmap(struct stack stack) {
    munmap(stack.base - STACK_GUARD_SIZE, STACK_GUARD_SIZE + stack.size);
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

void tine__stack_call(struct stack stack, void (*fn)(void *), void *arg) {
    char *top = stack.base + stack.size;
    if (!__sanitizer_start_switch_fiber) {
        tine__call_on_stack(arg, fn, top);
        return;
    }
    void *fake_stack;
    __sanitizer_start_switch_fiber(&fake_stack, stack.base, stack.size);
    tine__call_on_stack(&(struct sanitized_call){.fn = fn, .arg = arg}, run_sanitized, top);
    __sanitizer_finish_switch_fiber(fake_stack, NULL, NULL);
}
