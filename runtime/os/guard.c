#include "os/guard.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "os/checkers.h"

#define GUARD_INSTALL 102 /* MADV_GUARD_INSTALL, which older headers lack */
#define DEFAULT_MAX_MAP_COUNT 65530
#define MAPPINGS_PER_GUARD 2

static bool has_guard_regions;
static atomic_long mappings_left;

/* qemu-user accepts advice that it ignores, so this has the kernel read a guarded page. */
static bool guard_regions_work(void) {
    size_t size = (size_t)getpagesize();
    char *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED) return false;
    bool work = madvise(page, size, GUARD_INSTALL) == 0 && access(page, F_OK) && errno == EFAULT;
    munmap(page, size);
    return work;
}

static long max_map_count(void) {
    char text[24] = "";
    int file = open("/proc/sys/vm/max_map_count", O_RDONLY | O_CLOEXEC);
    if (file < 0) return DEFAULT_MAX_MAP_COUNT;
    bool was_read = read(file, text, sizeof text - 1) > 0;
    close(file);
    return was_read ? strtol(text, NULL, 10) : DEFAULT_MAX_MAP_COUNT;
}

static void look_at_the_system(void) {
    /* Valgrind knows nothing of guard regions, and would read them when it looks for leaks. */
    has_guard_regions = !ask_valgrind(VALGRIND_IS_RUNNING, 0, 0) && guard_regions_work();
    mappings_left = max_map_count() / 8 * 7;
}

int tine__guard_install(char *start, size_t size) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, look_at_the_system);
    /* Locked memory, as after mlockall, can have no guard regions. */
    if (has_guard_regions && madvise(start, size, GUARD_INSTALL) == 0) return 0;
    if (atomic_fetch_sub(&mappings_left, MAPPINGS_PER_GUARD) >= MAPPINGS_PER_GUARD &&
        mprotect(start, size, PROT_NONE) == 0)
        return MAPPINGS_PER_GUARD;
    mappings_left += MAPPINGS_PER_GUARD;
    return GUARD_REFUSED;
}

void tine__guard_forget(long mappings) { mappings_left += mappings; }
