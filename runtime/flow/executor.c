/* Makes executors, and shuts them down. */
#include "flow/executor.h"

#include "flow/options.h"
#include "io/blocking.h"

static bool are_valid(const tine_executor_options *options) {
    return is_valid_name(options->name) && (unsigned)options->when_full <= TINE_RUN_IN_CALLER &&
           !(options->on_full && options->when_full) && !(options->no_queue && options->capacity) &&
           (options->on_threads || (!options->core_threads && !options->keep_alive)) &&
           options->core_threads <= options->limit && options->keep_alive >= 0 &&
           RESERVED_IS_ZERO(options);
}

int tine_executor_new(const tine_executor_options *given, tine_executor **out) {
    tine_executor_options options = given ? *given : (tine_executor_options){0};
    if (!options.limit) options.limit = MAX(tine_workers(), options.core_threads);
    if (!out || !are_valid(&options)) return -EINVAL;
    if (!options.no_queue) options.capacity = capacity_or_default(options.capacity);
    tine_executor *executor = allocate_lines(sizeof *executor);
    if (!executor) return -ENOMEM;
    copy_name(executor->name, options.name);
    int error = tine_scope_new(
        &(tine_scope_options){.name = executor->name, .stack_size = options.stack_size},
        &executor->scope);
    if (error) return free(executor), error;
    executor->options = options;
    executor->generation = tine__generation;
    executor->references = 1;
    executor->station.places = options.limit;
    tine__prepare_runners(executor);
    *out = executor;
    return 0;
}

/* Begins with the lock, and ends without. */
static int wait_until_idle(struct fiber *self, tine_executor *executor, tine_time deadline,
                           unsigned flags) {
    if (is_idle(executor)) return quick_unlock(&executor->quick), 0;
    executor->has_drainers = true;
    spin_lock(&executor->draining.lock);
    quick_unlock(&executor->quick);
    return wait_at(&executor->draining, &executor->drainers, &(struct waiter){.fiber = self},
                   deadline, flags | FOR_CHILDREN);
}

int tine_executor_drain(tine_executor *executor, tine_time deadline) {
    struct fiber *self = current_fiber();
    if (!is_usable(executor) || is_job_of(self, executor)) return -EINVAL;
    if (wait_begin(self)) return -ECANCELED;
    quick_lock(&executor->quick);
    return wait_until_idle(self, executor, deadline, 0);
}

static bool always(tine_executor *executor) { return executor != NULL; }

static int cancel_all(struct fiber *self, tine_executor *executor) {
    quick_lock(&executor->quick);
    executor->is_cancelled = true;
    struct list *runners = &executor->runners;
    for (struct link *link = runners->first; link; link = list_after(runners, link))
        tine__scope_cancel(self, scope_of(CONTAINER_OF(link, struct runner, link)));
    int discarded = tine__discard_waiting(self, executor, -ESHUTDOWN, always);
    wait_until_idle(self, executor, TINE_FOREVER, FIRMLY);
    return discarded;
}

int tine_executor_shutdown(tine_executor *executor, tine_time deadline) {
    struct fiber *self = current_fiber();
    if (!is_usable(executor) || is_job_of(self, executor)) return -EINVAL;
    struct queue claimed = {0};
    quick_lock(&executor->quick);
    executor->is_closed = true;
    claim_all(&executor->quick.source, &executor->submitters, -EPIPE, &claimed);
    unlock_and_recruit(self, executor, &claimed);
    return tine_executor_drain(executor, deadline) == 0 ? 0 : cancel_all(self, executor);
}

tine_executor_counts tine_executor_count(tine_executor *executor) {
    if (!executor) tine__die("tine_executor_count", "the executor is NULL");
    quick_lock(&executor->quick);
    tine_executor_counts counts = executor->counts;
    counts.running = executor->places_taken;
    quick_unlock(&executor->quick);
    return counts;
}

static void stop_crew(void *crew) { tine__crew_stop(crew); }

void tine_executor_free(tine_executor *executor) {
    if (!is_usable(executor)) return;
    TINE_SHIELD;
    if (tine_executor_shutdown(executor, TINE_FOREVER) < 0)
        tine__die("tine_executor_free", "the caller is one of its jobs");
    if (executor->options.on_threads &&
        tine__call_aside(current_fiber(), stop_crew, &executor->crew, TINE_FOREVER) != 0)
        stop_crew(&executor->crew);
    tine_scope_free(executor->scope);
    for (struct link *spare; (spare = list_take(&executor->spare));) free(spare);
    executor_let_go(executor);
}
