#include "sched/scope.h"

#include "sched/wait.h"

static tine_scope *scope_of_sibling(struct link *link) {
    return link ? CONTAINER_OF(link, tine_scope, sibling) : NULL;
}

/* Locks the scope and cancels its own waits. Returns its first child that may need the same. */
static tine_scope *lock_and_cancel(tine_scope *scope, struct queue *claimed) {
    spin_lock(&scope->source.lock);
    if (load_relaxed(&scope->is_cancelled)) return NULL;
    note_release(&scope->is_cancelled);
    scope->is_cancelled = true;
    scope->needs_a_look = true;
    struct list *watchers = &scope->watchers;
    for (struct link *link = watchers->first; link; link = list_after(watchers, link)) {
        struct fiber *fiber = CONTAINER_OF(link, struct fiber, watcher);
        if (claim_if_armed_as(fiber, ARMED_CANCELLABLE, -ECANCELED)) queue_add(claimed, fiber);
    }
    return scope_of_sibling(scope->children.first);
}

/* Without recursion, since scopes can be nested deeper than a stack allows. */
void tine__scope_cancel(struct fiber *self, tine_scope *scope) {
    struct queue claimed = {0};
    tine_scope *at = scope, *next = lock_and_cancel(at, &claimed);
    while (next || at != scope) {
        if (next) {
            next = lock_and_cancel(at = next, &claimed);
            continue;
        }
        tine_scope *parent = at->parent;
        next = scope_of_sibling(list_after(&parent->children, &at->sibling));
        spin_unlock(&at->source.lock);
        at = parent;
    }
    spin_unlock(&scope->source.lock);
    resume_all(self, &claimed);
}

static void note_failure_locked(tine_scope *scope, int error) {
    if (scope->failure && !scope->failure_is_collected) return;
    scope->failure = error;
    scope->failure_is_collected = false;
}

void tine__scope_note_failure(tine_scope *scope, int error) {
    spin_lock(&scope->source.lock);
    note_failure_locked(scope, error);
    spin_unlock(&scope->source.lock);
}

void tine__scope_fail(struct fiber *self, tine_scope *scope, int error) {
    tine__scope_note_failure(scope, error);
    if (!scope->keeps_going) tine__scope_cancel(self, scope);
}

void tine__scope_expire(struct fiber *self, tine_scope *scope) {
    spin_lock(&scope->source.lock);
    if (scope->owns_deadline && !load_relaxed(&scope->is_cancelled))
        note_failure_locked(scope, -ETIMEDOUT);
    spin_unlock(&scope->source.lock);
    tine__scope_cancel(self, scope);
}

bool tine__scope_look(struct fiber *self, tine_scope *scope) {
    if (!scope->is_cancelled) {
        if (!has_expired(scope->deadline)) return scope->is_cancelled;
        tine__scope_expire(self, scope);
    }
    note_acquire(&scope->is_cancelled);
    return true;
}

void tine__scope_attach(struct fiber *self, tine_scope *scope) {
    tine_scope *parent = scope->parent;
    if (!parent || scope->is_shield) return;
    spin_lock(&parent->source.lock);
    list_append(&parent->children, &scope->sibling);
    bool is_cancelled = load_relaxed(&parent->is_cancelled);
    spin_unlock(&parent->source.lock);
    if (unlikely(is_cancelled)) tine__scope_cancel(self, scope);
}

void tine__scope_detach(tine_scope *scope) {
    tine_scope *parent = scope->parent;
    if (!parent || scope->is_shield) return;
    spin_lock(&parent->source.lock);
    list_remove(&parent->children, &scope->sibling);
    spin_unlock(&parent->source.lock);
}

void tine__scope_stop_watching(struct fiber *self) {
    tine_scope *scope = self->watching;
    if (!scope) return;
    spin_lock(&scope->source.lock);
    list_remove(&scope->watchers, &self->watcher);
    spin_unlock(&scope->source.lock);
    self->watching = NULL;
}

void tine__scope_watch(tine_scope *scope, struct fiber *self) {
    spin_lock(&scope->source.lock);
    list_append(&scope->watchers, &self->watcher);
    spin_unlock(&scope->source.lock);
    self->watching = scope;
}

void tine__scope_leave(struct fiber *self, tine_scope *scope, size_t members,
                       struct fiber *watcher) {
    struct queue claimed = {0};
    spin_lock(&scope->source.lock);
    if (watcher) {
        list_remove(&scope->watchers, &watcher->watcher);
        watcher->watching = NULL;
    }
    scope->members -= members;
    /* The waiters are served in full here, since one of them may go on to free the scope. */
    for (struct waiter *waiter;
         !scope->members && (waiter = claim_next(&scope->source, &scope->waiters));) {
        waiter->result = scope_report(scope, waiter->count);
        queue_add(&claimed, waiter->fiber);
    }
    spin_unlock(&scope->source.lock);
    resume_all(self, &claimed);
}
