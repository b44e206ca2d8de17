/* The life of a worker: sleep, search, run what was stolen.
 *
 * Stolen forks run on a runner. If the one on the thread's own stack is suspended in a task, the
 * worker makes another. When it may not, whichever fiber stopped last idles on its own stack. */
#include "sched/worker.h"

#include "os/fault.h"
#include "sched/coroutine.h"
#include "sched/run.h"
#include "sched/search.h"
#include "sched/wait.h"
#include "sched/wake.h"

/* The cap on suspended forks: each holds a large stack. */
#define RUNNERS_PER_POOL 4096
#define MIN_RUNNERS_PER_WORKER 8
#define KEPT_RUNNERS 2

#define TRIM_DELAY (20 * TINE_MS)

/* `used`, since on aarch64 only assembly may read it. */
__attribute__((used)) THREAD_LOCAL tine__run_fn *tine__lean;

void tine__worker_init(struct worker *worker, struct scheduler *scheduler) {
    /* A fiber inside tine_pool_run has joins open on two workers, whose numbers must differ. */
    static atomic_uint workers_ever;
    worker->joins = (uint64_t)(workers_ever++ % (1 << 22)) << 40;
    worker->scheduler = scheduler;
    store_relaxed(&worker->reserve, 1);
    store_relaxed(&worker->agenda.next_timer, TINE_FOREVER);
    store_relaxed(&worker->agenda.is_resting, true);
    store_relaxed(&worker->agenda.is_idle, true);
    worker->agenda.is_searching = true;
}

void tine__worker_destroy(struct worker *worker) {
    tine__parker_destroy(&worker->agenda.parker);
    tine__deque_destroy(&worker->deque);
    tine__task_store_destroy(&worker->tasks);
    for (int i = 0; i < BACKLOGS; i++) free(worker->agenda.backlogs[i].jobs);
}

OUT_OF_LINE void tine__worker_adopt(struct worker *worker) {
    /* Thieves read this line, so a guest that comes back does not write to it again. */
    if (worker->lean != own_lean()) worker->lean = own_lean();
    worker->error_number = &errno;
}

/* The monitor overlooks a worker that rests, and may have gone to sleep; so it must be told anew.
 */
static void stop_resting(struct agenda *agenda) {
    if (!load_relaxed(&agenda->is_resting)) return;
    agenda->is_resting = false;
    agenda->is_watched = false;
}

void tine__rest(struct worker *self, tine_time deadline) {
    struct agenda *agenda = &self->agenda;
    agenda->is_resting = true;
    if (!tine__agenda_has_work(self) && !self->scheduler->stopping)
        tine__park(&agenda->parker, MIN(deadline, load_relaxed(&agenda->next_timer)));
    stop_resting(agenda);
}

static bool is_needed(struct worker *self) {
    return tine__agenda_has_work(self) || self->scheduler->stopping;
}

/* Returns as a searcher. */
static void stay_asleep(struct worker *self) {
    struct idle *idle = &self->scheduler->idle;
    tine_time trim_at = tine__can_trim(self) ? clock_now() + TRIM_DELAY : TINE_FOREVER;
    while (idle_is_asleep(idle, self->index)) {
        if (is_needed(self)) {
            tine__claim_for_own_work(self);
        } else if (has_expired(trim_at)) {
            tine__trim(self);
            trim_at = TINE_FOREVER;
        } else {
            tine__rest(self, trim_at);
        }
    }
    stop_resting(&self->agenda);
}

/* Returns a stolen fork, or NULL when the agenda may have work or the pool is stopping. */
static struct task *idle(struct worker *self, enum rest rest) {
    struct scheduler *scheduler = self->scheduler;
    struct agenda *agenda = &self->agenda;
    if (!agenda->is_searching) {
        if (is_needed(self)) return NULL;
        if (times_own_turns(agenda)) store_relaxed(&agenda->turn, NO_TURN);
        store_relaxed(&agenda->is_idle, true);
        idle_start_searching(&scheduler->idle);
    }
    struct task *task = NULL;
    /* If there is work elsewhere after all, a worker that falls asleep wakes itself. */
    for (bool searches = !agenda->expects_events || !poller_in_use(&agenda->parker);
         !(searches && (task = tine__search_for_work(self, rest == ASLEEP))) && !is_needed(self);
         searches = !has_events(agenda)) {
        for (int i = 0; i < BACKLOGS; i++) tine__backlog_shrink(&agenda->backlogs[i]);
        idle_fall_asleep(&scheduler->idle, self->index, rest);
        wake_for_any_work(self, 1, false);
        stay_asleep(self);
    }
    agenda->expects_mail = load_relaxed(&agenda->inbox) != NULL;
    agenda->expects_events = has_events(agenda);
    agenda->is_searching = false;
    idle_stop_searching(&scheduler->idle);
    /* Two, so that wake-ups spread as a tree rather than a chain. */
    wake_for_any_work(self, 2, !task && !agenda->expects_mail && !turn_is_wanted(agenda));
    return task;
}

