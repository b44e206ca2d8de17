#ifndef TINE_OS_CPU_AARCH64_H
#define TINE_OS_CPU_AARCH64_H

#include <stdint.h>

#define TICKS_PER_US 1000

/* The counter runs at anything from 24 MHz to 1 GHz, so it is scaled to about a nanosecond. */
static inline uint64_t cpu_ticks(void) {
    uint64_t count, frequency;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(count));
    __asm__("mrs %0, cntfrq_el0" : "=r"(frequency));
    return frequency < 1000000000U ? count * (1000000000U / (uint32_t)frequency) : count;
}

/* `yield` takes no time on cores without SMT. */
static inline void cpu_relax(void) { __asm__ volatile("isb"); }

static inline void cpu_prefetch_to_write(const void *address) { __builtin_prefetch(address, 1); }

static inline long cpu_system_call(long number, long a, const void *b, uint64_t c, long d) {
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x3 __asm__("x3") = d;
    register const void *x1 __asm__("x1") = b;
    register uint64_t x2 __asm__("x2") = c, x4 __asm__("x4") = 0, x5 __asm__("x5") = 0;
    __asm__ volatile("svc 0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return x0;
}

static inline uint32_t cpu_fp_mode(void) {
    uint64_t fpcr;
    __asm__ volatile("mrs %0, fpcr" : "=r"(fpcr));
    return (uint32_t)fpcr;
}

static inline void cpu_set_fp_mode(uint32_t mode) {
    __asm__ volatile("msr fpcr, %0" : : "r"((uint64_t)mode) : "memory");
}

#endif
