/* The parallel loop.
 *
 * The range is laid out as a few lanes, each with a cursor that any thread may advance. A thread
 * works through its own lane and then the others, so a slow thread only ever holds the chunk that
 * it is running, while threads that keep pace touch neither each other's cursors nor their data.
 *
 * Threads are numbered as a binary tree with the caller at the root, and each invites its two
 * children before it starts. So iterations need no records, and there are never more bodies in
 * flight than workers.
 *
 * Bringing in a second thread costs from half a microsecond to several, depending on how far away
 * its core is. So each thread keeps score of whether help has been paying for a body, and when it
 * has not, helpers come only if the loop is still running a few microseconds later. */
#include "task/for.h"

#include <tine/pool.h>

#include "sched/wait.h"
#include "task/fork.h"

#define MAX_LANES 16
#define STRIDE_TIME MICROSECONDS(20)
#define MAX_GROWTH 8
/* Cheap iterations say little about those that follow, so no chunk is much of a thread's share. */
#define MIN_CHUNKS_PER_THREAD 8
/* A loop that was brief the last time starts with large chunks, since each costs about 10 ns. */
#define BRIEF_CHUNKS_PER_THREAD 2

#define TRIAL_LOOPS 128    /* enough for a napping thief to come back and warm its cache */
#define PATIENT_LOOPS 8192 /* until the next trial */
#define SCORES 8

struct score {
    uintptr_t body;
    size_t brief_count; /* of the last loop, if that was over within a stride; else 0 */
    int gain;           /* ticks that help saved, as a moving sum */
    int loops_to_trial; /* negative during one */
};

/* What one thread did in its own lane. */
struct effort {
    size_t iterations;
    uint64_t ticks;
};

struct lane {
    alignas(CACHE_LINE) atomic_size_t next;
    size_t end;
    atomic_bool was_cut; /* short, by an early exit */
};

/* Each thread gets its own copy, in the one cache line that it has to fetch anyway. */
struct part {
    alignas(CACHE_LINE) struct loop_body body;
    struct lane *lanes;
    size_t largest_chunk, first_stride;
    unsigned lane_count, threads, rank;
    bool urgent;
};

/* Sizes stay powers of two, which spares vectorised bodies their scalar tails. */
static size_t floor_power_of_two(size_t n) { return (size_t)1 << (63 - __builtin_clzl(n | 1)); }

static size_t next_stride(size_t stride, uint64_t took) {
    if (took > 2 * STRIDE_TIME) return floor_power_of_two(stride / (took / STRIDE_TIME));
    size_t growth = took < STRIDE_TIME / MAX_GROWTH ? MAX_GROWTH : took < STRIDE_TIME / 2 ? 2 : 1;
    return MIN(stride, SIZE_MAX / 2 / MAX_GROWTH + 1) * growth;
}

static bool call_body(const struct loop_body *body, size_t lo, size_t hi, unsigned slot) {
    if (body->general) return body->general(lo, hi, slot, body->ctx);
    return body->plain(lo, hi, body->ctx), true;
}

/* Runs `stride` iterations, or as many as the lane has left, and returns that number. */
static size_t run_stride(const struct part *part, struct lane *lane, size_t stride) {
    struct fiber *self = current_fiber();
    size_t done = 0, chunk = MIN(stride, part->largest_chunk);
    for (size_t lo = load_relaxed(&lane->next); lo != lane->end && done < stride;) {
        size_t hi = lo + MIN(chunk, lane->end - lo);
        give_turn_if_asked(self, EXCLUSIVELY);
        /* Relaxed: the fork and the join order what the bodies read and write. */
        if (!atomic_compare_exchange_weak_explicit(&lane->next, &lo, hi, memory_order_relaxed,
                                                   memory_order_relaxed))
            continue;
        done += hi - lo;
        if (!call_body(&part->body, lo, hi, part->rank)) {
            store_relaxed(&lane->next, hi = lane->end);
            store_relaxed(&lane->was_cut, true);
        }
        lo = hi;
    }
    return done;
}

static bool is_drained(struct lane *lane) { return load_relaxed(&lane->next) == lane->end; }

/* A stride is the iterations between two looks at the clock. Each lane starts again. */
static struct effort drain(const struct part *part, struct lane *lane) {
    struct effort effort = {0};
    if (is_drained(lane)) return effort;
    uint64_t began = cpu_ticks();
    for (size_t stride = part->first_stride; !is_drained(lane);) {
        effort.iterations += run_stride(part, lane, stride);
        uint64_t took = cpu_ticks() - began - effort.ticks;
        effort.ticks += took;
        stride = next_stride(stride, took);
    }
    return effort;
}

