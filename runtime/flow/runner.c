/* Runs an executor's entries. */
#include "flow/executor.h"
#include "io/blocking.h"
#include "sched/placement.h"
#include "sync/call.h"
#include "sync/report.h"

void tine__report_failure(tine_executor *executor, int error) {
    if (executor->options.on_error)
        executor->options.on_error(error, executor->options.ctx);
    else
        report_lost_failure("a job of ", *executor->name ? executor->name : "an executor", error);
}

int tine__run_job(struct runner *runner, const tine_job *job, void *out) {
    struct fiber *self = runner->fiber;
    int result = call_job(runner->executor, job, out);
    if (unlikely(load_relaxed(&self->locals))) tine__end_locals(self);
    if (unlikely(self->forker.open_forks || self->context.enclosing != scope_of(runner)))
        tine__die("tine_executor_submit", "a job must join its forks and close its scopes");
    self->name[0] = '\0';
    return outcome_of_call(scope_of(runner), result, job->drop, out);
}

static struct entry *take(tine_executor *executor, struct runner *runner) {
    struct entry *entry = (struct entry *)executor->admitted.first;
    if (!entry || unlikely(load_relaxed(&executor->is_cancelled))) return NULL;
    take_out(executor, entry);
    entry->runner = entry->is_courier ? NULL : runner;
    return entry;
}

static struct entry *next_and_unlock(struct runner *runner) {
    tine_executor *executor = runner->executor;
    struct queue claimed = {0};
    give_up_place(executor, &claimed);
    struct entry *next = must_retire(runner) ? NULL : take(executor, runner);
    unlock_and_recruit(runner->fiber, executor, &claimed);
    return next;
}

/* These three run an entry, and return the runner's next. */

static struct entry *run_courier(struct runner *runner, struct entry *entry) {
    entry->job.run(runner, entry->job.arg);
    spin_lock(&runner->executor->source.lock);
    return next_and_unlock(runner);
}

static struct entry *run_without_future(struct runner *runner, struct entry *entry) {
    tine_executor *executor = runner->executor;
    int error = tine__run_job(runner, &entry->job, NULL);
    if (unlikely(error) && !(error == -ECANCELED && executor->is_cancelled))
        tine__report_failure(executor, error);
    spin_lock(&executor->source.lock);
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
    int error = tine__run_job(runner, &entry->job, future->value);
    struct queue claimed = {0};
    spin_lock(&future->source.lock);
    spin_lock(&executor->source.lock);
    executor->counts.completed++;
    entry->runner = NULL;
    give_up_place(executor, &claimed);
    /* A listener may wait for the next job. */
    struct entry *next =
        future->listeners.first || must_retire(runner) ? NULL : take(executor, runner);
    bool recruits = unlock_executor(executor, &claimed);
    resume_all(runner->fiber, &claimed);
    if (unlikely(recruits)) {
        /* A recruit that fails calls users' code. */
        spin_unlock(&future->source.lock);
        tine__send_recruit(runner->fiber, executor);
        spin_lock(&future->source.lock);
    }
    tine__future_conclude(runner->fiber, future, error, true);
    return next;
}

static int run_entries(void *fallback) {
    tine_executor *executor = CONTAINER_OF(fallback, tine_executor, fallback);
    struct fiber *self = current_fiber();
    struct runner runner;
    runner.executor = executor;
    runner.fiber = self;
    runner.serving = NULL;
    /* Its scope is nested in none, since a shutdown finds it through `runners`. */
    tine_scope *outer = self->scope;
    self->context.enclosing = NULL;
    begin_calls(self, &runner.storage, executor->name)->is_runner = true;

    spin_lock(&executor->source.lock);
    executor->has_recruit = false;
    list_append(&executor->runners, &runner.link);
    struct entry *entry = take(executor, &runner);
    unlock_and_recruit(self, executor, &(struct queue){0});
    while (entry) {
        if (unlikely(cpu_fp_mode() != entry->fp_mode)) cpu_set_fp_mode(entry->fp_mode);
        entry = entry->future       ? run_with_future(&runner, entry)
                : entry->is_courier ? run_courier(&runner, entry)
                                    : run_without_future(&runner, entry);
    }
    spin_lock(&executor->source.lock);
    list_remove(&executor->runners, &runner.link);
    unlock_and_recruit(self, executor, &(struct queue){0});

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

int tine__discard_waiting(struct fiber *self, tine_executor *executor, int why,
                          bool (*is_stuck)(tine_executor *)) {
    int count = 0;
    while (is_stuck(executor) && (executor->admitted.first || executor->queued.first)) {
        struct entry *entry = (struct entry *)(executor->admitted.first ? executor->admitted.first
                                                                        : executor->queued.first);
        struct queue claimed = {0};
        withdraw_entry(executor, entry, &claimed);
        spin_unlock(&executor->source.lock);
        resume_all(self, &claimed);
        count += !entry->is_courier && count < INT_MAX;
        if (why != -ESHUTDOWN && !entry->future && !entry->is_courier)
            tine__report_failure(executor, why);
        tine__discard(self, entry, why);
        spin_lock(&executor->source.lock);
    }
    return count;
}

static bool has_no_runner(tine_executor *executor) { return !executor->runners.first; }

/* If there is another runner, it takes the work or recruits again. */
static void lose_recruit(tine_executor *executor, int error) {
    struct fiber *self = current_fiber();
    struct queue claimed = {0};
    spin_lock(&executor->source.lock);
    tine__discard_waiting(self, executor, error, has_no_runner);
    executor->has_recruit = false;
    if (is_idle(executor)) claim_all(&executor->source, &executor->drainers, 0, &claimed);
    spin_unlock(&executor->source.lock);
    resume_all(self, &claimed);
}

static void lose_stackless_recruit(void *fallback) {
    lose_recruit(CONTAINER_OF(fallback, tine_executor, fallback), -ENOMEM);
}

void tine__send_recruit(struct fiber *self, tine_executor *executor) {
    int error = executor->options.on_threads
                    ? tine__crew_submit(&executor->crew, &executor->errand)
                    : submit_with_fallback(self, executor->scope, run_entries, &executor->fallback);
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
