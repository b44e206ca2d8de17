/* A *carrier* is a coroutine that takes one item through stage after stage. If a serial stage is
 * not free for the item, the carrier parks it there and takes other work: an item whose turn has
 * come, or a new one. So no carrier waits for another, and one with no work ends.
 *
 * Before a carrier runs a stage, it sees to it that any other work has a *recruit*: a coroutine
 * that has yet to start. An idle worker steals that, or the carrier's own starts it if the stage
 * waits.
 *
 * If stages take less time than a cache line takes to change cores, a second carrier only slows the
 * first. Then carriers leave until one is left, and the recruit naps for as long as that one is
 * seen to make progress. */
#include "algorithm/pipeline.h"
#include "algorithm/task_scope.h"
#include "sched/placement.h"
#include "sched/wait.h"

#define TINY_STEP (MICROSECONDS(1) / 4)
#define STEPS_PER_SAMPLE 13 /* a prime, so that it meets every stage */
#define FIRST_STEPS 16      /* are all timed */
#define LINGER MICROSECONDS(3)
#define RECRUIT_NAP (100 * TINE_US)
#define TINY_STEPS_PER_NAP 200

static bool has_tiny_steps(struct pipeline *pipeline) { return pipeline->step_ticks < TINY_STEP; }

static int run_recruit(void *fallback);

static void lose_recruit(void *fallback) {
    struct pipeline *pipeline = fallback;
    spin_lock(&pipeline->lock);
    pipeline->recruits--;
    spin_unlock(&pipeline->lock);
}

/* It has been counted already. */
static void send_recruit(struct fiber *self, struct pipeline *pipeline) {
    if (submit_with_fallback(self, pipeline->scope, run_recruit, &pipeline->fallback) != 0)
        lose_recruit(pipeline);
}

static bool is_serial(const struct pipeline *pipeline, size_t stage) {
    return stage < pipeline->stage_count && pipeline->stages[stage].kind != TINE_PARALLEL;
}

/* A step is one serial stage, or a run of parallel ones. Returns an error that stops the pipeline,
 * TINE_DONE from the source, or 0. */
static int run_step(struct fiber *self, struct pipeline *pipeline, struct ticket *ticket) {
    bool is_source = ticket->stage == 0, is_alone = is_serial(pipeline, ticket->stage);
    if (is_source && pipeline->clears_items) memset(ticket->item, 0, pipeline->item_size);
    int outcome = 0;
    do {
        const tine_stage *stage = &pipeline->stages[ticket->stage++];
        ticket->is_dropped |= ticket->number >= load_relaxed(&pipeline->stop_at);
        if (unlikely(ticket->is_dropped)) continue;
        bool may_run = !is_cancelled(self);
        ticket->is_filled |= may_run;
        int result = may_run ? stage->run(ticket->item, stage->ctx) : -ECANCELED;
        if (unlikely(result > TINE_DONE)) result = -EINVAL; /* such as an errno without its minus */
        ticket->is_dropped = result != 0;
        if (unlikely(result < 0 || (result && is_source))) outcome = result;
    } while (!is_alone && ticket->stage < pipeline->stage_count &&
             !is_serial(pipeline, ticket->stage));
    return outcome;
}

static void release(struct pipeline *pipeline, struct ticket *ticket) {
    if (!pipeline->release || !ticket->is_filled) return;
    TINE_SHIELD; /* clean-up must be able to take a lock after a failure */
    pipeline->release(ticket->item, pipeline->stages[0].ctx);
}

/* The rest begin and end with the lock. */

/* The memory is long, so that one slow step among dozens counts. */
static void note_time(struct pipeline *pipeline, uint64_t took, uint64_t memory) {
    pipeline->step_ticks += MIN(took, 512 * TINY_STEP) / memory - pipeline->step_ticks / memory;
}

static void unlock_and_recruit(struct fiber *self, struct pipeline *pipeline) {
    /* On our worker, it could not wake during a long stage. */
    if (pipeline->napper && pipeline->naps_on == self->home) pipeline->napper = NULL;
    bool is_needed = !pipeline->recruits && !pipeline->napper && has_work(pipeline);
    pipeline->recruits += is_needed;
    spin_unlock(&pipeline->lock);
    if (unlikely(is_needed)) send_recruit(self, pipeline);
}

/* Returns the ticket if it can go on to its next stage. Sets *is_crowded if another carrier began a
 * step meanwhile. */
static struct ticket *advance(struct fiber *self, struct pipeline *pipeline, struct ticket *ticket,
                              bool *is_crowded) {
    size_t stage = ticket->stage;
    uint64_t step = load_relaxed(&pipeline->steps) + 1;
    store_relaxed(&pipeline->steps, step);
    unlock_and_recruit(self, pipeline);

    uint64_t began = step % STEPS_PER_SAMPLE && step > FIRST_STEPS ? 0 : cpu_ticks();
    int outcome = run_step(self, pipeline, ticket);
    bool is_through = ticket->stage == pipeline->stage_count;
    if (is_through) release(pipeline, ticket);
    uint64_t took = began ? cpu_ticks() - began : 0;

    spin_lock(&pipeline->lock);
    if (began) note_time(pipeline, took, step <= FIRST_STEPS ? 8 : 64);
    *is_crowded = load_relaxed(&pipeline->steps) != step;
    if (unlikely(outcome)) stop_at(pipeline, ticket->number, MIN(outcome, 0));
    if (is_serial(pipeline, stage)) leave_gate(pipeline, &pipeline->gates[stage]);
    if (is_through) retire(pipeline, ticket);
    return is_through || (is_serial(pipeline, ticket->stage) && !enter_gate(pipeline, ticket))
               ? NULL
               : ticket;
}

