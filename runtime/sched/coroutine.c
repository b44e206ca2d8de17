#include "sched/coroutine.h"

#include "sched/blocks.h"
#include "sched/placement.h"
#include "sched/wait.h"
#include "sched/worker.h"

/* Of address space, for each worker. Most stacks have touched only a page of theirs. */
#define CACHE_WHILE_BUSY (1024 * DEFAULT_COROUTINE_STACK)
#define CACHE_WHILE_IDLE (8 * DEFAULT_COROUTINE_STACK)
#define BLOCKS_WHILE_IDLE 64

static struct fiber **cache_for(struct agenda *agenda, size_t stack_size) {
    return &agenda->cached[__builtin_ctzl(stack_size / MIN_COROUTINE_STACK)];
}

static struct fiber *take_cached(struct agenda *agenda, struct fiber **cache) {
    struct fiber *fiber = *cache;
    *cache = fiber->next;
    agenda->cached_bytes -= fiber->strand.stack.size;
    return fiber;
}

static void shrink_cache(struct agenda *agenda, size_t limit) {
    for (int i = STACK_SIZES; i-- > 0;)
        while (agenda->cached_bytes > limit && agenda->cached[i])
            fiber_free(take_cached(agenda, &agenda->cached[i]));
}

/* The caller is still running on it, so it makes room first. */
static void cache(struct agenda *agenda, struct fiber *self) {
    if (unlikely(agenda->cached_bytes > CACHE_WHILE_BUSY)) shrink_cache(agenda, CACHE_WHILE_BUSY);
    struct fiber **list = cache_for(agenda, self->strand.stack.size);
    self->next = *list;
    *list = self;
    agenda->cached_bytes += self->strand.stack.size;
}

bool tine__can_trim(struct worker *self) {
    return self->agenda.cached_bytes > CACHE_WHILE_IDLE ||
           self->agenda.block_count > BLOCKS_WHILE_IDLE;
}

void tine__trim(struct worker *self) {
    free_kept_blocks(&self->agenda);
    shrink_cache(&self->agenda, CACHE_WHILE_IDLE);
    tine__stack_flush();
}

void tine__end_coroutines(struct worker *self) {
    free_kept_blocks(&self->agenda);
    shrink_cache(&self->agenda, 0);
}

static ALWAYS_INLINE void run(struct fiber *self) {
    tine_scope *scope = self->job.scope;
    self->scope = self->context.enclosing = scope;
    self->context.handlers = scope->duty.handlers;
    self->migrates = scope->migrates;
    self->has_stayed = self->is_hog = false;
    self->name[0] = '\0';
    if (is_resident(self)) count_resident(self->home, 1);

    int result = self->job.fn(self->job.arg);

    if (unlikely(load_relaxed(&self->locals))) tine__end_locals(self);
    if (unlikely(self->forker.open_forks || self->context.enclosing != scope))
        tine__die("tine_spawn", "a coroutine must join its forks and close its scopes");
    if (is_resident(self)) count_resident(self->home, -1);
    if (!self->has_stayed) note_brief(self->home->scheduler, self->job.fn);
    if (unlikely(result < 0) && !(result == -ECANCELED && scope_is_cancelled(self, scope)))
        tine__scope_fail(self, scope, result);
}

static ALWAYS_INLINE void adopt_fp_mode(struct fiber *self) {
    if (unlikely(cpu_fp_mode() != self->job.fp_mode)) cpu_set_fp_mode(self->job.fp_mode);
}

static bool only_jobs_are_pending(struct agenda *agenda) {
    return !((uintptr_t)agenda->ready.first | (uintptr_t)load_relaxed(&agenda->inbox) |
             turn_is_wanted(agenda) | backlog_count(&agenda->backlogs[MOVABLE]));
}

/* While its next job is of the same scope, that scope cannot end; so they are counted off together.
 */
static ALWAYS_INLINE void run_siblings(struct fiber *self) {
    tine_scope *scope = self->job.scope;
    size_t finished = 0;
    do {
        adopt_fp_mode(self);
        run(self);
        finished++;
    } while (only_jobs_are_pending(&self->home->agenda) && take_job(self->home, scope, &self->job));
    tine__scope_leave(self, scope, finished, self->watching ? self : NULL);
}

static void coroutine_main(void *fiber) {
    struct fiber *self = fiber;
    arrive(self);
    for (;;) {
        run_siblings(self);
        struct worker *home = self->home;
        struct fiber *next = pick(home, self, STOPPED);
        if (!next) next = tine__idle_until_successor(home, self, false);
        if (next == self) continue;
        cache(&home->agenda, self);
        switch_to(self, next);
    }
}

OUT_OF_LINE static struct fiber *new_fiber(struct worker *self, size_t stack_size) {
    struct agenda *agenda = &self->agenda;
    tine__explain_overflows();
    struct fiber *fiber = tine__fiber_new(self, COROUTINE, stack_size, coroutine_main);
    if (fiber || !agenda->cached_bytes) return fiber;
    shrink_cache(agenda, 0);
    tine__stack_flush();
    return tine__fiber_new(self, COROUTINE, stack_size, coroutine_main);
}

/* The running fiber may be half-way into a wait. So the fallback, which can call the user's code,
 * runs as if on an outside thread. */
OUT_OF_LINE static void refuse(struct worker *self, const struct job *job) {
    struct fiber **running = self->agenda.running, *interrupted = *running;
    if (job->has_fallback) {
        struct fiber *stand_in = tine__thread_fiber();
        stand_in->forker.pool = self->scheduler->pool;
        (*(void (**)(void *))job->arg)(job->arg);
        *running = interrupted;
    } else {
        tine__scope_note_failure(job->scope, -ENOMEM);
    }
    tine__scope_leave(interrupted, job->scope, 1, NULL);
}

struct fiber *tine__start_coroutine(struct worker *self, struct fiber *spare) {
    struct job job;
    if (!take_job(self, NULL, &job)) return NULL;
    size_t stack_size = job.scope->stack_size;
    struct fiber **cached = cache_for(&self->agenda, stack_size);
    struct fiber *fiber = spare && spare->strand.stack.size == stack_size ? spare
                          : *cached ? take_cached(&self->agenda, cached)
                                    : new_fiber(self, stack_size);
    if (likely(fiber))
        fiber->job = job;
    else
        refuse(self, &job);
    return fiber;
}