/* The thread's own lane is number 0. */
static struct lane *nth_lane(const struct part *part, unsigned n) {
    return &part->lanes[(part->rank + n) % part->lane_count];
}

static bool has_work(const struct part *part) {
    for (unsigned i = 0; i < part->lane_count; i++)
        if (!is_drained(nth_lane(part, i))) return true;
    return false;
}

static void help(void *part);

static struct effort take_part(const struct part *part) {
    struct part children[2];
    TINE_GROUP(invited);
    for (unsigned i = 0, rank = 2 * part->rank + 1; i < 2 && rank < part->threads; i++, rank++) {
        if (!has_work(part)) break;
        children[i] = *part;
        children[i].rank = rank;
        tine__invite(&invited, help, &children[i], part->urgent);
    }
    struct effort effort = drain(part, nth_lane(part, 0));
    for (unsigned i = 1; i < part->lane_count; i++) drain(part, nth_lane(part, i));
    return effort;
}

static void help(void *part) { take_part(part); }

/* Out of line, since a coroutine may have changed threads since its last loop. */
OUT_OF_LINE static struct score *score_of(uintptr_t body) {
    static THREAD_LOCAL struct score scores[SCORES];
    struct score *score = &scores[slot_for(body, SCORES)];
    if (score->body != body) *score = (struct score){.body = body};
    return score;
}

static void update_score(struct score *score, size_t count, struct effort own, uint64_t took) {
    score->brief_count = took > STRIDE_TIME ? 0 : count;
    if (took > STRIDE_TIME || !own.iterations) {
        score->loops_to_trial = 0;
    } else if (score->loops_to_trial > 0) {
        score->loops_to_trial--;
    } else {
        uint64_t alone = MIN(own.ticks * count / own.iterations, 2 * STRIDE_TIME);
        /* Sharing slows our own lane too, which flatters the help. */
        score->gain += (int)(alone - alone / 8) - (int)took - score->gain / 16;
        if (--score->loops_to_trial == -TRIAL_LOOPS)
            score->loops_to_trial = score->gain < 0 ? PATIENT_LOOPS : 0;
    }
}

static ALWAYS_INLINE void run_loop(size_t begin, size_t end, struct loop_body body, uintptr_t name,
                                   unsigned slots, bool is_in_order) {
    size_t count = end - begin, threads = MIN(slots, count);
    struct fiber *self = current_fiber();
    /* A worker that is alone still needs pieces, to give turns between them. */
    if (threads == 1 && (!self->home || count == 1)) {
        call_body(&body, begin, end, 0);
        return;
    }
    size_t lane_count = is_in_order ? 1 : MIN(threads, MAX_LANES);
    struct lane lanes[lane_count];
    for (size_t i = 0; i < lane_count; i++) {
        atomic_init(&lanes[i].next, begin);
        atomic_init(&lanes[i].was_cut, false);
        lanes[i].end = begin += (end - begin) / (lane_count - i);
    }
    struct score *score = score_of(name);
    bool looks_brief = count / 2 < score->brief_count;
    size_t chunks = threads * (looks_brief ? BRIEF_CHUNKS_PER_THREAD : MIN_CHUNKS_PER_THREAD);
    self->pins++;
    uint64_t began = cpu_ticks();
    struct effort own = take_part(&(struct part){
        .body = body,
        .lanes = lanes,
        .largest_chunk = floor_power_of_two(count / chunks),
        .first_stride = looks_brief ? count : 1,
        .lane_count = (unsigned)lane_count,
        .threads = (unsigned)threads,
        .urgent = score->loops_to_trial <= 0,
    });
    if (score->body == name) update_score(score, count, own, cpu_ticks() - began);
    /* Its time then says nothing of its length. */
    for (size_t i = 0; body.general && i < lane_count; i++)
        if (load_relaxed(&lanes[i].was_cut)) score->brief_count = 0;
    self->pins--;
}

void tine__run_loop(size_t count, struct loop_body body, uintptr_t name, unsigned slots,
                    bool is_in_order) {
    if (count) run_loop(0, count, body, name, slots, is_in_order);
}

void tine_for(size_t begin, size_t end, void (*body)(size_t, size_t, void *), void *ctx) {
    if (!body) tine__die("tine_for", "the body is NULL");
    if (begin >= end) return;
    run_loop(begin, end, (struct loop_body){.plain = body, .ctx = ctx}, (uintptr_t)body,
             tine_workers(), false);
}
