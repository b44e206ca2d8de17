/* Tells the sanitizers and Valgrind what they cannot see. The sanitizers' functions are weak, so
 * that they are found in a user's program however tine itself was built. */
#ifndef TINE_OS_CHECKERS_H
#define TINE_OS_CHECKERS_H

#include "base/basics.h"

#define WEAK __attribute__((weak))

WEAK void __sanitizer_start_switch_fiber(void **fake_stack, const void *base, size_t size);
WEAK void __sanitizer_finish_switch_fiber(void *fake_stack, const void **base, size_t *size);
WEAK void __asan_unpoison_memory_region(const volatile void *start, size_t size);
WEAK void *__asan_addr_is_in_fake_stack(void *fake_stack, void *address, void **start, void **end);
WEAK void __lsan_register_root_region(const void *start, size_t size);
WEAK void __lsan_unregister_root_region(const void *start, size_t size);
WEAK void *__tsan_get_current_fiber(void);
WEAK void *__tsan_create_fiber(unsigned flags);
WEAK void __tsan_destroy_fiber(void *fiber);
WEAK void __tsan_switch_to_fiber(void *fiber, unsigned flags);
WEAK void __tsan_acquire(void *address);
WEAK void __tsan_release(void *address);

/* Where ThreadSanitizer sees tine's own atomics, notes could only hide a race in them. */
#ifdef __SANITIZE_THREAD__
#define NEEDS_NOTES false
#elif defined(__has_feature)
#define NEEDS_NOTES !__has_feature(thread_sanitizer)
#else
#define NEEDS_NOTES true
#endif

static inline bool has_sanitizer(void) { return __tsan_release || __sanitizer_start_switch_fiber; }

static inline bool takes_notes(void) { return NEEDS_NOTES && unlikely(__tsan_release); }

/* Goes before a release that orders users' memory. */
static inline void note_release(void *object) {
    if (takes_notes()) __tsan_release(object);
}

/* Goes after the matching acquire. */
static inline void note_acquire(void *object) {
    if (takes_notes()) __tsan_acquire(object);
}

/* The numbers are Valgrind's stable interface, from valgrind.h and memcheck.h. */
enum valgrind_request {
    VALGRIND_IS_RUNNING = 0x1001,
    VALGRIND_ADD_STACK = 0x1501,
    VALGRIND_REMOVE_STACK = 0x1502,
    VALGRIND_MAKE_UNDEFINED = 'M' << 24 | 'C' << 16 | 1,
};

/* In cpu_*.S. Does nothing, and returns 0, outside Valgrind. */
uintptr_t tine__valgrind_request(const uintptr_t *request);

static inline uintptr_t ask_valgrind(enum valgrind_request what, uintptr_t first,
                                     uintptr_t second) {
    return tine__valgrind_request((const uintptr_t[6]){what, first, second});
}

#endif
