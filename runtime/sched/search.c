/* A thief spins for about as long as a wake-up would take, and then gives up.
 *
 * It leaves alone a fork so young that its owner will probably take it back sooner than a steal
 * would pay. Each look at a busy deque costs the owner cache misses, so while only young forks turn
 * up the thief looks less and less often, and at last naps between looks. It must not sleep then:
 * the owner would pay for waking it again at the very next fork. */
#include "sched/search.h"

#include "sched/agenda.h"
#include "sched/cutoff.h"
#include "sched/worker.h"

#define LONGEST_RIPENING (4 * PATIENCE)
#define LONGEST_PAUSE MICROSECONDS(16)
#define SPIN_TIME MICROSECONDS(50)
#define YIELD_INTERVAL MICROSECONDS(5)
#define WORTH_STEALING (MICROSECONDS(1) / 2)
#define VAIN_STEALS_ALLOWED 64
/* A job that was given to a busy worker on purpose is left there until that one's next turn. */
#define PURPOSE_PATIENCE MICROSECONDS(400)

struct search {
    struct worker *self;
    struct worker *home; /* the same, unless it is a guest; then its thread's, or NULL */
    struct task *awaited;
    bool takes_forks, look_only, should_nap;
    bool owes_poll; /* its own descriptors come before a fork, which may take long */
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
        if (unlikely(search->owes_poll) && (search->owes_poll = tine__collect_events(search->home)))
            return NULL;
        if (deque_steal(&victim->deque, index)) {
            cutoff_after_steal(victim);
            return task;
        }
    }
    return NULL;
}

/* A job is old enough once a thief has seen its backlog stay occupied for a while. */
static bool try_backlog(struct search *search, struct worker *victim, int kind) {
    struct backlog *backlog = &victim->agenda.backlogs[kind];
    uint64_t seen_at = load_relaxed(&backlog->seen_at);
    if (seen_at && !backlog_count(backlog)) return false;
    if (!seen_at) store_relaxed(&backlog->seen_at, seen_at = search->now);
    if (backlog_count(backlog) && load_relaxed(&victim->agenda.is_idle)) return false;
    uint64_t patience = load_relaxed(&backlog->is_on_purpose) ? PURPOSE_PATIENCE : PATIENCE;
    if (seen_at + patience - search->now < patience + LONGEST_RIPENING) {
        search->ripe_at = search->now + PATIENCE;
        return false;
    }
    struct backlog *own = &search->self->agenda.backlogs[kind == ARRIVED ? FRESH : kind];
    return tine__backlog_move(backlog, own, false);
}

static bool steal_jobs(struct search *search) {
    struct worker *self = search->self;
    struct scheduler *scheduler = self->scheduler;
    if (!load_relaxed(&scheduler->interleaves)) return false;
    for (unsigned i = 0; i + 1 < scheduler->worker_count; i++)
        for (int kind = BACKLOGS; kind-- > 0;)
            if (try_backlog(search, &scheduler->workers[self->victims[i]], kind)) return true;
    return false;
}

static struct task *steal_fork(struct search *search) {
    struct worker *self = search->self;
    struct scheduler *scheduler = self->scheduler;
    /* Its own deque holds the forks of its suspended fibers. A guest borrows the victims of worker
     * 0, which leave out worker 0 itself. */
    struct task *task = try_victim(search, &scheduler->workers[self->index]);
    for (unsigned i = 0; !task && i + 1 < scheduler->worker_count; i++)
        task = try_victim(search, &scheduler->workers[self->victims[i]]);
    if (self->is_guest) return task; /* other guests hold nothing that descends from this one */
    for (struct worker *guest = scheduler->guests; !task && guest; guest = guest->next_guest)
        task = try_victim(search, guest);
    return task;
}

bool tine__can_help(struct fiber *self, struct task *awaited) {
    struct search search = {.self = self->forker.worker, .awaited = awaited, .look_only = true};
    return steal_fork(&search) != NULL;
}

/* Spins at least once, and until `until`. Returns false if the search should end. */
static bool pause_until(struct search *search, uint64_t until) {
    struct scheduler *scheduler = search->self->scheduler;
    do {
        cpu_relax();
        if (search->awaited && task_is_done(search->awaited)) return false;
        if (search->home && tine__agenda_has_work(search->home)) return false;
        search->now = cpu_ticks();
        if (search->now - search->yielded_at > YIELD_INTERVAL) {
            /* One that takes no forks must not pass for a searcher for long. */
            if (!search->awaited &&
                (!search->takes_forks || idle_is_crowded(&scheduler->idle) || scheduler->stopping))
                return false;
            if (search->home && tine__collect_events(search->home)) return false;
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

static struct task *sweep(struct search *search) {
    search->ripe_at = 0;
    if (search->awaited) return steal_fork(search);
    if (tine__agenda_has_work(search->self) || steal_jobs(search) || !search->takes_forks ||
        idle_is_overbooked(&search->self->scheduler->idle))
        return NULL;
    return steal_fork(search);
}

static struct task *run_search(struct search *search) {
    struct worker *self = search->self;
    uint64_t began = cpu_ticks(), last_sighting = began, pause = 0;
    search->now = search->yielded_at = began;
    if (!pause_after_vain_steals(search)) return NULL;
    for (;;) {
        struct task *task = sweep(search);
        if (task) {
            self->stole_at = self->clock = cpu_ticks();
            return task;
        }
        uint64_t next_look = search->now;
        if (search->ripe_at && pause == LONGEST_PAUSE && search->now - began > SPIN_TIME) {
            search->should_nap = true;
            if (search->awaited) return NULL;
            tine__rest(self, clock_now() + NAP);
            last_sighting = cpu_ticks();
        } else if (search->ripe_at) {
            next_look = search->ripe_at + pause;
            pause = MIN(2 * pause + PATIENCE / 2, LONGEST_PAUSE);
            last_sighting = search->now;
        } else if (search->now - last_sighting > SPIN_TIME) {
            return NULL;
        }
        if (!pause_until(search, next_look)) return NULL;
    }
}

struct task *tine__search_for_work(struct worker *self, bool takes_forks) {
    return run_search(&(struct search){
        .self = self, .home = self, .takes_forks = takes_forks, .owes_poll = true});
}

struct task *tine__search_for_descendant(struct fiber *self, struct task *awaited,
                                         bool *should_nap) {
    struct search search = {.self = self->forker.worker,
                            .home = self->home,
                            .awaited = awaited,
                            .owes_poll = self->home != NULL};
    struct task *task = run_search(&search);
    *should_nap = search.should_nap;
    return task;
}
