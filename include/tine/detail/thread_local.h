/* Reads a pointer from an initial-exec thread-local of the thread that is running now. In C the
 * compiler may reuse an address that it worked out before a coroutine moved to another thread. */
#ifndef TINE_DETAIL_THREAD_LOCAL_H
#define TINE_DETAIL_THREAD_LOCAL_H

#ifdef __aarch64__
#define TINE__READ_THREAD_LOCAL(into, variable)                       \
    __asm__ volatile("adrp %0, :gottprel:" #variable "\n\t"           \
                     "ldr %0, [%0, :gottprel_lo12:" #variable "]\n\t" \
                     "mrs x16, tpidr_el0\n\t"                         \
                     "ldr %0, [x16, %0]"                              \
                     : "=&r"(into)                                    \
                     :                                                \
                     : "x16")
#else
#define TINE__READ_THREAD_LOCAL(into, variable)                                     \
    __asm__ volatile("movq " #variable "@gottpoff(%%rip), %0\n\tmovq %%fs:(%0), %0" \
                     : "=r"(into)                                                   \
                     :                                                              \
                     : "memory")
#endif

#endif
