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

static inline uint32_t cpu_fp_mode(void) {
    uint64_t fpcr;
    __asm__ volatile("mrs %0, fpcr" : "=r"(fpcr));
    return (uint32_t)fpcr;
}

static inline void cpu_set_fp_mode(uint32_t mode) {
    __asm__ volatile("msr fpcr, %0" : : "r"((uint64_t)mode) : "memory");
}

#endif
