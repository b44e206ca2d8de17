#include "support/system.h"

#include <dirent.h>
#include <ftw.h>
#include <hwloc.h>
#include <hwloc/glibc-sched.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "support/test.h"

struct fake_system fake;

/* Relaxed, so that the stand-ins order nothing that the real calls would not. */
static bool should_fail(size_t size) {
    atomic_fetch_add_explicit(&fake.allocated, size, memory_order_relaxed);
    bool fails = (load_relaxed(&fake.fail_at) > 0 && fake.fail_at-- == 1) ||
                 (load_relaxed(&fake.keep_failing) && fake.failures);
    if (!fails) return false;
    fake.failures++;
    errno = ENOMEM;
    return true;
}

#define WRAP(result, name, ...)        \
    result __real_##name(__VA_ARGS__); \
    result __wrap_##name(__VA_ARGS__); \
    result __wrap_##name(__VA_ARGS__)

WRAP(void *, malloc, size_t size) { return should_fail(size) ? NULL : __real_malloc(size); }

WRAP(void *, aligned_alloc, size_t alignment, size_t size) {
    return should_fail(size) ? NULL : __real_aligned_alloc(alignment, size);
}

WRAP(void *, reallocarray, void *old, size_t count, size_t size) {
    return should_fail(count * size) ? NULL : __real_reallocarray(old, count, size);
}

WRAP(void *, mmap, void *at, size_t size, int protection, int flags, int fd, off_t offset) {
    return should_fail(0) ? MAP_FAILED : __real_mmap(at, size, protection, flags, fd, offset);
}

WRAP(int, madvise, void *at, size_t size, int advice) {
    enum { GUARD_INSTALL = 102 };
    if (advice != GUARD_INSTALL) return __real_madvise(at, size, advice);
    return load_relaxed(&fake.ignore_guard_advice) ? 0 : __real_madvise(at, size, advice);
}

WRAP(int, mprotect, void *at, size_t size, int protection) {
    return should_fail(0) ? -1 : __real_mprotect(at, size, protection);
}

WRAP(int, pthread_create, pthread_t *thread, const pthread_attr_t *attributes, void *(*fn)(void *),
     void *arg) {
    return should_fail(0) || load_relaxed(&fake.refuse_threads)
               ? EAGAIN
               : __real_pthread_create(thread, attributes, fn, arg);
}

WRAP(int, sched_getaffinity, pid_t id, size_t size, cpu_set_t *set) {
    if (!fake.mask) return __real_sched_getaffinity(id, size, set);
    memcpy(set, fake.mask, MIN(size, sizeof *fake.mask));
    return 0;
}

WRAP(int, pthread_setaffinity_np, pthread_t thread, size_t size, const cpu_set_t *set) {
    if (fake.refuse_pins) return EPERM;
    if (!fake.mask) return __real_pthread_setaffinity_np(thread, size, set);
    if (CPU_COUNT_S(size, set) == 1) CPU_OR_S(size, fake.bound_to.sets, fake.bound_to.sets, set);
    return 0;
}

WRAP(int, getaddrinfo, const char *host, const char *service, const struct addrinfo *hints,
     struct addrinfo **out) {
    return fake.look_up ? fake.look_up(host, out) : __real_getaddrinfo(host, service, hints, out);
}

/* glibc frees a list entry by entry, so lists can be joined. */
struct addrinfo *addresses_of(const char *const *numbers) {
    struct addrinfo *first, hints = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
    if (!*numbers) return NULL;
    if (__real_getaddrinfo(*numbers, NULL, &hints, &first) != 0) abort();
    first->ai_next = addresses_of(numbers + 1);
    return first;
}

WRAP(unsigned, tine__cgroup_cpu_limit, const char *root) {
    return __real_tine__cgroup_cpu_limit(fake.cgroup_root ? fake.cgroup_root : root);
}

struct cpu_mask mask_of(const char *list) {
    struct cpu_mask mask;
    hwloc_bitmap_t cpus = hwloc_bitmap_alloc();
    hwloc_bitmap_list_sscanf(cpus, list);
    hwloc_cpuset_to_glibc_sched_affinity(NULL, cpus, mask.sets, sizeof mask.sets);
    hwloc_bitmap_free(cpus);
    return mask;
}

struct cpu_mask own_mask(void) {
    struct cpu_mask mask;
    if (sched_getaffinity(0, sizeof mask.sets, mask.sets) != 0) abort();
    return mask;
}

void pretend_machine(const char *synthetic, const char *list) {
    static struct cpu_mask mask;
    setenv("HWLOC_SYNTHETIC", synthetic, 1);
    mask = mask_of(list);
    fake.mask = &mask;
    fake.bound_to = (struct cpu_mask){0};
    write_fake_file("proc/self/cgroup", ""); /* so that no real quota applies */
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void remove_fake_root(void) {
    nftw(fake.cgroup_root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

void write_fake_file(const char *path, const char *text) {
    static char root[] = "/tmp/tine-test-XXXXXX";
    if (!fake.cgroup_root) {
        fake.cgroup_root = mkdtemp(root);
        if (!fake.cgroup_root || atexit(remove_fake_root) != 0) abort();
    }
    char full[PATH_MAX];
    snprintf(full, sizeof full, "%s/%s", root, path);
    for (char *slash = full + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(full, 0700);
    }
    FILE *file = fopen(full, "w");
    if (!file || fputs(text, file) < 0 || fclose(file) != 0) abort();
}

static const char *field(const char *status, const char *name) {
    const char *line = strstr(status, name);
    return line ? line + strlen(name) : "";
}

struct threads threads_named(const char *prefix) {
    struct threads found = {0};
    DIR *tasks = opendir("/proc/self/task");
    if (!tasks) abort();
    for (struct dirent *entry; (entry = readdir(tasks));) {
        char path[PATH_MAX], status[8192];
        snprintf(path, sizeof path, "/proc/self/task/%s/status", entry->d_name);
        FILE *file = entry->d_name[0] == '.' ? NULL : fopen(path, "r");
        if (!file) continue;
        status[fread(status, 1, sizeof status - 1, file)] = '\0';
        fclose(file);
        if (!*status || strncmp(field(status, "Name:\t"), prefix, strlen(prefix)) != 0) continue;
        found.ids[found.count++ % COUNT_OF(found.ids)] = (pid_t)strtol(entry->d_name, NULL, 10);
        found.sleeping += *field(status, "State:\t") == 'S';
        found.context_switches += strtol(field(status, "\nvoluntary_ctxt_switches:"), NULL, 10);
    }
    closedir(tasks);
    return found;
}

long status_kib(const char *name) {
    char status[8192];
    FILE *file = fopen("/proc/self/status", "r");
    if (!file) abort();
    status[fread(status, 1, sizeof status - 1, file)] = '\0';
    fclose(file);
    return strtol(field(status, name), NULL, 10);
}

unsigned count_entries(const char *folder) {
    unsigned count = 0;
    DIR *entries = opendir(folder);
    if (!entries) abort();
    while (readdir(entries)) count++;
    closedir(entries);
    return count;
}

unsigned count_mappings(void) {
    unsigned count = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    if (!maps) abort();
    for (int c; (c = getc(maps)) != EOF;) count += c == '\n';
    fclose(maps);
    return count;
}
