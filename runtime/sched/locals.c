/* A coroutine's name and local values. Its tasks may use them from several threads at once. */
#include <pthread.h>

#include "sched/scope.h"

/* The list only grows while its coroutine has tasks, so readers need no lock. */
struct local {
    const tine_local *key;
    _Atomic(void *) value;
    struct local *next;
};

static struct fiber *current_root(void) { return current_fiber()->context.root; }

static struct local *find(struct fiber *root, struct local *first, const tine_local *key) {
    note_acquire(&root->locals);
    while (first && first->key != key) first = first->next;
    return first;
}

void *tine_local_get(const tine_local *key) {
    struct fiber *root = current_root();
    struct local *local = find(root, root->locals, key);
    void *value = local ? local->value : NULL;
    note_acquire(&root->locals);
    return value;
}

/* Newest first, so that a destructor can still use the values that were set before its own. */
void tine__end_locals(struct fiber *self) {
    for (struct local *local; (local = self->locals);) {
        self->locals = local->next;
        if (local->value && local->key->destroy) local->key->destroy(local->value);
        free(local);
    }
}

int tine_local_set(const tine_local *key, void *value) {
    if (!key) return -EINVAL;
    struct fiber *self = current_fiber(), *root = self->context.root;
    if (self->kind == THREAD && !tine__end_with_thread(self)) return -ENOMEM;
    struct local *first = root->locals, *added = NULL, *local;
    while (!(local = find(root, first, key))) {
        if (!added && !(added = allocate(sizeof *added))) return -ENOMEM;
        *added = (struct local){key, value, first};
        note_release(&root->locals);
        if (atomic_compare_exchange_strong(&root->locals, &first, added)) return 0;
    }
    free(added);
    note_release(&root->locals);
    local->value = value;
    return 0;
}

int tine_set_name(const char *name) {
    if (!name || strnlen(name, TINE_NAME_MAX + 1) > TINE_NAME_MAX) return -EINVAL;
    memmove(current_root()->name, name, strlen(name) + 1);
    return 0;
}

const char *tine_name(void) {
    struct fiber *root = current_root();
    return !*root->name && root->scope && root->scope->name ? root->scope->name : root->name;
}

bool tine_cancelled(void) { return is_cancelled(current_fiber()); }
