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

static inline size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

/* Memory to release with free, or NULL. Unlike the C library's, it leaves errno alone. */
static inline void *allocate_aligned(size_t alignment, size_t size) {
    int saved = errno;
    void *memory = aligned_alloc(alignment, round_up(size, alignment));
    *(volatile int *)&errno = saved; /* clang believes that allocating cannot have changed it */
    return memory;
}

/* The same, zeroed and on cache lines of its own. */
static inline void *allocate_lines(size_t size) {
    void *memory = allocate_aligned(CACHE_LINE, size);
    return memory ? memset(memory, 0, size) : NULL;
}

/* Whether the reserved words that end an options struct are all zero. */
#define RESERVED_IS_ZERO(options) tine__is_zero((options)->reserved, sizeof(options)->reserved)
static inline bool tine__is_zero(const uint64_t *words, size_t size) {
    for (size_t i = 0; i < size / sizeof *words; i++)
        if (words[i]) return false;
    return true;
}

#endif