/* Work often comes sooner than a recruit could; so the carrier stands in for one. */
static struct ticket *linger(struct pipeline *pipeline) {
    struct ticket *ticket = NULL;
    pipeline->recruits++;
    for (uint64_t began = cpu_ticks();
         !ticket && pipeline->carriers > 1 && cpu_ticks() - began < LINGER;) {
        uint64_t steps = load_relaxed(&pipeline->steps);
        spin_unlock(&pipeline->lock);
        while (load_relaxed(&pipeline->steps) == steps && cpu_ticks() - began < LINGER) cpu_relax();
        spin_lock(&pipeline->lock);
        ticket = take_work(pipeline);
    }
    pipeline->recruits--;
    return ticket;
}

OUT_OF_LINE static void tell_all(struct fiber *self, struct pipeline *pipeline) {
    bool has_failed = pipeline->error != 0;
    pipeline->has_told_all = true;
    unlock_and_recruit(self, pipeline);
    tine_event_set(&pipeline->is_over);
    if (has_failed) tine__scope_cancel(self, pipeline->scope);
    spin_lock(&pipeline->lock);
}

/* Returns whether to go on. The recruit may well start in this turn, and then takes our place. */
OUT_OF_LINE static bool give_turn(struct fiber *self, struct pipeline *pipeline) {
    unsigned others = --pipeline->carriers;
    unlock_and_recruit(self, pipeline);
    tine__give_way(self, 0);
    spin_lock(&pipeline->lock);
    return pipeline->carriers++ <= others &&
           (!others || pipeline->carriers <= self->home->scheduler->info.workers);
}

static void carry(struct fiber *self, struct pipeline *pipeline) {
    pipeline->carriers++;
    for (struct ticket *ticket = NULL;
         ticket || (ticket = take_work(pipeline)) || (ticket = linger(pipeline));) {
        bool is_crowded;
        ticket = advance(self, pipeline, ticket, &is_crowded);
        bool is_surplus =
            unlikely(is_crowded) && has_tiny_steps(pipeline) && pipeline->carriers > 1;
        bool must_tell = unlikely(is_finished(pipeline)) && !pipeline->has_told_all;
        if (likely(!is_surplus && !must_tell && !load_relaxed(&self->home->agenda.turn))) continue;
        if (ticket) tickets_add(&pipeline->ready, ticket);
        ticket = NULL;
        if (must_tell)
            tell_all(self, pipeline);
        else if (is_surplus || !give_turn(self, pipeline))
            break;
    }
    pipeline->carriers--;
}

/* Returns false if another has taken its place. */
static bool nap_while_unneeded(struct fiber *self, struct pipeline *pipeline) {
    for (int woken = -ETIMEDOUT;
         woken == -ETIMEDOUT && pipeline->carriers && has_tiny_steps(pipeline);) {
        uint64_t steps = load_relaxed(&pipeline->steps);
        pipeline->napper = self;
        pipeline->naps_on = self->home;
        spin_unlock(&pipeline->lock);
        woken = tine_event_wait(&pipeline->is_over, tine_in(RECRUIT_NAP));
        spin_lock(&pipeline->lock);
        if (pipeline->napper != self) return false;
        pipeline->napper = NULL;
        if (load_relaxed(&pipeline->steps) - steps < TINY_STEPS_PER_NAP)
            pipeline->step_ticks = 2 * TINY_STEP;
    }
    return true;
}

static int run_recruit(void *fallback) {
    struct pipeline *pipeline = fallback;
    struct fiber *self = current_fiber();
    spin_lock(&pipeline->lock);
    pipeline->recruits--;
    if (nap_while_unneeded(self, pipeline)) carry(self, pipeline);
    unlock_and_recruit(self, pipeline);
    return 0;
}

int tine__carry_all(struct pipeline *pipeline, tine_time deadline) {
    pipeline->fallback = lose_recruit;
    pipeline->step_ticks = 2 * TINY_STEP;
    tine_scope_storage storage;
    tine_scope_options options = task_scope_options("pipeline", deadline);
    pipeline->scope = tine_scope_open(&storage, &options);
    spin_lock(&pipeline->lock);
    unlock_and_recruit(current_fiber(), pipeline);
    int failure = tine_scope_wait(pipeline->scope, TINE_FOREVER);
    tine_scope_close(pipeline->scope);
    /* Only if the last carrier left its work to a recruit that got no stack. */
    for (size_t i = 0; i < pipeline->in_flight; i++)
        if (pipeline->all[i].is_in_flight) release(pipeline, &pipeline->all[i]);
    return is_finished(pipeline) ? error_or_reason(pipeline->error, failure) : -ENOMEM;
}
