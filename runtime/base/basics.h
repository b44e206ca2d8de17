/* Small things that every layer uses. */
#ifndef TINE_BASE_BASICS_H
#define TINE_BASE_BASICS_H

#include <errno.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h> /* MIN and MAX */

#include <tine/detail/api.h>

#define CACHE_LINE 64
#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define OUT_OF_LINE __attribute__((noinline))
#define ALWAYS_INLINE __attribute__((always_inline)) inline
#define THREAD_LOCAL __attribute__((tls_model("initial-exec"))) _Thread_local

/* Atomic accesses that are not spelled with one of these are sequentially consistent. */
#define load_relaxed(object) atomic_load_explicit(object, memory_order_relaxed)
#define load_acquire(object) atomic_load_explicit(object, memory_order_acquire)
#define store_relaxed(object, value) atomic_store_explicit(object, value, memory_order_relaxed)
#define store_release(object, value) atomic_store_explicit(object, value, memory_order_release)

#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

static inline size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

/* A place in a small table of hints that is keyed by address. */
static inline size_t slot_for(uintptr_t address, size_t slots) {
    return (address * 0x9e3779b97f4a7c15U >> 32) % slots;
}

/* Memory to release with free, or NULL. Unlike the C library's, it leaves errno alone. */
static inline void *allocate_aligned(size_t alignment, size_t size) {
    int saved = errno;
    void *memory = aligned_alloc(alignment, round_up(size, alignment));
    *(volatile int *)&errno = saved; /* clang believes that allocating cannot have changed it */
    return memory;
}

/* The same, aligned for any type. */
static inline void *allocate(size_t size) {
    int saved = errno;
    void *memory = malloc(size);
    *(volatile int *)&errno = saved;
    return memory;
}

/* The same, for `count` items, and keeping what `old` holds. */
static inline void *reallocate(void *old, size_t count, size_t size) {
    int saved = errno;
    void *memory = reallocarray(old, count, size);
    *(volatile int *)&errno = saved;
    return memory;
}

/* As allocate, zeroed and on cache lines of its own. */
static inline void *allocate_lines(size_t size) {
    void *memory = allocate_aligned(CACHE_LINE, size);
    return memory ? memset(memory, 0, size) : NULL;
}

/* memcpy, without the call for the commonest sizes. Copies nothing to or from NULL. */
static ALWAYS_INLINE void copy_value(void *to, const void *from, size_t size) {
    if (unlikely(!to || !from)) return;
    if (size == sizeof(uint64_t))
        memcpy(to, from, sizeof(uint64_t));
    else if (size == sizeof(uint32_t))
        memcpy(to, from, sizeof(uint32_t));
    else if (size)
        memcpy(to, from, size);
}

/* Whether the reserved words that end an options struct are all zero. */
#define RESERVED_IS_ZERO(options) tine__is_zero((options)->reserved, sizeof(options)->reserved)
static inline bool tine__is_zero(const uint64_t *words, size_t size) {
    uint64_t bits = 0;
    for (size_t i = 0; i < size / sizeof *words; i++) bits |= words[i];
    return !bits;
}

/* Prints the line "tine: TEXT" on stderr. Safe in a signal handler, and needs little stack. */
#define complain(...) tine__complain((const char *[]){__VA_ARGS__, NULL})
void tine__complain(const char *const *pieces);

#endif
