/* Opening, closing and waiting for scopes. */
#include "sched/placement.h"
#include "sched/wait.h"
#include "sync/report.h"
#include "task/fork.h"

_Static_assert(sizeof(tine_scope) <= sizeof(tine_scope_storage), "the storage holds a scope");

static const tine_scope_options defaults;

static const char *fault_in(const tine_scope_options *options) {
    if (!coroutine_stack_size(options->stack_size))
        return "stack_size must be from 16 KiB to 1 GiB";
    return RESERVED_IS_ZERO(options) ? NULL : "the reserved words must be zero";
}

static ALWAYS_INLINE void initialise(tine_scope *scope, struct scheduler *scheduler,
                                     const tine_scope_options *options, tine_time inherited) {
    tine_time own = options->deadline ? options->deadline : TINE_FOREVER;
    /* Field by field, which is quicker than the string instruction that clears a whole struct. */
    atomic_init(&scope->is_cancelled, false);
    atomic_init(&scope->needs_a_look, MIN(own, inherited) != TINE_FOREVER);
    scope->migrates = options->migrate && scheduler && scheduler->info.workers > 1;
    if (unlikely(scope->migrates) && !scheduler->has_migrants) scheduler->has_migrants = true;
    scope->keeps_going = options->keep_going;
    scope->is_shield = scope->is_calls = scope->is_on_heap = false;
    scope->failure_is_collected = false;
    scope->owns_deadline = own <= inherited;
    scope->generation = tine__generation;
    scope->deadline = MIN(own, inherited);
    scope->scheduler = scheduler;
    scope->stack_size = coroutine_stack_size(options->stack_size);
    scope->name = options->name;
    scope->duty = (struct duty){0};
    scope->parent = NULL;
    scope->failure = 0;
    scope->children = scope->watchers = scope->waiters = (struct list){0};
    scope->members = 0;
    scope->source = (struct source){0};
}

static tine_scope *enter(struct fiber *self, tine_scope *scope) {
    scope->parent = self->context.enclosing;
    /* A generator's scopes can outlast its consumer. */
    if (likely(!self->generators)) scope->duty = current_duty(self);
    scope->outer_forks = self->forker.inner_forks;
    self->context.enclosing = scope;
    self->forker.inner_forks = 0;
    tine__scope_attach(self, scope);
    return scope;
}

tine_scope *tine_scope_open(tine_scope_storage *storage, const tine_scope_options *options) {
    if (!options) options = &defaults;
    const char *fault = storage ? fault_in(options) : "the storage is NULL";
    if (fault) tine__die("tine_scope_open", fault);
    struct fiber *self = current_fiber();
    tine_scope *scope = (tine_scope *)storage, *parent = self->context.enclosing;
    initialise(scope, current_scheduler(self), options, parent ? parent->deadline : TINE_FOREVER);
    return enter(self, scope);
}

tine_scope *tine_shield_open(tine_scope_storage *storage) {
    if (!storage) tine__die("tine_shield_open", "the storage is NULL");
    struct fiber *self = current_fiber();
    tine_scope *scope = (tine_scope *)storage;
    initialise(scope, current_scheduler(self), &(tine_scope_options){.keep_going = true},
               TINE_FOREVER);
    scope->is_shield = true;
    self->context.shields++;
    return enter(self, scope);
}

/* Returns 0 and sets *failure, or else returns -ETIMEDOUT or -ECANCELED. */
static ALWAYS_INLINE int wait_for_members(struct fiber *self, tine_scope *scope, bool collects,
                                          tine_time deadline, unsigned flags, int *failure) {
    struct waiter waiter = {.fiber = self, .count = collects};
    int error = 0;
    spin_lock(&scope->source.lock);
    if (!scope->members)
        waiter.result = scope_report(scope, collects);
    else if (!(error = tine__wait_or_relock(&scope->source, &scope->waiters, &waiter, deadline,
                                            flags | FOR_CHILDREN)))
        return *failure = waiter.result, 0;
    spin_unlock(&scope->source.lock);
    *failure = waiter.result;
    return error;
}

