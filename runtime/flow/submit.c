/* Accepts or refuses an executor's jobs. */
#include <tine/io.h>

#include "flow/executor.h"

struct awaited_entry {
    tine_future future;
    tine_executor *executor;
    struct entry entry;
};

static void discard_withdrawn(tine_future *future) {
    tine__discard(current_fiber(), &((struct awaited_entry *)future)->entry, future->error);
}

/* The future is pending, so its executor is alive. An admitted entry has its recruit already. */
static void interrupt(struct fiber *self, tine_future *future) {
    tine_executor *executor = ((struct awaited_entry *)future)->executor;
    struct entry *entry = &((struct awaited_entry *)future)->entry;
    struct queue claimed = {0};
    quick_lock(&executor->quick);
    if (entry->runner) tine__scope_cancel(self, scope_of(entry->runner));
    if (entry->list) {
        withdraw_entry(executor, entry, entry->list == &executor->admitted, &claimed);
        future->on_failure_from_outside = discard_withdrawn;
    }
    quick_unlock(&executor->quick);
    resume_all(self, &claimed);
}

static struct entry *new_entry(tine_executor *executor, const tine_job *job, bool is_awaited) {
    if (!is_awaited) {
        struct entry *entry = allocate(sizeof *entry);
        if (entry) entry->future = NULL;
        return entry;
    }
    tine_future *future = tine__future_new(sizeof(struct awaited_entry), job->size, job->drop);
    if (!future) return NULL;
    struct awaited_entry *awaited = (struct awaited_entry *)future;
    count_references(future, 1);
    future->interrupt = interrupt;
    awaited->executor = executor;
    awaited->entry.future = future;
    return &awaited->entry;
}

/* For one that was never accepted. */
static int refuse(struct entry *entry, int error) {
    free(entry->future ? (void *)entry->future : entry);
    return error;
}

/* Returns with the lock, or else returns NULL. */
static ALWAYS_INLINE struct entry *lock_with_entry(tine_executor *executor, const tine_job *job,
                                                   bool is_awaited) {
    struct entry *entry = NULL;
    if (!is_awaited) {
        quick_lock(&executor->quick);
        entry = (struct entry *)list_take(&executor->spare);
        executor->spare_count -= entry != NULL;
        if (!entry) quick_unlock(&executor->quick);
    }
    if (!entry) {
        if (!(entry = new_entry(executor, job, is_awaited))) return NULL;
        quick_lock(&executor->quick);
    }
    entry->list = NULL;
    entry->runner = NULL;
    /* Word by word: a wider load would stall on the stores that the caller has just made. */
    const volatile tine_job *words = job;
    entry->job = (tine_job){words->run, words->arg, words->size, words->drop, words->discard};
    entry->fp_mode = cpu_fp_mode();
    entry->is_courier = false;
    return entry;
}

/* What follows is for a full executor. Each begins with the lock, and ends without. */

static int wait_for_room(struct fiber *self, tine_executor *executor, struct entry *entry,
                         tine_time deadline) {
    struct stall stall;
    if (!tine__begin_stall(self, &stall, &executor->station, deadline)) {
        enter(executor, entry);
        quick_unlock(&executor->quick);
        return 0;
    }
    struct waiter waiter = {.fiber = self, .data = entry};
    int error = tine__wait_or_relock(&executor->quick.source, &executor->submitters, &waiter,
                                     deadline, FOR_CHILDREN);
    if (error) {
        executor->counts.rejected++;
        quick_unlock(&executor->quick);
    }
    tine__end_stall(&stall);
    return error || (error = waiter.result) ? refuse(entry, error) : 0;
}

static int drop_one(struct fiber *self, tine_executor *executor, struct entry *entry) {
    struct list *queued = &executor->queued;
    struct link *oldest = executor->options.when_full == TINE_DROP_OLDEST ? queued->first : NULL;
    while (oldest && ((struct entry *)oldest)->is_courier) oldest = list_after(queued, oldest);
    if (oldest) {
        take_out(executor, (struct entry *)oldest);
        enter(executor, entry);
    }
    executor->counts.dropped++;
    quick_unlock(&executor->quick);
    tine__discard(self, oldest ? (struct entry *)oldest : entry, -ENOBUFS);
    return 0;
}

struct call_in_caller {
    tine_executor *executor;
    struct entry *entry;
};

