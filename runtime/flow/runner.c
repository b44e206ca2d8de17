/* Runs an executor's entries.
 *
 * A job that takes less time than its cache lines take to change cores is best run by the worker
 * that submits it. While such jobs come in a flood, idle workers are slow to take the recruit. */
#include "flow/executor.h"
#include "io/blocking.h"
#include "sched/placement.h"
#include "sync/call.h"
#include "sync/report.h"

#define CALLS_PER_SAMPLE 31
#define TINY_JOB (MICROSECONDS(1) / 3)
#define FLOOD_INTERVAL MICROSECONDS(1)

void tine__report_failure(tine_executor *executor, int error) {
    if (executor->options.on_error)
        executor->options.on_error(error, executor->options.ctx);
    else
        report_lost_failure("a job of ", *executor->name ? executor->name : "an executor", error);
}

OUT_OF_LINE static int call_and_sample(tine_executor *executor, const tine_job *job, void *out) {
    uint64_t began = cpu_ticks(), interval = began - load_relaxed(&executor->sampled_at);
    store_relaxed(&executor->sampled_at, began);
    store_relaxed(&executor->calls, 0);
    int result = call_job(executor, job, out);
    if (cpu_ticks() - began > TINY_JOB)
        store_relaxed(&executor->is_flooded, false);
    else if (interval < CALLS_PER_SAMPLE * FLOOD_INTERVAL)
        store_relaxed(&executor->is_flooded, true);
    return result;
}

static ALWAYS_INLINE int run_job(struct runner *runner, const tine_job *job, void *out) {
    struct fiber *self = runner->fiber;
    tine_executor *executor = runner->executor;
    unsigned calls = load_relaxed(&executor->calls) + 1;
    store_relaxed(&executor->calls, calls);
    int result = likely(calls < CALLS_PER_SAMPLE) ? call_job(executor, job, out)
                                                  : call_and_sample(executor, job, out);
    if (unlikely(load_relaxed(&self->locals))) tine__end_locals(self);
    if (unlikely(self->forker.open_forks || self->context.enclosing != scope_of(runner)))
        tine__die("tine_executor_submit", "a job must join its forks and close its scopes");
    self->name[0] = '\0';
    return outcome_of_call(scope_of(runner), result, job->drop, out);
}

int tine__run_job(struct runner *runner, const tine_job *job, void *out) {
    return run_job(runner, job, out);
}

static ALWAYS_INLINE struct entry *take(tine_executor *executor, struct runner *runner) {
    struct entry *entry = (struct entry *)executor->admitted.first;
    if (!entry || unlikely(load_relaxed(&executor->is_cancelled))) return NULL;
    take_out(executor, entry);
    entry->runner = entry->is_courier ? NULL : runner;
    return entry;
}

static ALWAYS_INLINE void leave(tine_executor *executor, struct runner *runner) {
    list_remove(&executor->runners, &runner->link);
}

static ALWAYS_INLINE struct entry *take_or_leave(tine_executor *executor, struct runner *runner) {
    struct entry *next = must_retire(runner) ? NULL : take(executor, runner);
    if (!next) leave(executor, runner);
    return next;
}

static ALWAYS_INLINE struct entry *next_and_unlock(struct runner *runner) {
    tine_executor *executor = runner->executor;
    struct queue claimed = {0};
    give_up_place(executor, &claimed);
    struct entry *next = take_or_leave(executor, runner);
    unlock_and_recruit(runner->fiber, executor, &claimed);
    return next;
}

/* These three run an entry, and return the runner's next. */

static struct entry *run_courier(struct runner *runner, struct entry *entry) {
    entry->job.run(runner, entry->job.arg);
    quick_lock(&runner->executor->quick);
    return next_and_unlock(runner);
}

static struct entry *run_without_future(struct runner *runner, struct entry *entry) {
    tine_executor *executor = runner->executor;
    int error = run_job(runner, &entry->job, NULL);
    if (unlikely(error) && !(error == -ECANCELED && executor->is_cancelled))
        tine__report_failure(executor, error);
    quick_lock(&executor->quick);
    executor->counts.completed++;
    entry->runner = NULL;
    if (executor->spare_count < TINE_DEFAULT_CAPACITY) {
        executor->spare_count++;
        list_prepend(&executor->spare, &entry->link);
    } else {
        free(entry);
    }
    return next_and_unlock(runner);
}

static struct entry *run_with_future(struct runner *runner, struct entry *entry) {
    tine_executor *executor = runner->executor;
    tine_future *future = entry->future;
    int error = run_job(runner, &entry->job, out_of(entry));
    struct queue claimed = {0};
    spin_lock(&future->source.lock);
    quick_lock(&executor->quick);
    executor->counts.completed++;
    entry->runner = NULL;
    give_up_place(executor, &claimed);
    /* A listener may wait for the next job, and a drain waits for it or for a drop. */
    bool calls_back = runner->has_yet_to_leave =
        future->listeners.first || (future->drop && (future->is_done || future->references == 1));
    struct entry *next = calls_back ? NULL : take_or_leave(executor, runner);
    bool recruits = unlock_executor(executor, &claimed);
    resume_all(runner->fiber, &claimed);
    if (unlikely(calls_back && recruits)) {
        spin_unlock(&future->source.lock); /* a recruit that fails calls users' code too */
        tine__send_recruit(runner->fiber, executor);
        spin_lock(&future->source.lock);
    }
    tine__future_conclude(runner->fiber, future, error, true);
    if (unlikely(!calls_back && recruits)) tine__send_recruit(runner->fiber, executor);
    return next;
}