static void free_runners_beyond(struct agenda *agenda, unsigned kept) {
    struct fiber **link = &agenda->free_runners;
    for (struct fiber *runner; (runner = *link);) {
        if (runner == agenda->own_runner || (kept && kept--)) {
            link = &runner->next;
            continue;
        }
        *link = runner->next;
        agenda->extra_runners--;
        fiber_free(runner);
    }
}

/* Returns only to the thread's own runner, when the pool stops. */
static void run_forks(struct fiber *self) {
    struct worker *home = self->home;
    struct agenda *agenda = &home->agenda;
    for (;;) {
        struct task *task = idle(home, agenda->exclusive ? DOZING : ASLEEP);
        if (task) {
            tine__become_busy(home);
            tine__run_stolen(self, task);
            continue;
        }
        if (unlikely(home->scheduler->stopping) && self == agenda->own_runner) return;
        struct fiber *next =
            home->scheduler->stopping ? agenda->own_runner : pick(home, NULL, STOPPED);
        if (!next) continue;
        if (unlikely(agenda->extra_runners > KEPT_RUNNERS))
            free_runners_beyond(agenda, KEPT_RUNNERS);
        self->next = agenda->free_runners;
        agenda->free_runners = self;
        switch_to(self, next);
    }
}

static void extra_runner_main(void *self) {
    arrive(self);
    run_forks(self);
}

static struct fiber *take_runner(struct worker *self) {
    struct agenda *agenda = &self->agenda;
    struct fiber *runner = agenda->free_runners;
    const tine_pool_info *info = &self->scheduler->info;
    if (runner) {
        agenda->free_runners = runner->next;
    } else if (agenda->extra_runners <
               MAX(RUNNERS_PER_POOL / info->workers, MIN_RUNNERS_PER_WORKER)) {
        runner = tine__fiber_new(self, RUNNER, info->stack_size, extra_runner_main);
        agenda->extra_runners += runner != NULL;
    }
    return runner;
}

struct fiber *tine__idle_until_successor(struct worker *self, struct fiber *spare, bool is_brief) {
    /* A coroutine that has ended must get off its stack before the pool can stop. Under exclusion
     * the pool cannot, nor can it while every runner is in a task. */
    struct fiber *next = self->agenda.exclusive || is_brief ? NULL : take_runner(self);
    while (!next) {
        if (is_brief)
            tine__rest(self, TINE_FOREVER);
        else
            idle(self, DOZING);
        next = pick(self, spare, STOPPED);
    }
    return next;
}

void *tine__worker_main(void *worker) {
    struct worker *self = worker;
    struct fiber runner = {
        .home = self,
        .kind = RUNNER,
        .has_stayed = true,
        .context.root = &runner,
        .forker = {.pool = self->scheduler->pool, .worker = self},
    };
    self->agenda.own_runner = tine__fiber = &runner;
    self->agenda.running = &tine__fiber;
    tine__worker_adopt(self);
    /* Until the first wake-up, the pool may not have finished starting. */
    tine__park(&self->agenda.parker, TINE_FOREVER);
    tine__thread_keep_time();
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL); /* which makes SYSTEM cheaper */
    fiber_stack(&runner);
    struct stack signal_stack =
        self->scheduler->stopping ? (struct stack){0} : tine__signal_stack_install();
    stay_asleep(self);
    run_forks(&runner);
    free_runners_beyond(&self->agenda, 0);
    tine__end_coroutines(self);
    tine__signal_stack_remove(signal_stack);
    tine__fiber = NULL;
    return NULL;
}