static int call_in_caller(void *raw) {
    struct call_in_caller *call = raw;
    struct entry *entry = call->entry;
    tine_future *future = entry->future;
    int result = call_job(call->executor, &entry->job, future ? out_of(entry) : NULL);
    if (future) {
        spin_lock(&future->source.lock);
        tine__future_conclude(current_fiber(), future, MIN(result, 0), true);
    } else {
        if (result < 0) tine__report_failure(call->executor, result);
        free(entry);
    }
    return 0;
}

static int run_in_caller(struct fiber *self, tine_executor *executor, struct entry *entry) {
    executor->counts.ran_in_caller++;
    quick_unlock(&executor->quick);
    struct call_in_caller call = {executor, entry};
    /* A job that may block must not hold a worker. */
    int error = executor->options.on_threads && self->home ? tine_blocking(call_in_caller, &call)
                                                           : call_in_caller(&call);
    return error ? refuse(entry, error) : 0;
}

static int reject(struct fiber *self, tine_executor *executor, struct entry *entry,
                  tine_future **future, tine_time deadline) {
    const tine_executor_options *options = &executor->options;
    executor->counts.rejected++;
    quick_unlock(&executor->quick);
    if (!options->on_full) return refuse(entry, -EAGAIN);
    tine_future *theirs = NULL;
    int result = options->on_full(&entry->job, *future ? &theirs : NULL, deadline, options->ctx);
    if (result < 0) tine_future_free(theirs);
    if (result < 0 || theirs || !*future) {
        *future = theirs;
        return refuse(entry, MIN(result, 0));
    }
    entry->job.discard = NULL; /* the handler has taken the argument */
    tine__discard(self, entry, -ENOBUFS);
    return 0;
}

OUT_OF_LINE static int overflow(struct fiber *self, tine_executor *executor, struct entry *entry,
                                tine_future **future, tine_time deadline) {
    tine_overflow policy = executor->options.on_full ? TINE_REJECT : executor->options.when_full;
    executor_hold(executor); /* a shutdown waits for none of these */
    int error = policy == TINE_WAIT_FOR_ROOM   ? wait_for_room(self, executor, entry, deadline)
                : policy == TINE_REJECT        ? reject(self, executor, entry, future, deadline)
                : policy == TINE_RUN_IN_CALLER ? run_in_caller(self, executor, entry)
                                               : drop_one(self, executor, entry);
    executor_let_go(executor);
    return error;
}

int tine_executor_submit(tine_executor *executor, const tine_job *job, tine_future **future,
                         tine_time deadline) {
    if (future) *future = NULL;
    if (unlikely(!is_usable(executor) || !job || !job->run ||
                 (!future && (job->size || job->drop))))
        return -EINVAL;
    struct fiber *self = current_fiber();
    if (wait_begin(self)) return -ECANCELED;
    struct entry *entry = lock_with_entry(executor, job, future != NULL);
    if (unlikely(!entry)) return -ENOMEM;
    tine_future *made = entry->future;
    int error = 0;
    if (unlikely(is_full(executor)) && executor->options.when_full == TINE_WAIT_FOR_ROOM)
        quick_relock_fully(&executor->quick);
    if (unlikely(load_relaxed(&executor->is_closed))) {
        quick_unlock(&executor->quick);
        error = refuse(entry, -EPIPE);
    } else if (unlikely(is_full(executor))) {
        error = overflow(self, executor, entry, &made, deadline);
    } else {
        enter(executor, entry);
        unlock_and_recruit(self, executor, &(struct queue){0});
    }
    if (future && !error) *future = made;
    return error;
}

void tine__send_courier(struct fiber *self, tine_executor *executor, struct entry *courier) {
    quick_lock(&executor->quick);
    bool has_stopped = executor->is_cancelled || (executor->is_closed && is_idle(executor));
    if (!has_stopped) enter(executor, courier);
    unlock_and_recruit(self, executor, &(struct queue){0});
    if (has_stopped) tine__discard(self, courier, -ESHUTDOWN);
}

bool tine__recall_courier(struct fiber *self, tine_executor *executor, struct entry *courier) {
    struct queue claimed = {0};
    quick_lock(&executor->quick);
    bool was_waiting = courier->list != NULL;
    if (was_waiting)
        withdraw_entry(executor, courier, courier->list == &executor->admitted, &claimed);
    unlock_and_recruit(self, executor, &claimed);
    return was_waiting;
}
