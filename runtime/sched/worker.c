/* The life of a worker: sleep, search, run what was stolen. */
#include "sched/run.h"
#include "sched/search.h"
#include "sched/wake.h"

THREAD_LOCAL struct thread_state tine__thread;
THREAD_LOCAL tine__run_fn *tine__lean;

void tine__worker_init(struct worker *worker, struct scheduler *scheduler) {
    worker->scheduler = scheduler;
    worker->stacks.size = scheduler->stacks.size;
    store_relaxed(&worker->reserve, 1);
}

void tine__worker_destroy(struct worker *worker) {
    tine__deque_destroy(&worker->deque);
    tine__task_store_destroy(&worker->tasks);
    tine__stack_source_destroy(&worker->stacks);
}

void tine__worker_adopt(struct worker *worker) {
    tine__thread.worker = worker;
    /* Thieves read this line, so a guest that comes back does not write to it again. */
    if (worker->lean != own_lean()) worker->lean = own_lean();
    worker->error_number = &errno;
    tine__stack_locate();
}

static void work_until_dry(struct worker *self) {
    struct idle *idle = &self->scheduler->idle;
    for (struct task *task; (task = tine__search(self, NULL));) {
        idle_stop_searching(idle);
        /* Two, so that wake-ups spread as a tree rather than a chain. */
        wake_for_backlog(self, 2);
        tine__run_stolen(self, task);
        idle_start_searching(idle);
    }
}

void *tine__worker_main(void *worker) {
    struct worker *self = worker;
    struct scheduler *scheduler = self->scheduler;
    tine__thread.pool = scheduler->pool;
    tine__thread.origin = &scheduler->origin;
    while (!scheduler->stopping) {
        if (idle_is_asleep(&scheduler->idle, self->index)) {
            tine__park(&self->parker, PARK_FOREVER);
            continue;
        }
        tine__worker_adopt(self);
        work_until_dry(self);
        idle_fall_asleep(&scheduler->idle, self->index);
        wake_for_backlog(self, 1);
    }
    return NULL;
}