static int run_entries(void *fallback) {
    tine_executor *executor = CONTAINER_OF(fallback, tine_executor, fallback);
    struct fiber *self = current_fiber();
    struct runner runner;
    runner.executor = executor;
    runner.fiber = self;
    runner.has_yet_to_leave = false;
    runner.stalls = 0;
    /* If it was stolen after all, the flood may well be over. */
    if (load_relaxed(&executor->is_flooded) && load_relaxed(&executor->flooded_from) != self->home)
        store_relaxed(&executor->is_flooded, false);
    /* Its scope is nested in none, since a shutdown finds it through `runners`. */
    tine_scope *outer = self->scope;
    self->context.enclosing = NULL;
    begin_calls(self, &runner.storage, executor->name)->duty.runner = &runner;

    quick_lock(&executor->quick);
    executor->has_recruit = false;
    list_append(&executor->runners, &runner.link);
    struct entry *entry = take(executor, &runner);
    if (!entry) leave(executor, &runner);
    unlock_and_recruit(self, executor, &(struct queue){0});
    while (entry) {
        if (unlikely(cpu_fp_mode() != entry->fp_mode)) cpu_set_fp_mode(entry->fp_mode);
        entry = entry->future       ? run_with_future(&runner, entry)
                : entry->is_courier ? run_courier(&runner, entry)
                                    : run_without_future(&runner, entry);
    }
    if (unlikely(runner.has_yet_to_leave)) {
        quick_lock(&executor->quick);
        leave(executor, &runner);
        unlock_and_recruit(self, executor, &(struct queue){0});
    }

    end_calls(self, outer);
    self->context.enclosing = outer;
    return 0;
}

void tine__discard(struct fiber *self, struct entry *entry, int why) {
    tine_future *future = entry->future;
    bool is_ours = !future && !entry->is_courier;
    if (entry->job.discard) entry->job.discard(entry->job.arg, why);
    if (is_ours) free(entry);
    if (!future) return;
    spin_lock(&future->source.lock);
    /* The others were chosen, or are counted in what a shutdown returns. */
    tine__future_conclude(self, future, why, why != -ENOBUFS && why != -ESHUTDOWN);
}

static struct entry *first_waiting(tine_executor *executor) {
    return (struct entry *)(executor->admitted.first ? executor->admitted.first
                                                     : executor->queued.first);
}

int tine__discard_waiting(struct fiber *self, tine_executor *executor, int why,
                          bool (*is_stuck)(tine_executor *)) {
    int count = 0;
    for (struct entry *entry; is_stuck(executor) && (entry = first_waiting(executor));) {
        struct queue claimed = {0};
        withdraw_entry(executor, entry, executor->admitted.first != NULL, &claimed);
        quick_unlock(&executor->quick);
        resume_all(self, &claimed);
        count += !entry->is_courier && count < INT_MAX;
        if (why != -ESHUTDOWN && !entry->future && !entry->is_courier)
            tine__report_failure(executor, why);
        tine__discard(self, entry, why);
        quick_lock(&executor->quick);
    }
    return count;
}

static bool has_no_runner(tine_executor *executor) { return !executor->runners.first; }

/* If there is another runner, it takes the work or recruits again. */
static void lose_recruit(tine_executor *executor, int error) {
    struct fiber *self = current_fiber();
    struct queue claimed = {0};
    quick_lock(&executor->quick);
    tine__discard_waiting(self, executor, error, has_no_runner);
    executor->has_recruit = false;
    tell_drainers_if_idle(executor, &claimed);
    quick_unlock(&executor->quick);
    resume_all(self, &claimed);
}

static void lose_stackless_recruit(void *fallback) {
    lose_recruit(CONTAINER_OF(fallback, tine_executor, fallback), -ENOMEM);
}

void tine__send_recruit(struct fiber *self, tine_executor *executor) {
    struct job job = job_with_fallback(executor->scope, run_entries, &executor->fallback);
    job.belongs_here = self->home && load_relaxed(&executor->is_flooded);
    store_relaxed(&executor->flooded_from, self->home);
    int error = executor->options.on_threads ? tine__crew_submit(&executor->crew, &executor->errand)
                                             : submit(self, job);
    if (unlikely(error)) lose_recruit(executor, error);
}

static void run_on_thread(struct errand *errand) {
    tine_executor *executor = CONTAINER_OF(errand, tine_executor, errand);
    tine__call_as_host(executor->scope->scheduler, run_entries, &executor->fallback);
}

void tine__prepare_runners(tine_executor *executor) {
    const tine_executor_options *options = &executor->options;
    struct scheduler *scheduler = executor->scope->scheduler;
    executor->fallback = lose_stackless_recruit;
    executor->errand.run = run_on_thread;
    crew_init(&executor->crew, *executor->name ? executor->name : scheduler->name,
              &scheduler->origin,
              options->stack_size ? executor->scope->stack_size : scheduler->info.stack_size,
              options->limit);
    executor->crew.core = options->core_threads;
    if (options->keep_alive) executor->crew.keep_alive = options->keep_alive;
}
