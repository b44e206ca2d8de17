/* A merge sort whose merges are parallel too. Items pass back and forth between the array and the
 * scratch memory. A comparison decides no branch, only which item is copied, and a merge works from
 * both ends so that two comparisons are in flight.
 *
 * No bound rests on the comparator, so an inconsistent one loses no item. */
#include <tine/fork.h>

#include "algorithm/sorting.h"

/* A merge is split while it is this many times as long as a serial sort, which costs the same. */
#define MERGE_FACTOR 12
/* Longer merges first look whether their runs overlap at all. */
#define WORTH_A_LOOK 32

/* Two sorted runs, and where their items go. */
struct merge {
    const char *left, *left_end, *right, *right_end;
    char *to, *to_end;
};

struct sort {
    struct order order;
    size_t size, serial_count;
    const struct kernels *kernels;
};

struct kernels {
    /* Leaves the sorted items in `other` if `moves`, else where they are. */
    void (*sort)(const struct sort *sort, char *items, char *other, size_t count, bool moves);
    void (*merge)(const struct sort *sort, struct merge merge);
};

/* The compilers would make branches of a plain choice. */
static ALWAYS_INLINE const char *choose(bool condition, const char *yes, const char *no) {
    uintptr_t mask = -(uintptr_t)condition;
    __asm__("" : "+r"(mask));
    return no + ((yes - no) & (ptrdiff_t)mask);
}

static ALWAYS_INLINE void take_least(struct merge *merge, struct order order, size_t size) {
    bool is_right = is_after(order, merge->left, merge->right);
    copy_item(merge->to, choose(is_right, merge->right, merge->left), size);
    merge->to += size;
    merge->right += is_right * size;
    merge->left += size - is_right * size;
}

static ALWAYS_INLINE void take_greatest(struct merge *merge, struct order order, size_t size) {
    bool is_left = is_after(order, merge->left_end - size, merge->right_end - size);
    merge->to_end -= size;
    copy_item(merge->to_end, choose(is_left, merge->left_end, merge->right_end) - size, size);
    merge->left_end -= is_left * size;
    merge->right_end -= size - is_left * size;
}

static void copy_runs(char *to, const char *first, const char *first_end, const char *second,
                      const char *second_end) {
    memcpy(mempcpy(to, first, (size_t)(first_end - first)), second, (size_t)(second_end - second));
}

static ALWAYS_INLINE void merge_any(struct merge merge, struct order order, size_t size) {
    /* The ends cannot cross while each takes no more than half of the shorter run. */
    for (size_t steps;
         (steps =
              (size_t)MIN(merge.left_end - merge.left, merge.right_end - merge.right) / size / 2);)
        while (steps--) {
            take_least(&merge, order, size);
            take_greatest(&merge, order, size);
        }
    while (merge.left < merge.left_end && merge.right < merge.right_end)
        take_least(&merge, order, size);
    copy_runs(merge.to, merge.left, merge.left_end, merge.right, merge.right_end);
}

/* Returns whether one run lay wholly before the other, and they have been copied. */
static ALWAYS_INLINE bool join_if_apart(struct merge merge, struct order order, size_t size) {
    if (!is_after(order, merge.left_end - size, merge.right))
        return copy_runs(merge.to, merge.left, merge.left_end, merge.right, merge.right_end), true;
    if (is_after(order, merge.left, merge.right_end - size))
        return copy_runs(merge.to, merge.right, merge.right_end, merge.left, merge.left_end), true;
    return false;
}

/* The left run has count / 2 items. Each end takes that many with no test, which stays inside the
 * two runs; if the ends then fail to meet, the comparator lied, and it is done again with care. */
static ALWAYS_INLINE bool merge_halves(struct merge merge, size_t count, struct order order,
                                       size_t size) {
    for (char *middle = merge.to + count / 2 * size; merge.to < middle;) {
        take_least(&merge, order, size);
        take_greatest(&merge, order, size);
    }
    if (count % 2) {
        bool is_left = merge.left < merge.left_end;
        copy_item(merge.to, choose(is_left, merge.left, merge.right), size);
        merge.left += is_left * size;
        merge.right += !is_left * size;
    }
    return merge.left == merge.left_end && merge.right == merge.right_end;
}

static struct merge merge_of(const char *from, char *to, size_t count, size_t size) {
    const char *middle = from + count / 2 * size;
    return (struct merge){from, middle, middle, from + count * size, to, to + count * size};
}

/* Two to four items, through `other` if they are to stay. */
static ALWAYS_INLINE void sort_few(char *items, char *other, size_t count, bool moves,
                                   struct order order, size_t size) {
    const char *at[4] = {items, items + size, items + 2 * size, items + 3 * size};
#define ORDER(i, j)                                         \
    do {                                                    \
        bool swaps = is_after(order, at[i], at[j]);         \
        const char *least = choose(swaps, at[j], at[i]);    \
        at[j] = choose(swaps, at[i], at[j]), at[i] = least; \
    } while (0)
    /* Only neighbours are swapped, which keeps it stable. */
    ORDER(0, 1);
    if (count == 4) ORDER(2, 3);
    if (count >= 3) ORDER(1, 2);
    if (count >= 3) ORDER(0, 1);
    if (count == 4) ORDER(2, 3);
    if (count == 4) ORDER(1, 2);
#undef ORDER
    for (size_t i = 0; i < count; i++) copy_item(other + i * size, at[i], size);
    for (size_t i = 0; !moves && i < count; i++)
        copy_item(items + i * size, other + i * size, size);
}

