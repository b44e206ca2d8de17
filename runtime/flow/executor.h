/* The inside of an executor.
 *
 * An *entry* is a job that has been accepted. It is queued, then admitted to one of the `limit`
 * places, and then taken by a *runner*: a coroutine or a crew's thread that runs entries until none
 * is admitted. While any is, there is a *recruit*: a runner that has yet to start. So a run of
 * short jobs costs one spawn, and yet a job that waits or computes holds up no other.
 *
 * A future's lock is taken before its executor's. An entry gives up its place before its future is
 * seen to be done, so whoever has awaited a job finds room for another. */
#ifndef TINE_FLOW_EXECUTOR_H
#define TINE_FLOW_EXECUTOR_H

#include <tine/stream.h>

#include "flow/stall.h"
#include "sched/quick.h"
#include "sync/future.h"

struct entry {
    struct link link;
    /* Under the lock: where it waits, or who runs it. A courier has no runner. */
    struct list *list;
    struct runner *runner;
    tine_job job;
    tine_future *future; /* that it is part of, or NULL */
    uint32_t fp_mode;
    /* It brings work from a queue that has a bound of its own, and so is never refused or dropped.
     * job.run gets the runner, in place of `out`, for tine__run_job. The executor does not touch a
     * courier once that has begun. */
    bool is_courier;
};

struct runner {
    tine_scope_storage storage; /* that its jobs run in */
    struct link link;
    tine_executor *executor;
    struct fiber *fiber;
    bool has_yet_to_leave;   /* `runners`, since its last job's future had users' code to call */
    unsigned stalls;         /* under the lock of stall.c */
    tine_stream *starved_at; /* see hop.c */
};

struct tine_executor {
    struct quick quick; /* for all down to the next gap */
    bool has_recruit;
    atomic_bool is_closed;
    atomic_bool is_cancelled;
    atomic_bool is_backlogged; /* a hint that `queued` has an entry */
    unsigned places_taken;     /* by entries that are admitted or running */
    struct list admitted, queued, spare, runners;
    struct list submitters; /* each has an entry as its data */
    bool has_drainers;
    struct source draining; /* for the next; apart, so that they leave the lane open */
    struct list drainers;
    size_t spare_count;
    tine_executor_counts counts; /* but for `running`; couriers are not among the queued */

    /* Hints; see runner.c. */
    atomic_uint calls;
    _Atomic uint64_t sampled_at;
    _Atomic(struct worker *) flooded_from;
    atomic_bool is_flooded;

    alignas(CACHE_LINE) tine_executor_options options; /* with the defaults filled in */
    char name[TINE_NAME_MAX + 1];
    tine_scope *scope;
    unsigned generation;
    void (*fallback)(void *); /* a recruit's argument points here */
    atomic_size_t references;
    struct station station;
    struct errand errand; /* the recruit, on threads */
    struct crew crew;
};

static inline bool is_usable(tine_executor *executor) {
    return executor && executor->generation == tine__generation;
}

/* The runner whose job the caller is, or descends from; or NULL. */
static inline struct runner *current_runner(struct fiber *self) {
    return current_duty(self).runner;
}

static inline bool is_job_of(struct fiber *self, tine_executor *executor) {
    return current_runner(self) && current_runner(self)->executor == executor;
}

static inline tine_scope *scope_of(struct runner *runner) { return (tine_scope *)&runner->storage; }

/* Whether it should take no more work. Ending gives the turn, and strands no job as waiting would.
 */
static inline bool must_retire(struct runner *runner) {
    struct worker *home = runner->fiber->home;
    return load_relaxed(&scope_of(runner)->is_cancelled) ||
           (home && load_relaxed(&home->agenda.turn));
}

/* Where a job with a future puts its value. */
static inline void *out_of(struct entry *entry) {
    return entry->job.size || entry->job.drop ? entry->future->value : NULL;
}

static inline int call_job(tine_executor *executor, const tine_job *job, void *out) {
    const tine_executor_options *options = &executor->options;
    return options->around ? options->around(job, out, options->ctx) : job->run(out, job->arg);
}

/* A reference keeps only its memory; once it is freed it refuses every entry. */
static inline void executor_hold(tine_executor *executor) { executor->references++; }

static inline void executor_let_go(tine_executor *executor) {
    if (--executor->references) return;
    quick_destroy(&executor->quick);
    free(executor);
}

/* Runs it as if in a coroutine of its own. Returns 0 or an error. */
int tine__run_job(struct runner *runner, const tine_job *job, void *out);

