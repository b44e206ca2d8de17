/* A thief spins for about as long as a wake-up would take, and then gives up.
 *
 * It leaves alone a fork so young that its owner will probably take it back sooner than a steal
 * would pay. Each look at a busy deque costs the owner cache misses, so while only young forks turn
 * up the thief looks less and less often, and at last naps between looks. It must not sleep then:
 * the owner would pay for waking it again at the very next fork. */
#include "sched/search.h"

#include "sched/cutoff.h"
#include "sched/wake.h"

#define LONGEST_RIPENING (4 * PATIENCE)
#define LONGEST_PAUSE MICROSECONDS(16)
#define SPIN_TIME MICROSECONDS(50)
#define YIELD_INTERVAL MICROSECONDS(5)
#define WORTH_STEALING (MICROSECONDS(1) / 2)
#define VAIN_STEALS_ALLOWED 64
#define NAP_NS 50000

struct search {
    struct worker *self;
    struct task *awaited;
    bool look_only;
    uint64_t now, yielded_at;
    uint64_t ripe_at; /* when the young fork that the latest sweep saw may be taken, or 0 */
};

static struct task *try_victim(struct search *search, struct worker *victim) {
    int64_t index;
    for (struct task *task; (task = deque_peek(&victim->deque, &index));) {
        if (search->awaited && !task_descends_from_join(task, search->awaited)) {
            /* That answer counts only if the task stayed in place while we worked it out. */
            if (atomic_load(&victim->deque.top) == index) return NULL;
            continue;
        }
        if (search->look_only) return task;
        /* A fork may be dated a little after `now`, but a clock far ahead must not hide it. */
        uint64_t ripe_at = load_relaxed(&task->forked_at) + PATIENCE;
        if (ripe_at - search->now < LONGEST_RIPENING) {
            search->ripe_at = ripe_at;
            return NULL;
        }
        if (deque_steal(&victim->deque, index)) {
            cutoff_after_steal(victim);
            return task;
        }
    }
    return NULL;
}

static struct task *sweep(struct search *search) {
    struct worker *self = search->self;
    struct scheduler *scheduler = self->scheduler;
    search->ripe_at = 0;
    /* A guest borrows the victims of worker 0, which leave out worker 0 itself. */
    struct task *task = self->is_guest ? try_victim(search, scheduler->workers) : NULL;
    for (unsigned i = 0; !task && i + 1 < scheduler->worker_count; i++)
        task = try_victim(search, &scheduler->workers[self->victims[i]]);
    if (self->is_guest) return task; /* other guests hold nothing that descends from this one */
    for (struct worker *guest = scheduler->guests; !task && guest; guest = guest->next_guest)
        task = try_victim(search, guest);
    return task;
}

bool tine__can_help(struct worker *self, struct task *awaited) {
    return sweep(&(struct search){.self = self, .awaited = awaited, .look_only = true}) != NULL;
}

/* Spins at least once, and until `until`. Returns false if the search should end. */
static bool pause_until(struct search *search, uint64_t until) {
    struct scheduler *scheduler = search->self->scheduler;
    do {
        cpu_relax();
        if (search->awaited && task_is_done(search->awaited)) return false;
        search->now = cpu_ticks();
        if (search->now - search->yielded_at > YIELD_INTERVAL) {
            if (!search->awaited && (idle_is_crowded(&scheduler->idle) || scheduler->stopping))
                return false;
            /* The thread that we wait for, or another program, may want this CPU. */
            tine__thread_yield();
            search->now = search->yielded_at = cpu_ticks();
        }
    } while (until - search->now <= LONGEST_PAUSE + LONGEST_RIPENING);
    return true;
}

/* A steal costs both sides more than a very short task saves, so a long run of those slows down. */
static bool pause_after_vain_steals(struct search *search) {
    struct worker *self = search->self;
    bool in_vain = search->now - self->stole_at < WORTH_STEALING;
    self->vain_steals = in_vain ? self->vain_steals + 1 : 0;
    return self->vain_steals < VAIN_STEALS_ALLOWED ||
           pause_until(search, search->now + LONGEST_PAUSE);
}

static void nap(struct worker *self, struct task *awaited) {
    /* A joiner may not run the later siblings in its own deque, so they get its seat. */
    bool lends_seat = awaited && deque_size(&self->deque);
    if (lends_seat) idle_leave_seat(&self->scheduler->idle);
    if (lends_seat) wake_for_backlog(self, 1);
    tine__park(&self->parker, NAP_NS);
    if (lends_seat) idle_take_seat(&self->scheduler->idle);
}

struct task *tine__search(struct worker *self, struct task *awaited) {
    uint64_t began = cpu_ticks(), last_sighting = began, pause = 0;
    struct search search = {.self = self, .awaited = awaited, .now = began, .yielded_at = began};
    if (!pause_after_vain_steals(&search)) return NULL;
    for (;;) {
        struct task *task = sweep(&search);
        if (task) {
            self->stole_at = self->clock = cpu_ticks();
            return task;
        }
        uint64_t next_look = search.now;
        if (search.ripe_at && pause == LONGEST_PAUSE && search.now - began > SPIN_TIME) {
            if (awaited && !task_request_unpark(awaited)) return NULL;
            nap(self, awaited);
            last_sighting = cpu_ticks();
        } else if (search.ripe_at) {
            next_look = search.ripe_at + pause;
            pause = MIN(2 * pause + PATIENCE / 2, LONGEST_PAUSE);
            last_sighting = search.now;
        } else if (search.now - last_sighting > SPIN_TIME) {
            return NULL;
        }
        if (!pause_until(&search, next_look)) return NULL;
    }
}
