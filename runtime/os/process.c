#include "os/process.h"

#include <dlfcn.h>
#include <link.h>
#include <linux/membarrier.h>
#include <sys/random.h>
#include <sys/single_threaded.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/system.h"

void tine__stay_loaded(void) {
    static const char inside_this_object;
    Dl_info symbol;
    struct link_map *object;
    /* The program itself has an empty name, and needs no holding. */
    if (dladdr1(&inside_this_object, &symbol, (void **)&object, RTLD_DL_LINKMAP) && *object->l_name)
        dlopen(object->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

static bool can_fence_others;

/* Registering takes milliseconds once there are threads. A child of fork() inherits it. */
__attribute__((constructor(101))) static void register_for_fences(void) {
    int saved = errno;
    can_fence_others =
        __libc_single_threaded &&
        syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0;
    errno = saved;
}

bool tine__can_fence_others(void) { return can_fence_others; }

void tine__fence_others(void) {
    int saved = errno;
    while (syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) != 0)
        if (errno != ENOMEM)
            tine__die("membarrier", "it was allowed at start-up and is now refused");
    errno = saved;
}

uint64_t tine__random_seed(void) {
    uint64_t seed = 0;
    SYSTEM(getrandom(&seed, sizeof seed, 0));
    return seed;
}
