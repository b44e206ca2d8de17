#include "parts/task.h"

#define TASKS_PER_SLAB 64

struct task_slab {
    struct task tasks[TASKS_PER_SLAB];
    struct task_slab *next;
};

bool tine__task_store_grow(struct task_store *store, struct worker *owner) {
    struct task_slab *slab = allocate_lines(sizeof *slab);
    if (!slab) return false;
    slab->next = store->slabs;
    store->slabs = slab;
    for (int i = TASKS_PER_SLAB; i-- > 0;) {
        slab->tasks[i].owner = owner;
        task_free(store, &slab->tasks[i]);
    }
    return true;
}

void tine__task_store_destroy(struct task_store *store) {
    for (struct task_slab *slab = store->slabs, *next; slab; slab = next) {
        next = slab->next;
        free(slab);
    }
}

void *tine__task_large_frame(size_t size, size_t alignment) {
    return allocate_aligned(MAX(alignment, alignof(max_align_t)), size);
}

void tine__task_store_visit(struct task_store *store, struct fiber *joiner,
                            void (*visit)(struct task *, void *), void *arg) {
    for (struct task_slab *slab = store->slabs; slab; slab = slab->next)
        for (int i = 0; i < TASKS_PER_SLAB; i++)
            if (slab->tasks[i].joiner == joiner) visit(&slab->tasks[i], arg);
}