static bool is_member(struct fiber *self, tine_scope *scope) {
    tine_scope *own = self->context.root->scope;
    return own && (own == scope || (own->is_calls && own->parent == scope));
}

/* Its coroutines stayed in the parent process, so it is only waited for if it had none. */
static bool is_from_before_fork(tine_scope *scope, const char *call) {
    if (likely(scope->generation == tine__generation)) return false;
    if (scope->members) tine__die(call, "the scope's coroutines belong to the parent process");
    return true;
}

int tine_scope_wait(tine_scope *scope, tine_time deadline) {
    struct fiber *self = current_fiber();
    if (!scope || scope->generation != tine__generation || is_member(self, scope)) return -EINVAL;
    /* Any other scope gets the caller's cancellation, and so ends by itself. */
    if (wait_begin(self) && scope->is_on_heap) return -ECANCELED;
    int failure, error = wait_for_members(self, scope, true, deadline,
                                          scope->is_on_heap ? 0 : FIRMLY, &failure);
    return error == -ETIMEDOUT ? -EINPROGRESS : error ? error : failure;
}

static void pass_on(struct fiber *self, const char *name, int failure) {
    if (self->context.enclosing)
        tine__scope_fail(self, self->context.enclosing, failure);
    else
        report_lost_failure(name ? "the scope " : "a scope", name ? name : "", failure);
}

void tine_scope_close(tine_scope *scope) {
    if (scope && is_from_before_fork(scope, "tine_scope_close")) return;
    struct fiber *self = current_fiber();
    if (unlikely(!scope || self->context.enclosing != scope || self->context.root->scope == scope))
        tine__die("tine_scope_close", "this is not the innermost scope that the caller opened");
    if (unlikely(self->forker.inner_forks)) tine__finish_forks_in_scope(self);
    int failure = 0;
    if (!scope->is_calls) wait_for_members(self, scope, false, TINE_FOREVER, FIRMLY, &failure);
    tine__scope_detach(scope);
    self->context.enclosing = scope->parent;
    self->context.shields -= scope->is_shield;
    self->forker.inner_forks = scope->outer_forks;
    /* If an inherited deadline cancelled it, the scope that set that deadline has failed. */
    if (unlikely(load_relaxed(&scope->is_cancelled)) && scope->parent)
        scope_is_cancelled(self, scope->parent);
    if (unlikely(failure)) pass_on(self, scope->name, failure);
}

int tine_scope_new(const tine_scope_options *options, tine_scope **out) {
    if (!options) options = &defaults;
    if (!out || fault_in(options)) return -EINVAL;
    struct scheduler *scheduler = current_scheduler(current_fiber());
    tine_scope *scope = scheduler ? allocate_lines(sizeof *scope) : NULL;
    if (!scope) return -ENOMEM;
    initialise(scope, scheduler, options, TINE_FOREVER);
    scope->is_on_heap = true;
    scheduler->users++;
    *out = scope;
    return 0;
}

void tine_scope_free(tine_scope *scope) {
    if (!scope) return;
    struct fiber *self = current_fiber();
    if (!scope->is_on_heap || is_member(self, scope))
        tine__die("tine_scope_free", "the scope is not on the heap, or the caller belongs to it");
    if (!is_from_before_fork(scope, "tine_scope_free")) {
        int failure;
        wait_for_members(self, scope, false, TINE_FOREVER, FIRMLY, &failure);
        if (failure) pass_on(self, scope->name, failure);
        scope->scheduler->users--;
    }
    free(scope);
}

int tine_spawn(tine_scope *scope, int (*fn)(void *), void *arg) {
    if (unlikely(!scope || !fn)) return -EINVAL;
    return submit(current_fiber(), (struct job){.fn = fn, .arg = arg, .scope = scope});
}

void tine_scope_cancel(tine_scope *scope) {
    if (!scope) tine__die("tine_scope_cancel", "the scope is NULL");
    if (scope->generation == tine__generation) tine__scope_cancel(current_fiber(), scope);
}

bool tine_scope_is_cancelled(tine_scope *scope) {
    if (!scope) tine__die("tine_scope_is_cancelled", "the scope is NULL");
    return scope_is_cancelled(current_fiber(), scope);
}
