#ifndef TINE_OS_CPU_X86_64_H
#define TINE_OS_CPU_X86_64_H

#include <stdint.h>

/* The time-stamp counter runs at 2 to 4 GHz. Nothing that reads it minds a factor of 1.5. */
#define TICKS_PER_US 2600

#define MXCSR_STATUS 0x3fU

static inline uint64_t cpu_ticks(void) { return __builtin_ia32_rdtsc(); }

static inline void cpu_relax(void) { __builtin_ia32_pause(); }

static inline void cpu_prefetch_to_write(const void *address) {
    __asm__("prefetchw (%0)" : : "r"(address));
}

static inline long cpu_system_call(long number, long a, const void *b, uint64_t c, long d) {
    register long fourth __asm__("r10") = d, fifth __asm__("r8") = 0, sixth __asm__("r9") = 0;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(fourth), "r"(fifth), "r"(sixth)
                     : "rcx", "r11", "memory");
    return number;
}

static inline uint32_t cpu_mxcsr(void) {
    uint32_t mxcsr;
    __asm__ volatile("stmxcsr %0" : "=m"(mxcsr));
    return mxcsr;
}

/* The x87 control word, which long double obeys, above the SSE one. */
static inline uint32_t cpu_fp_mode(void) {
    uint16_t x87;
    __asm__ volatile("fnstcw %0" : "=m"(x87));
    return (uint32_t)x87 << 16 | (cpu_mxcsr() & 0xffffU & ~MXCSR_STATUS);
}

static inline void cpu_set_fp_mode(uint32_t mode) {
    uint16_t x87 = (uint16_t)(mode >> 16), x87_status;
    /* Unmasking an x87 flag that is already set would trap, so its flags move to the SSE unit. */
    __asm__ volatile("fnstsw %0" : "=m"(x87_status));
    uint32_t mxcsr = (mode & 0xffffU) | ((cpu_mxcsr() | x87_status) & MXCSR_STATUS);
    __asm__ volatile("fnclex; fldcw %0; ldmxcsr %1" : : "m"(x87), "m"(mxcsr) : "memory");
}

#endif
