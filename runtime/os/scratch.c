#include "os/scratch.h"

#include <sys/mman.h>

#include "os/system.h"

#define HUGE_PAGE (2 * MIB)
/* glibc maps anything this large afresh, so the advice ends with it and touches nothing else. */
#define ALWAYS_MAPPED (32 * MIB)

void *tine__scratch_new(size_t size, size_t item_size) {
    size_t alignment = MIN(item_size & -item_size, 4 * KIB);
    if (size < ALWAYS_MAPPED)
        return alignment <= alignof(max_align_t) ? allocate(size)
                                                 : allocate_aligned(alignment, size);
    /* Faulting in small pages would take as long as a sort by key. */
    void *memory = allocate_aligned(HUGE_PAGE, size);
    if (memory) SYSTEM(madvise(memory, round_up(size, HUGE_PAGE), MADV_HUGEPAGE));
    return memory;
}
