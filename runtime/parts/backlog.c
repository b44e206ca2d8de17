#include "parts/backlog.h"

#define FIRST_CAPACITY 64
#define KEPT_CAPACITY 4096
#define LARGEST_MOVE ((size_t)1024) /* bounds the time for which both locks are held */

bool tine__backlog_grow(struct backlog *backlog, size_t wanted) {
    size_t capacity = MAX(backlog->capacity, FIRST_CAPACITY), count = backlog_count(backlog);
    while (capacity < wanted) capacity *= 2;
    struct job *jobs = allocate(capacity * sizeof *jobs);
    if (!jobs) return false;
    for (size_t i = 0; i < count; i++) jobs[i] = *backlog_at(backlog, i);
    free(backlog->jobs);
    backlog->jobs = jobs;
    backlog->capacity = capacity;
    store_relaxed(&backlog->is_large, capacity > KEPT_CAPACITY);
    backlog->oldest = 0;
    return true;
}

void tine__backlog_shrink(struct backlog *backlog) {
    if (!load_relaxed(&backlog->is_large)) return;
    struct job *unused = NULL;
    spin_lock(&backlog->lock);
    if (backlog_count(backlog) == 0) {
        store_relaxed(&backlog->is_large, false);
        unused = backlog->jobs;
        backlog->jobs = NULL;
        backlog->capacity = 0;
    }
    spin_unlock(&backlog->lock);
    free(unused);
}

void tine__backlog_turn_batch(struct backlog *backlog) {
    size_t high = backlog_count(backlog), low = high - MIN(backlog->batch, high);
    for (; low + 1 < high; low++) {
        struct job job = *backlog_at(backlog, low);
        *backlog_at(backlog, low) = *backlog_at(backlog, --high);
        *backlog_at(backlog, high) = job;
    }
}

static size_t half_of_oldest_run(struct backlog *backlog) {
    size_t run = 0, limit = MIN(backlog_count(backlog), 2 * LARGEST_MOVE);
    while (run < limit && backlog_at(backlog, run)->scope == backlog_at(backlog, 0)->scope) run++;
    return (run + 1) / 2;
}

static size_t move_locked(struct backlog *from, struct backlog *to, bool is_forwarding) {
    size_t moving = half_of_oldest_run(from), present = backlog_count(to);
    if (present + moving > to->capacity && !tine__backlog_grow(to, present + moving)) return 0;
    for (size_t i = 0; i < moving; i++) *backlog_at(to, present + i) = *backlog_at(from, i);
    from->oldest += moving;
    store_relaxed(&from->count, backlog_count(from) - moving);
    to->batch += moving;
    store_relaxed(&to->seen_at, 0);
    store_relaxed(&to->is_on_purpose, is_forwarding);
    store_relaxed(&to->count, present + moving);
    return moving;
}

bool tine__backlog_move(struct backlog *from, struct backlog *to, bool is_forwarding) {
    spin_lock(&MIN(from, to)->lock);
    spin_lock(&MAX(from, to)->lock);
    size_t moved = move_locked(from, to, is_forwarding);
    spin_unlock(&from->lock);
    spin_unlock(&to->lock);
    return moved > 0;
}