#define KERNELS(name, SIZE, ORDER)                                                                \
    static void merge_##name(const struct sort *sort, struct merge merge) {                       \
        merge_any(merge, ORDER, SIZE);                                                            \
    }                                                                                             \
    static void sort_##name(const struct sort *sort, char *items, char *other, size_t count,      \
                            bool moves) {                                                         \
        if (count <= 4) {                                                                         \
            sort_few(items, other, count, moves, ORDER, SIZE);                                    \
            return;                                                                               \
        }                                                                                         \
        size_t half = count / 2;                                                                  \
        sort_##name(sort, items, other, half, !moves);                                            \
        sort_##name(sort, items + half * (SIZE), other + half * (SIZE), count - half, !moves);    \
        struct merge merge = merge_of(moves ? items : other, moves ? other : items, count, SIZE); \
        if (count >= WORTH_A_LOOK && join_if_apart(merge, ORDER, SIZE)) return;                   \
        if (unlikely(!merge_halves(merge, count, ORDER, SIZE))) merge_##name(sort, merge);        \
    }                                                                                             \
    static const struct kernels name = {sort_##name, merge_##name}

static ALWAYS_INLINE struct order plain_order(const struct sort *sort) {
    if (!sort->order.plain) __builtin_unreachable();
    return (struct order){.plain = sort->order.plain};
}

static ALWAYS_INLINE struct order order_with_ctx(const struct sort *sort) {
    return (struct order){.with_ctx = sort->order.with_ctx, .ctx = sort->order.ctx};
}

KERNELS(plain_4, 4, plain_order(sort));
KERNELS(plain_8, 8, plain_order(sort));
KERNELS(plain_16, 16, plain_order(sort));
KERNELS(with_ctx_4, 4, order_with_ctx(sort));
KERNELS(with_ctx_8, 8, order_with_ctx(sort));
KERNELS(with_ctx_16, 16, order_with_ctx(sort));
KERNELS(general, sort->size, sort->order);

/* Returns how many of the first `wanted` items of the output come from the left run. */
static size_t share_of_left(const struct sort *sort, struct merge merge, size_t wanted) {
    size_t size = sort->size, rights = (size_t)(merge.right_end - merge.right) / size;
    size_t low = wanted - MIN(wanted, rights),
           high = MIN(wanted, (size_t)(merge.left_end - merge.left) / size);
    while (low < high) {
        size_t lefts = low + (high - low) / 2;
        if (is_after(sort->order, merge.left + lefts * size,
                     merge.right + (wanted - lefts - 1) * size))
            high = lefts;
        else
            low = lefts + 1;
    }
    return low;
}

TINE_TASK(void, merge_in_parallel, const struct sort *, struct merge);

static void merge_in_parallel(const struct sort *sort, struct merge merge) {
    size_t size = sort->size, count = (size_t)(merge.to_end - merge.to) / size;
    if (count / MERGE_FACTOR <= sort->serial_count) {
        sort->kernels->merge(sort, merge);
        return;
    }
    size_t half = count / 2, lefts = share_of_left(sort, merge, half);
    struct merge rest = merge;
    rest.left = merge.left_end = merge.left + lefts * size;
    rest.right = merge.right_end = merge.right + (half - lefts) * size;
    rest.to = merge.to_end = merge.to + half * size;
    TINE_FORK(first, merge_in_parallel, sort, merge);
    merge_in_parallel(sort, rest);
}

TINE_TASK(void, sort_in_parallel, const struct sort *, char *, char *, size_t, bool);

static void sort_in_parallel(const struct sort *sort, char *items, char *other, size_t count,
                             bool moves) {
    if (count <= sort->serial_count) {
        sort->kernels->sort(sort, items, other, count, moves);
        return;
    }
    size_t half = count / 2, offset = half * sort->size;
    TINE_FORK(left, sort_in_parallel, sort, items, other, half, !moves);
    sort_in_parallel(sort, items + offset, other + offset, count - half, !moves);
    TINE_JOIN(left);
    merge_in_parallel(sort,
                      merge_of(moves ? items : other, moves ? other : items, count, sort->size));
}

void tine__merge_sort(char *base, char *scratch, size_t count, size_t size, struct order order,
                      size_t serial_count) {
    const struct kernels *kernels = size == 4    ? order.plain ? &plain_4 : &with_ctx_4
                                    : size == 8  ? order.plain ? &plain_8 : &with_ctx_8
                                    : size == 16 ? order.plain ? &plain_16 : &with_ctx_16
                                                 : &general;
    struct sort sort = {order, size, MAX(serial_count, 4), kernels};
    if (count > 1) sort_in_parallel(&sort, base, scratch, count, false);
}
