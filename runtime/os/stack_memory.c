/* A slab is one mapping of equal slots, each a guard below a stack. It is unmapped as soon as all
 * its slots are free, since only that frees its page tables. */
#include "os/stack_memory.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/list.h"
#include "os/checkers.h"
#include "os/guard.h"

#define MAX_SLOTS 64
#define SLAB_SIZE (32 * MIB)
#define KEPT_AS_THEY_ARE 16
/* A stack is given back with only the few frames at its top still open. */
#define LEFT_OPEN (16 * KIB)

struct slab {
    struct link link; /* among those with a free slot */
    char *memory;
    size_t stack_size;
    unsigned slots;
    uint64_t taken; /* a bit for each slot */
    atomic_long mappings;
    struct slot { /* for whoever has taken it */
        bool is_guarded;
        unsigned valgrind_id;
    } slot[MAX_SLOTS];
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct list with_room[64]; /* by the logarithm of their stacks' size */
static struct stack kept[KEPT_AS_THEY_ARE];
static unsigned kept_count;

static void lock(void) { pthread_mutex_lock(&mutex); }
static void unlock(void) { pthread_mutex_unlock(&mutex); }

__attribute__((constructor(101))) static void survive_fork(void) {
    pthread_atfork(lock, unlock, unlock);
}

size_t tine__default_stack_size(void) {
    struct rlimit limit;
    getrlimit(RLIMIT_STACK, &limit);
    return limit.rlim_cur == RLIM_INFINITY ? 256 * MIB : limit.rlim_cur;
}

struct stack tine__thread_stack(void) {
    int saved = errno;
    void *base = NULL;
    size_t size = 0;
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &base, &size);
        pthread_attr_destroy(&attributes);
    }
    errno = saved;
    return (struct stack){base, size, NULL};
}

static struct list *list_for(size_t size) { return &with_room[__builtin_clzl(size)]; }
static size_t slot_size(size_t stack_size) { return STACK_GUARD_SIZE + stack_size; }

static size_t index_of(struct stack stack) {
    return (size_t)(stack.base - stack.slab->memory) / slot_size(stack.size);
}

static struct slab *map_slab(size_t stack_size) {
    unsigned slots = (unsigned)MAX(MIN(SLAB_SIZE / slot_size(stack_size), MAX_SLOTS), 1);
    struct slab *slab = allocate_lines(sizeof *slab);
    if (!slab) return NULL;
    size_t size = slots * slot_size(stack_size);
    slab->memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
    if (slab->memory == MAP_FAILED) {
        free(slab);
        return NULL;
    }
    madvise(slab->memory, size, MADV_NOHUGEPAGE);
    slab->stack_size = stack_size;
    slab->slots = slots;
    list_prepend(list_for(stack_size), &slab->link);
    return slab;
}

static struct slab *slab_with_room(size_t size) {
    struct list *list = list_for(size);
    for (struct link *link = list->first; link; link = list_after(list, link))
        if (CONTAINER_OF(link, struct slab, link)->stack_size == size)
            return CONTAINER_OF(link, struct slab, link);
    return map_slab(size);
}

static struct stack take_locked(size_t size) {
    for (unsigned i = kept_count; i-- > 0;) {
        struct stack stack = kept[i];
        if (stack.size != size) continue;
        kept[i] = kept[--kept_count];
        return stack;
    }
    struct slab *slab = slab_with_room(size);
    if (!slab) return (struct stack){0};
    unsigned index = (unsigned)__builtin_ctzl(~slab->taken);
    slab->taken |= (uint64_t)1 << index;
    if ((unsigned)__builtin_popcountl(slab->taken) == slab->slots)
        list_remove(list_for(size), &slab->link);
    return (struct stack){slab->memory + index * slot_size(size) + STACK_GUARD_SIZE, size, slab};
}

static void free_slot(struct stack stack) {
    struct slab *slab = stack.slab;
    int saved = errno;
    madvise(stack.base, stack.size, MADV_DONTNEED);
    errno = saved;
    lock();
    slab->taken &= ~((uint64_t)1 << index_of(stack));
    bool is_unused = !slab->taken;
    if (!link_is_listed(&slab->link)) list_append(list_for(stack.size), &slab->link);
    if (is_unused) list_remove(list_for(stack.size), &slab->link);
    unlock();
    if (!is_unused) return;
    munmap(slab->memory, slab->slots * slot_size(stack.size));
    tine__guard_forget(slab->mappings);
    free(slab);
}

static bool guard(struct stack stack, struct slot *slot) {
    if (slot->is_guarded) return true;
    int mappings = tine__guard_install(stack.base - STACK_GUARD_SIZE, STACK_GUARD_SIZE);
    if (mappings == GUARD_REFUSED) return false;
    stack.slab->mappings += mappings;
    return slot->is_guarded = true;
}

struct stack tine__stack_take(size_t size) {
    int saved = errno;
    lock();
    struct stack stack = take_locked(round_up(size, (size_t)getpagesize()));
    unlock();
    struct slot *slot = stack.base ? &stack.slab->slot[index_of(stack)] : NULL;
    if (slot && guard(stack, slot)) {
        uintptr_t base = (uintptr_t)stack.base;
        slot->valgrind_id = (unsigned)ask_valgrind(VALGRIND_ADD_STACK, base, base + stack.size);
        ask_valgrind(VALGRIND_MAKE_UNDEFINED, base, stack.size);
        if (__lsan_register_root_region) __lsan_register_root_region(stack.base, stack.size);
    } else if (slot) {
        free_slot(stack);
        stack.base = NULL;
    }
    errno = saved;
    return stack;
}

void tine__stack_give_back(struct stack stack) {
    ask_valgrind(VALGRIND_REMOVE_STACK, stack.slab->slot[index_of(stack)].valgrind_id, 0);
    if (__lsan_unregister_root_region) __lsan_unregister_root_region(stack.base, stack.size);
    if (__asan_unpoison_memory_region)
        __asan_unpoison_memory_region(stack_top(&stack) - LEFT_OPEN, LEFT_OPEN);
    lock();
    struct stack displaced = {0};
    if (kept_count == KEPT_AS_THEY_ARE) {
        displaced = kept[0];
        memmove(kept, kept + 1, --kept_count * sizeof *kept);
    }
    kept[kept_count++] = stack;
    unlock();
    if (displaced.base) free_slot(displaced);
}

void tine__stack_flush(void) {
    for (;;) {
        lock();
        struct stack stack = kept_count ? kept[--kept_count] : (struct stack){0};
        unlock();
        if (!stack.base) return;
        free_slot(stack);
    }
}
