/* tine_for.
 *
 * The range is laid out as a few lanes, each with a cursor that any thread may advance. A thread
 * works through its own lane and then the others, so a slow thread only ever holds the chunk that
 * it is running, while threads that keep pace touch neither each other's cursors nor their data.
 *
 * Threads are numbered as a binary tree with the caller at the root, and each invites its two
 * children before it starts. So iterations need no records, and there are never more bodies in
 * flight than workers. */
#include <tine/loop.h>
#include <tine/pool.h>

#include "base/basics.h"
#include "os/cpu.h"
#include "task/fork.h"

#define MAX_LANES 16
#define CHUNK_TIME MICROSECONDS(20)
#define CHUNK_GROWTH 8
/* Cheap iterations say little about those that follow, so no chunk is much of a thread's share. */
#define MIN_CHUNKS_PER_THREAD 8

struct lane {
    alignas(CACHE_LINE) atomic_size_t next;
    size_t end;
};

/* Each thread gets its own copy, in the one cache line that it has to fetch anyway. */
struct part {
    alignas(CACHE_LINE) void (*body)(size_t, size_t, void *);
    void *ctx;
    struct lane *lanes;
    size_t largest_chunk;
    unsigned lane_count, threads, rank;
};

/* Sizes stay powers of two, which spares vectorised bodies their scalar tails. */
static size_t floor_power_of_two(size_t n) { return (size_t)1 << (63 - __builtin_clzl(n | 1)); }

static size_t next_chunk_size(const struct part *part, size_t size, uint64_t took) {
    if (took > 2 * CHUNK_TIME) return floor_power_of_two(size / (took / CHUNK_TIME));
    size_t growth = took < CHUNK_TIME / CHUNK_GROWTH ? CHUNK_GROWTH : took < CHUNK_TIME / 2 ? 2 : 1;
    return MIN(size * growth, part->largest_chunk);
}

static void drain(const struct part *part, struct lane *lane) {
    size_t lo = load_relaxed(&lane->next), size = 1;
    if (lo == lane->end) return;
    uint64_t began = cpu_ticks();
    do {
        size_t hi = lo + MIN(size, lane->end - lo);
        /* Relaxed: the fork and the join order what the bodies read and write. */
        if (!atomic_compare_exchange_weak_explicit(&lane->next, &lo, hi, memory_order_relaxed,
                                                   memory_order_relaxed))
            continue;
        part->body(lo, hi, part->ctx);
        uint64_t now = cpu_ticks();
        size = next_chunk_size(part, size, now - began);
        began = now;
        lo = hi;
    } while (lo != lane->end);
}

static bool has_work(const struct part *part) {
    for (unsigned i = 0; i < part->lane_count; i++) {
        struct lane *lane = &part->lanes[(part->rank + i) % part->lane_count];
        if (load_relaxed(&lane->next) != lane->end) return true;
    }
    return false;
}

static void take_part(void *raw) {
    const struct part *part = raw;
    struct part children[2];
    TINE_GROUP(invited);
    for (unsigned i = 0, rank = 2 * part->rank + 1; i < 2 && rank < part->threads; i++, rank++) {
        if (!has_work(part)) return;
        children[i] = *part;
        children[i].rank = rank;
        tine__invite(&invited, take_part, &children[i]);
    }
    for (unsigned i = 0; i < part->lane_count; i++)
        drain(part, &part->lanes[(part->rank + i) % part->lane_count]);
}

void tine_for(size_t begin, size_t end, void (*body)(size_t, size_t, void *), void *ctx) {
    if (!body) tine__die("tine_for", "the body is NULL");
    if (begin >= end) return;
    size_t count = end - begin, threads = tine_workers();
    threads = MIN(threads, count);
    if (threads == 1) {
        body(begin, end, ctx);
        return;
    }
    size_t lane_count = MIN(threads, MAX_LANES);
    struct lane lanes[lane_count];
    for (size_t i = 0; i < lane_count; i++) {
        atomic_init(&lanes[i].next, begin);
        lanes[i].end = begin += (end - begin) / (lane_count - i);
    }
    take_part(&(struct part){
        .body = body,
        .ctx = ctx,
        .lanes = lanes,
        .largest_chunk = floor_power_of_two(count / (threads * MIN_CHUNKS_PER_THREAD)),
        .lane_count = (unsigned)lane_count,
        .threads = (unsigned)threads,
    });
}
