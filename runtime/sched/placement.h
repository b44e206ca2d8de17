/* Decides on which worker a coroutine starts. */
#ifndef TINE_SCHED_PLACEMENT_H
#define TINE_SCHED_PLACEMENT_H

#include "sched/agenda.h"
#include "sched/scope.h"
#include "sched/wake.h"

/* Whether the fiber counts towards its worker's load while it lives. */
static inline bool is_resident(const struct fiber *fiber) {
    return fiber->kind == COROUTINE && !fiber->migrates;
}

static inline void count_resident(struct worker *self, int change) {
    atomic_size_t *residents = &self->agenda.residents;
    store_relaxed(residents, load_relaxed(residents) + (size_t)change);
}

typedef int coroutine_fn(void *);

static inline _Atomic(coroutine_fn *) *brief_slot(struct scheduler *scheduler, coroutine_fn *fn) {
    return &scheduler->brief[slot_for((uintptr_t)fn, BRIEF_FUNCTIONS)];
}

static inline bool was_brief(struct scheduler *scheduler, coroutine_fn *fn) {
    return load_relaxed(brief_slot(scheduler, fn)) == fn;
}

static inline void note_brief(struct scheduler *scheduler, coroutine_fn *fn) {
    if (unlikely(!was_brief(scheduler, fn))) store_relaxed(brief_slot(scheduler, fn), fn);
}

/* The coroutine has turned out not to be brief. */
void tine__stay(struct fiber *self);

bool tine__submit_from_outside(struct scheduler *scheduler, struct job job);

/* Makes the job a member of its scope, and hands it to the scope's pool. Returns as tine_spawn. */
static ALWAYS_INLINE int submit(struct fiber *self, struct job job) {
    struct scheduler *scheduler = job.scope->scheduler;
    if (unlikely(job.scope->generation != tine__generation)) return -EINVAL;
    if (unlikely(!scheduler)) return -ENOMEM;
    begin_interleaving(scheduler);
    struct worker *home = home_in(self, scheduler);
    job.fp_mode = cpu_fp_mode();
    scope_enter(job.scope);
    if (home && likely(backlog_add(&home->agenda.backlogs[FRESH], job))) {
        announce_job(home);
        watch(home);
    } else if (home || !tine__submit_from_outside(scheduler, job)) {
        tine__scope_leave(self, job.scope, 1, NULL);
        return -ENOMEM;
    }
    return 0;
}

/* For fn(fallback). If there turns out to be no stack for it, *fallback is called instead. */
static ALWAYS_INLINE struct job job_with_fallback(tine_scope *scope, coroutine_fn *fn,
                                                  void (**fallback)(void *)) {
    return (struct job){.fn = fn, .arg = fallback, .scope = scope, .has_fallback = true};
}

static ALWAYS_INLINE int submit_with_fallback(struct fiber *self, tine_scope *scope,
                                              coroutine_fn *fn, void (**fallback)(void *)) {
    return submit(self, job_with_fallback(scope, fn, fallback));
}

/* Sends some of the backlog to a worker with less to do. Returns false if there is none. */
bool tine__forward(struct worker *self, struct backlog *backlog);

/* Jobs from elsewhere go first this seldom, since those spawned here free stacks sooner. */
#define ARRIVAL_INTERVAL 64

/* Takes the job that the worker should start next; but only one of `scope`, unless that is NULL. */
static ALWAYS_INLINE bool take_job(struct worker *self, tine_scope *scope, struct job *out) {
    struct agenda *agenda = &self->agenda;
    bool may_forward = load_relaxed(&agenda->residents) && self->scheduler->info.workers > 1;
    while (agenda_has_jobs(agenda)) {
        bool is_fresh =
            !backlog_count(&agenda->backlogs[ARRIVED]) ||
            (backlog_count(&agenda->backlogs[FRESH]) && agenda->job_picks % ARRIVAL_INTERVAL != 0);
        struct backlog *backlog = &agenda->backlogs[is_fresh ? FRESH : ARRIVED];
        spin_lock(&backlog->lock);
        /* Depth first would never come back to the oldest if new batches kept coming. */
        bool is_overdue = unlikely(agenda->oldest_is_due) && backlog->batch;
        enum backlog_end end = is_fresh && !is_overdue ? NEW_END : OLD_END;
        struct job *job = backlog_peek(backlog, end);
        bool fits = job && (!scope || job->scope == scope);
        bool stays = fits && (!may_forward || job->scope->migrates || job->belongs_here ||
                              was_brief(self->scheduler, job->fn));
        if (stays) {
            *out = *job;
            backlog_drop(backlog, end);
        }
        spin_unlock(&backlog->lock);
        if (stays) {
            agenda->job_picks++;
            if (is_overdue && is_fresh) agenda->oldest_is_due = false;
            return true;
        }
        if (job && !fits) return false;
        if (job) may_forward = tine__forward(self, backlog);
    }
    return false;
}

#endif
