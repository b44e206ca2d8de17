/* Recorded forks and their joins, and the plain functions on top of them. */
#include "task/fork.h"

#include "sched/run.h"
#include "sched/search.h"
#include "sched/wait.h"
#include "sched/wake.h"

#define MIN_FORKS_BETWEEN_SWEEPS 1024
#define BRIEF (2 * PATIENCE)

static ALWAYS_INLINE struct fiber *joiner_of(struct task *task, const char *call) {
    struct fiber *self = current_fiber();
    if (unlikely(task->joiner != self || task->owner != self->forker.worker))
        tine__die(call, "the fork was made by another thread, coroutine, pool or process");
    return self;
}

static void leave_if_outermost(struct fiber *self) {
    if (likely(self->forker.open_forks)) return;
    cutoff_after_outermost_join(self->forker.worker);
    if (self->forker.worker->is_guest) tine__guest_leave(self);
}

static void release(struct fiber *self, struct task *task) {
    self->forker.open_forks--;
    self->forker.inner_forks -= task->context.enclosing == self->context.enclosing;
    task_free(&task->owner->tasks, task);
}

/* Frees the group's forks that thieves have finished, so that its memory follows what is pending
 * and not what was ever forked. Returns how many more forks pay for the next sweep. */
OUT_OF_LINE static uint32_t sweep_group(struct fiber *self, struct task *latest) {
    uint32_t kept = 0;
    for (struct task **link = &latest->next, *task; (task = *link);) {
        if (task_is_done(task)) {
            *link = task->next;
            release(self, task);
        } else {
            link = &task->next;
            kept++;
        }
    }
    return MAX(kept, MIN_FORKS_BETWEEN_SWEEPS);
}

/* Nothing may switch between this and publish, which takes the room that it reserved. */
static ALWAYS_INLINE struct task *record_new(struct task *previous, size_t frame_size,
                                             size_t alignment) {
    struct fiber *self = previous ? joiner_of(previous, "tine_group_fork") : current_fiber();
    give_turn_if_asked(self, EXCLUSIVELY);
    struct worker *worker = self->forker.worker;
    if (unlikely(!worker) && !(worker = tine__guest_enter(self))) return NULL;
    struct task *task = deque_reserve(&worker->deque)
                            ? task_new(&worker->tasks, worker, frame_size, alignment)
                            : NULL;
    if (unlikely(!task)) {
        leave_if_outermost(self);
        return NULL;
    }
    self->forker.open_forks++;
    self->forker.inner_forks++;
    task->joiner = self;
    task->context = self->context;
    task->next = previous;
    store_release(&task->join, previous ? load_relaxed(&previous->join) : ++worker->joins);
    task->forks_until_sweep = previous ? previous->forks_until_sweep - 1 : MIN_FORKS_BETWEEN_SWEEPS;
    if (unlikely(task->forks_until_sweep == 0)) task->forks_until_sweep = sweep_group(self, task);
    return task;
}

static ALWAYS_INLINE void publish(struct task *task, tine__run_fn *run, uint64_t forked_at) {
    struct fiber *self = task->joiner;
    struct worker *worker = task->owner;
    struct task *parent = self->forker.current;
    task->run = run;
    task->fp_mode = cpu_fp_mode();
    task->index = deque_next_index(&worker->deque);
    store_relaxed(&task->forked_at, forked_at);
    store_relaxed(&task->state, TASK_PENDING);
    store_relaxed(&task->has_waited, false);
    store_release(&task->depth, parent ? load_relaxed(&parent->depth) + 1 : 0);
    /* Release: a thief may follow this link without having won the task. */
    store_release(&task->parent, parent);
    worker->just_ran = NULL;
    note_release(task);
    deque_push(&worker->deque, task);
    announce_forks(self);
}

/* Thieves judge only the oldest fork by its age, so the others make do with an old reading. */
static uint64_t time_of_fork(struct worker *worker) {
    if (deque_size(&worker->deque) == 0) worker->clock = cpu_ticks();
    return worker->clock;
}

static ALWAYS_INLINE bool run_lean(struct fiber *self, struct task *task, uint32_t fp_mode) {
    cutoff_go_lean(self, task->run);
    bool plain = run_task(self, task, fp_mode);
    cutoff_stop_lean(task->owner);
    return plain;
}

static ALWAYS_INLINE bool run_recorded(struct fiber *self, struct task *task, uint32_t fp_mode) {
    struct worker *worker = task->owner;
    uint64_t joins = worker->joins, began = worker->clock;
    bool plain = run_task(self, task, fp_mode);
    if (worker->joins != joins) cutoff_after_forking_call(worker, task->run, began);
    return plain;
}

/* Returns false if a thief has it. */
static ALWAYS_INLINE bool take_back(struct fiber *self, struct task *task) {
    struct deque *deque = &task->owner->deque;
    bool is_newest = task->index + 1 == deque_next_index(deque);
    bool taken_back = deque_take_back(deque, task->index);
    if (unlikely(!is_newest) && deque_size(deque)) announce_forks(self);
    return taken_back;
}

static void do_nothing(void *unused) { (void)unused; }

/* Runs a call that looks tiny but has emptied the deque. In a job of a microsecond such calls make
 * most of the records, so if the last one like it was that brief, an empty fork serves as reserve.
 */
