/* What differs between processors. Each cpu_*.h defines:
 *
 *   uint64_t cpu_ticks(void)        a cheap clock for heuristics, of very roughly TICKS_PER_US
 *   void cpu_relax(void)            one turn of a spin loop
 *   void cpu_prefetch_to_write(p)   fetches a line once, where a read and a write would twice
 *   long cpu_system_call(...)       one of up to four arguments, and two zeros; gives -errno
 *   uint32_t cpu_fp_mode(void)      rounding, flush-to-zero and trap settings, without status flags
 *   void cpu_set_fp_mode(uint32_t)  restores them, and keeps the status flags */
#ifndef TINE_OS_CPU_H
#define TINE_OS_CPU_H

#if defined(__x86_64__)
#include "os/cpu_x86_64.h"
#elif defined(__aarch64__)
#include "os/cpu_aarch64.h"
#else
#error "tine runs on x86-64 and aarch64"
#endif

#define MICROSECONDS(count) ((uint64_t)(count)*TICKS_PER_US)

/* Calls fn(arg) with the stack pointer at `top`. Unwinders follow it back to the caller. */
void tine__call_on_stack(void *arg, void (*fn)(void *), void *top);

/* Stores the caller's stack pointer in *save, and carries on from one stored so, where the
 * call that stored it returns `value`. */
int tine__switch_stacks(void **save, void *load, int value);

/* The same, for two sides that each reach it by a tail call. No return is then mispredicted. */
int tine__jump_stacks(void **save, void *load, int value);

/* Returns a stack pointer, below `top`, from which a switch calls start(fn, arg). */
void *tine__prepare_stack(void *top, void (*start)(void (*)(void *), void *), void (*fn)(void *),
                          void *arg);

#endif
