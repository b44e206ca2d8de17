/* tine_reduce: a fork tree whose shape depends only on the range's length and the accumulator's
 * size. That is what gives the same bits whichever threads run it. */
#include <tine.h>

#include "parts/stack.h"
#include "sched/fiber.h"

/* Even a short range gets this many leaves, since its iterations may be heavy. */
#define MIN_LEAVES 64
#define MAX_LEAVES 16384
#define MIN_LEAF_LENGTH 256
/* Each leaf copies and combines an accumulator, so large ones get fewer leaves. */
#define ACCUMULATOR_BUDGET (4 * MIB)
#define MIN_LEAVES_OVER_BUDGET 8
#define LARGEST_ON_STACK 512

struct reduction {
    void (*fold)(void *, size_t, size_t, void *);
    void (*combine)(void *, const void *, void *);
    void *ctx;
    const void *identity;
    size_t size;
};

static size_t count_leaves(size_t length, size_t size) {
    size_t fewest = MIN(MIN_LEAVES, MAX(ACCUMULATOR_BUDGET / (size | 1), MIN_LEAVES_OVER_BUDGET));
    size_t by_length = MIN(length / MAX(MIN_LEAF_LENGTH, size), MAX_LEAVES);
    return MIN(length, MAX(fewest, by_length));
}

/* Returns NULL if the accumulator should go on the stack: it is small, or the heap is full. */
static void *accumulator_on_heap(size_t size) {
    if (likely(size <= LARGEST_ON_STACK)) return NULL;
    void *memory = allocate_aligned(CACHE_LINE, size);
    if (!memory && stack_room(fiber_stack(current_fiber())) / 2 < size)
        tine__die("tine_reduce", "no memory for a copy of the accumulator");
    return memory;
}

TINE_TASK(void, reduce_range, const struct reduction *, void *, size_t, size_t, size_t);

/* Initialises *acc and reduces the range into it. */
static void reduce_range(const struct reduction *job, void *acc, size_t lo, size_t hi,
                         size_t leaves) {
    if (leaves == 1) {
        copy_value(acc, job->identity, job->size);
        job->fold(acc, lo, hi, job->ctx);
        return;
    }
    size_t middle = lo + (hi - lo) / 2;
    void *on_heap = accumulator_on_heap(job->size);
    alignas(CACHE_LINE) char on_stack[on_heap ? 1 : round_up(job->size | 1, CACHE_LINE)];
    void *right = on_heap ? on_heap : on_stack;
    TINE_FORK(left, reduce_range, job, acc, lo, middle, leaves / 2);
    reduce_range(job, right, middle, hi, leaves - leaves / 2);
    TINE_JOIN(left);
    job->combine(acc, right, job->ctx);
    if (on_heap) free(on_heap);
}

void tine_reduce(size_t begin, size_t end, void *acc, size_t acc_size,
                 void (*fold)(void *, size_t, size_t, void *),
                 void (*combine)(void *, const void *, void *), void *ctx) {
    if (!acc || !fold || !combine) tine__die("tine_reduce", "acc, fold or combine is NULL");
    if (begin >= end) return;
    void *on_heap = accumulator_on_heap(acc_size);
    char on_stack[on_heap ? 1 : acc_size | 1];
    void *identity = memcpy(on_heap ? on_heap : on_stack, acc, acc_size);
    struct reduction job = {fold, combine, ctx, identity, acc_size};
    reduce_range(&job, acc, begin, end, count_leaves(end - begin, acc_size));
    free(on_heap);
}