OUT_OF_LINE static bool run_without_reserve(struct fiber *self, struct task *task,
                                            uint32_t fp_mode) {
    struct worker *worker = task->owner;
    uint64_t began = worker->clock;
    struct task *decoy = worker->was_brief == task->run ? record_new(NULL, 0, 1) : NULL;
    if (decoy) publish(decoy, do_nothing, began);
    bool plain = run_lean(self, task, fp_mode);
    worker->clock = cpu_ticks();
    worker->was_brief = worker->clock - began < BRIEF ? task->run : NULL;
    if (decoy && !take_back(self, decoy)) tine__await(self, decoy);
    if (decoy) release(self, decoy);
    return plain;
}

/* Runs the task or waits for its thief. The caller is not lean. Returns when the task began. */
static ALWAYS_INLINE uint64_t complete(struct fiber *self, struct task *task,
                                       uint64_t sibling_began, uint32_t fp_mode) {
    struct worker *worker = task->owner;
    give_turn_if_asked(self, EXCLUSIVELY);
    if (unlikely(!take_back(self, task))) {
        tine__await(self, task);
        return 0;
    }
    bool tiny = cutoff_expects_tiny(worker, task->run, sibling_began);
    uint64_t began = worker->clock;
    bool plain = !tiny                        ? run_recorded(self, task, fp_mode)
                 : deque_size(&worker->deque) ? run_lean(self, task, fp_mode)
                                              : run_without_reserve(self, task, fp_mode);
    worker->just_ran = plain ? task->run : NULL;
    return began;
}

tine__record *tine__new_record(void *previous, size_t frame_size, size_t alignment) {
    return (tine__record *)record_new(previous, frame_size, alignment);
}

void tine__publish_record(tine__record *record, tine__run_fn *run) {
    struct task *task = (struct task *)record;
    publish(task, run, time_of_fork(task->owner));
}

void tine__await_record(tine__record *record) {
    struct task *task = (struct task *)record;
    struct fiber *self = joiner_of(task, "tine_join");
    tine__run_fn *was_lean = cutoff_stop_lean(task->owner);
    complete(self, task, load_relaxed(&task->forked_at), cpu_fp_mode());
    if (was_lean) cutoff_go_lean(self, was_lean);
}

void tine__release_record(tine__record *record) {
    struct task *task = (struct task *)record;
    struct fiber *self = task->joiner;
    release(self, task);
    leave_if_outermost(self);
}

void tine__await_group(void *latest) {
    struct task *task = latest;
    struct fiber *self = joiner_of(task, "tine_group_join");
    tine__run_fn *was_lean = cutoff_stop_lean(task->owner);
    uint64_t sibling_began = load_relaxed(&task->forked_at);
    uint32_t fp_mode = cpu_fp_mode();
    for (struct task *next; task; task = next) {
        sibling_began = complete(self, task, sibling_began, fp_mode);
        next = task->next;
        release(self, task);
    }
    if (was_lean) cutoff_go_lean(self, was_lean);
    leave_if_outermost(self);
}

/* Leaves the record looking like one that a thief has finished. */
static void finish_if_in_scope(struct task *task, void *outer_forks) {
    struct fiber *self = task->joiner;
    tine_scope *scope = self->context.enclosing;
    if (task->context.enclosing != scope) return;
    cutoff_stop_lean(task->owner);
    complete(self, task, 0, cpu_fp_mode());
    task->index = -1;
    store_relaxed(&task->state, TASK_DONE);
    task->context.enclosing = scope->parent;
    ++*(size_t *)outer_forks;
}

void tine__finish_forks_in_scope(struct fiber *self) {
    if (!self->forker.open_forks) return;
    tine__task_store_visit(&self->forker.worker->tasks, self, finish_if_in_scope,
                           &self->context.enclosing->outer_forks);
}

/* For the plain functions, the user's argument is the frame. */
static struct task *record_call(struct task *previous, void *arg) {
    struct task *task = record_new(previous, 0, 1);
    if (task) task->record.frame = arg;
    return task;
}

void tine__invite(tine_group *group, void (*fn)(void *), void *arg, bool urgent) {
    struct task *task = record_call(group->opaque, arg);
    if (!task) return;
    group->opaque = task;
    publish(task, fn, urgent ? 0 : cpu_ticks() + PATIENCE);
}

/* Records the call, or else makes it and returns NULL. */
OUT_OF_LINE static struct task *fork_call(struct task *previous, void (*fn)(void *), void *arg) {
    if (!fn) tine__die("tine_fork", "the function is NULL");
    struct task *task = record_call(previous, arg);
    if (task)
        tine__publish_record(&task->record, fn);
    else
        fn(arg);
    return task;
}

/* A tine_task holds its record, or this once the call is made, or NULL once it is joined. */
static const char called;

void tine_fork(tine_task *task, void (*fn)(void *), void *arg) {
    task->opaque = (void *)&called;
    if (likely(fn && tine__is_lean(fn))) {
        fn(arg);
        return;
    }
    struct task *recorded = fork_call(NULL, fn, arg);
    if (recorded) task->opaque = recorded;
}

OUT_OF_LINE static void join_recorded(tine__record *record) {
    if (!record) tine__die("tine_join", "this fork was joined already");
    tine__await_record(record);
    tine__release_record(record);
}

void tine_join(tine_task *task) {
    void *record = task->opaque;
    task->opaque = NULL;
    if (unlikely(record != &called)) join_recorded(record);
}

void tine_group_fork(tine_group *group, void (*fn)(void *), void *arg) {
    if (likely(fn && tine__is_lean(fn))) {
        fn(arg);
        return;
    }
    struct task *recorded = fork_call(group->opaque, fn, arg);
    if (recorded) group->opaque = recorded;
}

void tine_group_join(tine_group *group) { tine__join_all(group); }