static inline struct entry new_courier(int (*run)(void *runner, void *arg),
                                       void (*discard)(void *arg, int why), void *arg) {
    return (struct entry){
        .job = {run, arg, .discard = discard}, .fp_mode = cpu_fp_mode(), .is_courier = true};
}

/* The courier gets one of its two calls, perhaps before this returns. */
void tine__send_courier(struct fiber *self, tine_executor *executor, struct entry *courier);

/* Returns whether the courier was still waiting, and so gets neither. */
bool tine__recall_courier(struct fiber *self, tine_executor *executor, struct entry *courier);

/* Between executor.c, submit.c and runner.c. */

void tine__prepare_runners(tine_executor *executor);
void tine__send_recruit(struct fiber *self, tine_executor *executor);
void tine__report_failure(tine_executor *executor, int error);

/* Without the lock. For an entry that is in no list, and never ran. */
void tine__discard(struct fiber *self, struct entry *entry, int why);

/* The rest need the lock. */

static inline void put_in(struct list *list, struct entry *entry) {
    list_append(list, &entry->link);
    entry->list = list;
}

static ALWAYS_INLINE void take_out(tine_executor *executor, struct entry *entry) {
    list_remove(entry->list, &entry->link);
    if (entry->list == &executor->queued) {
        executor->counts.queued -= !entry->is_courier;
        store_relaxed(&executor->is_backlogged, executor->queued.first != NULL);
    }
    entry->list = NULL;
}

static inline bool is_full(tine_executor *executor) {
    return executor->places_taken == executor->options.limit &&
           executor->counts.queued >= executor->options.capacity;
}

static ALWAYS_INLINE void enter(tine_executor *executor, struct entry *entry) {
    if (executor->places_taken < executor->options.limit) {
        executor->places_taken++;
        put_in(&executor->admitted, entry);
    } else {
        executor->counts.queued += !entry->is_courier;
        store_relaxed(&executor->is_backlogged, true);
        put_in(&executor->queued, entry);
    }
}

static inline void let_submitters_in(tine_executor *executor, struct queue *claimed) {
    for (struct waiter *waiter;
         !is_full(executor) &&
         (waiter = claim_next(&executor->quick.source, &executor->submitters));) {
        enter(executor, waiter->data);
        queue_add(claimed, waiter->fiber);
    }
}

static ALWAYS_INLINE void give_up_place(tine_executor *executor, struct queue *claimed) {
    struct entry *next = (struct entry *)executor->queued.first;
    if (next) {
        take_out(executor, next);
        put_in(&executor->admitted, next);
    } else {
        executor->places_taken--;
    }
    if (unlikely(executor->submitters.first)) let_submitters_in(executor, claimed);
}

/* For an entry that is waiting. */
static inline void withdraw_entry(tine_executor *executor, struct entry *entry, bool has_place,
                                  struct queue *claimed) {
    take_out(executor, entry);
    if (has_place)
        give_up_place(executor, claimed);
    else
        let_submitters_in(executor, claimed);
}

static inline bool is_idle(tine_executor *executor) {
    return !executor->runners.first && !executor->has_recruit;
}

static ALWAYS_INLINE void tell_drainers_if_idle(tine_executor *executor, struct queue *claimed) {
    if (!executor->has_drainers || !is_idle(executor)) return;
    executor->has_drainers = false;
    spin_lock(&executor->draining.lock);
    claim_all(&executor->draining, &executor->drainers, 0, claimed);
    spin_unlock(&executor->draining.lock);
}

/* Returns whether the caller must send a recruit. If not, the executor may be gone. */
static ALWAYS_INLINE bool unlock_executor(tine_executor *executor, struct queue *claimed) {
    bool recruits = executor->admitted.first && !executor->has_recruit &&
                    !load_relaxed(&executor->is_cancelled);
    executor->has_recruit |= recruits;
    tell_drainers_if_idle(executor, claimed);
    quick_unlock(&executor->quick);
    return recruits;
}

static ALWAYS_INLINE void unlock_and_recruit(struct fiber *self, tine_executor *executor,
                                             struct queue *claimed) {
    if (unlock_executor(executor, claimed)) tine__send_recruit(self, executor);
    resume_all(self, claimed);
}

/* Discards the entries that are waiting, while `is_stuck`. Returns how many were jobs. */
int tine__discard_waiting(struct fiber *self, tine_executor *executor, int why,
                          bool (*is_stuck)(tine_executor *));

#endif
