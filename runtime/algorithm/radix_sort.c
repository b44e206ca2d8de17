/* Sorting by key. Digits are cut from a key's distance above the least key of its range, so that no
 * pass is spent on bits that all share.
 *
 * A large range is dealt in parallel into buckets that fit a core's cache. There, one or two passes
 * order it by enough leading bits to leave few ties, and those are then sorted in the same way. */
#include <tine/loop.h>

#include "algorithm/keys.h"
#include "algorithm/sorting.h"
#include "os/cpu.h"
#include "os/scratch.h"
#include "sched/wait.h"

#define FEW 16 /* sorted by insertion */
#define MAX_DIGIT_BITS 10
#define DIGITS (1 << MAX_DIGIT_BITS)
#define SPARE_BITS 3 /* beyond those that could tell the items apart */
#define ONE_PASS_COUNT 256
#define SERIAL_COUNT 16384
#define BUCKET_COUNT 4096
#define MIN_BLOCK_COUNT 4096
#define MAX_BLOCKS 256
#define BLOCKS_PER_WORKER 4

/* The items belong in `items` at the end, or in `other` if `moves`. */
struct range {
    const struct layout *layout;
    char *items, *other;
    size_t count;
    bool moves;
};

struct bounds {
    uint64_t least, greatest;
};

static void sort_range(struct range range);

static unsigned bits_in(uint64_t number) { return 64 - (unsigned)__builtin_clzl(number | 1); }

static struct range part_of(struct range range, size_t first, size_t count) {
    range.items += first * range.layout->size;
    range.other += first * range.layout->size;
    range.count = count;
    return range;
}

static struct range after_moving(struct range range) {
    return (struct range){range.layout, range.other, range.items, range.count, !range.moves};
}

static void settle(struct range range) {
    if (range.moves) memcpy(range.other, range.items, range.count * range.layout->size);
}

static ALWAYS_INLINE struct bounds measure(const char *item, size_t count, struct layout layout) {
    struct bounds bounds = {UINT64_MAX, 0};
#pragma GCC unroll 4
    for (const char *end = item + count * layout.size; item < end; item += layout.size) {
        uint64_t key = key_of(item, layout);
        bounds = (struct bounds){MIN(bounds.least, key), MAX(bounds.greatest, key)};
    }
    return bounds;
}

static ALWAYS_INLINE void insert_each(struct range range, struct layout layout) {
    size_t size = layout.size;
    for (size_t i = 0; i < range.count; i++) {
        const char *item = range.items + i * size;
        uint64_t key = key_of(item, layout);
        char *place = range.other + i * size;
        for (; place > range.other && key_of(place - size, layout) > key; place -= size)
            copy_item(place, place - size, size);
        copy_item(place, item, size);
    }
    for (size_t i = 0; !range.moves && i < range.count; i++)
        copy_item(range.items + i * size, range.other + i * size, size);
}

/* The bits of a key from `shift` up, after `least` is taken off. */
struct digit {
    uint64_t least;
    unsigned shift, mask;
};

static ALWAYS_INLINE size_t digit_of(const char *item, struct digit digit, struct layout layout) {
    return (key_of(item, layout) - digit.least) >> digit.shift & digit.mask;
}

static void count_to_places(uint16_t *counts, size_t digits) {
    for (size_t digit = 0, place = 0; digit < digits; digit++) {
        size_t count = counts[digit];
        counts[digit] = (uint16_t)place;
        place += count;
    }
}

/* Orders the range by `passes` digits, the lowest of which is given, and says where it now is. */
static ALWAYS_INLINE struct range deal_serially(struct range range, struct digit low,
                                                unsigned passes, struct layout layout) {
    uint16_t places[2][DIGITS];
    struct digit high = {low.least, low.shift + bits_in(low.mask), low.mask};
    for (unsigned pass = 0; pass < passes; pass++)
        memset(places[pass], 0, (low.mask + 1) * sizeof **places);
    const char *last = range.items + range.count * layout.size;
    if (passes == 1)
        for (const char *item = range.items; item < last; item += layout.size)
            places[0][digit_of(item, low, layout)]++;
    else
        for (const char *item = range.items; item < last; item += layout.size) {
            size_t first = digit_of(item, low, layout), second = digit_of(item, high, layout);
            places[0][first]++, places[1][second]++;
            cpu_prefetch_to_write(range.other + (item - range.items));
        }
    for (unsigned pass = 0; pass < passes; pass++, low = high, range = after_moving(range)) {
        count_to_places(places[pass], low.mask + 1);
#pragma GCC unroll 4
        for (const char *item = range.items, *end = item + range.count * layout.size; item < end;
             item += layout.size)
            copy_item(range.other + places[pass][digit_of(item, low, layout)]++ * layout.size, item,
                      layout.size);
    }
    return range;
}

/* Out of line, so that its counts are off the stack before any recursion. */
OUT_OF_LINE static struct range order_by_digits(struct range range, struct digit low,
                                                unsigned passes) {
    return BY_LAYOUT(range.layout, deal_serially, range, low, passes);
}

/* The range is in order but for the bits below the digit. */
static ALWAYS_INLINE void sort_ties(struct range range, struct digit digit, struct layout layout) {
    size_t size = layout.size;
    for (size_t i = 1; i < range.count; i++) {
        char *item = range.items + i * size;
        uint64_t key = key_of(item, layout);
        if (likely(key_of(item - size, layout) <= key)) continue;
        uint64_t leading = (key - digit.least) >> digit.shift;
#define TIES(index) \
    ((key_of(range.items + (index)*size, layout) - digit.least) >> digit.shift == leading)
        if (i < FEW || !TIES(i - FEW)) {
            char *spare = range.other + i * size;
            copy_item(spare, item, size);
            do copy_item(item, item - size, size);
            while ((item -= size) > range.items && key_of(item - size, layout) > key);
            copy_item(item, spare, size);
            continue;
        }
        size_t first = i - FEW;
        while (first > 0 && TIES(first - 1)) first--;
        while (i + 1 < range.count && TIES(i + 1)) i++;
#undef TIES
        struct range ties = part_of(range, first, i + 1 - first);
        ties.moves = false;
        sort_range(ties);
    }
}

static void sort_serially(struct range range) {
    struct bounds bounds = BY_LAYOUT(range.layout, measure, range.items, range.count);
    if (bounds.least < bounds.greatest) {
        unsigned span = bits_in(bounds.greatest - bounds.least), count_bits = bits_in(range.count);
        bool is_short = range.count <= ONE_PASS_COUNT;
        unsigned wanted = MIN(span, count_bits + (is_short ? 1 : SPARE_BITS));
        unsigned passes = wanted <= MAX_DIGIT_BITS ? 1 : 2, bits = (wanted + passes - 1) / passes;
        struct digit low = {bounds.least, span - MIN(span, bits * passes), (1U << bits) - 1};
        range = order_by_digits(range, low, passes);
        if (low.shift) BY_LAYOUT(range.layout, sort_ties, range, low);
    }
    settle(range);
}

/* One parallel pass. Each block has a row of counts, which become the places of its items. */
struct deal {
    struct range range;
    struct digit digit;
    size_t blocks, digits;
    size_t *rows;
    struct bounds bounds[];
};

static struct range block_of(const struct deal *deal, size_t block) {
    size_t length = deal->range.count / deal->blocks, first = block * length;
    return part_of(deal->range, first,
                   block + 1 < deal->blocks ? length : deal->range.count - first);
}

/* A block is long, so it goes in slices with turns between them. */
#define FOR_EACH_SLICE(slice, block) \
    for (struct range slice, rest = (block); rest.count && ((slice) = take_slice(&rest)).count;)

static struct range take_slice(struct range *rest) {
    give_turn_if_asked(current_fiber(), EXCLUSIVELY);
    struct range slice = part_of(*rest, 0, MIN(rest->count, SERIAL_COUNT));
    *rest = part_of(*rest, slice.count, rest->count - slice.count);
    return slice;
}

static void widen(struct bounds *bounds, struct bounds more) {
    *bounds = (struct bounds){MIN(bounds->least, more.least), MAX(bounds->greatest, more.greatest)};
}

static void measure_blocks(size_t lo, size_t hi, void *raw) {
    struct deal *deal = raw;
    for (; lo < hi; lo++) {
        struct bounds bounds = {UINT64_MAX, 0};
        FOR_EACH_SLICE(slice, block_of(deal, lo))
        widen(&bounds, BY_LAYOUT(slice.layout, measure, slice.items, slice.count));
        deal->bounds[lo] = bounds;
    }
}

static ALWAYS_INLINE void count_digits(struct range range, struct digit digit, size_t *counts,
                                       struct layout layout) {
#pragma GCC unroll 4
    for (const char *item = range.items, *end = item + range.count * layout.size; item < end;
         item += layout.size)
        counts[digit_of(item, digit, layout)]++;
}

static void count_blocks(size_t lo, size_t hi, void *raw) {
    struct deal *deal = raw;
    for (; lo < hi; lo++) {
        size_t *row = memset(deal->rows + lo * deal->digits, 0, deal->digits * sizeof *row);
        FOR_EACH_SLICE(slice, block_of(deal, lo))
        BY_LAYOUT(slice.layout, count_digits, slice, deal->digit, row);
    }
}

static ALWAYS_INLINE void deal_slice(struct range range, struct digit digit, size_t *places,
                                     char *to, struct layout layout) {
    for (const char *item = range.items, *end = item + range.count * layout.size; item < end;
         item += layout.size) {
        char *place = to + places[digit_of(item, digit, layout)]++ * layout.size;
        cpu_prefetch_to_write(place + CACHE_LINE); /* the hardware cannot follow so many streams */
        copy_item(place, item, layout.size);
    }
}

static void deal_blocks(size_t lo, size_t hi, void *raw) {
    struct deal *deal = raw;
    for (; lo < hi; lo++) FOR_EACH_SLICE(slice, block_of(deal, lo))
    BY_LAYOUT(slice.layout, deal_slice, slice, deal->digit, deal->rows + lo * deal->digits,
              deal->range.other);
}

static void settle_blocks(size_t lo, size_t hi, void *deal) {
    for (; lo < hi; lo++) FOR_EACH_SLICE(slice, block_of(deal, lo)) settle(slice);
}

/* The last row has come to hold where each bucket ends. */
static void sort_buckets(size_t lo, size_t hi, void *raw) {
    struct deal *deal = raw;
    const size_t *ends = deal->rows + (deal->blocks - 1) * deal->digits;
    for (; lo < hi; lo++) {
        size_t first = lo ? ends[lo - 1] : 0;
        give_turn_if_asked(current_fiber(), EXCLUSIVELY);
        sort_range(part_of(deal->range, first, ends[lo] - first));
    }
}

static void deal_and_sort(struct deal *deal) {
    struct bounds bounds = {UINT64_MAX, 0};
    tine_for(0, deal->blocks, measure_blocks, deal);
    for (size_t block = 0; block < deal->blocks; block++) widen(&bounds, deal->bounds[block]);
    unsigned span = bits_in(bounds.greatest - bounds.least), bits = bits_in(deal->digits - 1);
    if (bounds.least < bounds.greatest) {
        deal->digit = (struct digit){bounds.least, span - MIN(span, bits), (1U << bits) - 1};
        tine_for(0, deal->blocks, count_blocks, deal);
        for (size_t digit = 0, place = 0; digit < deal->digits; digit++)
            for (size_t block = 0; block < deal->blocks; block++) {
                size_t *count = &deal->rows[block * deal->digits + digit];
                place += *count;
                *count = place - *count;
            }
        tine_for(0, deal->blocks, deal_blocks, deal);
        deal->range = after_moving(deal->range);
    }
    if (span > bits)
        tine_for(0, deal->digits, sort_buckets, deal);
    else if (deal->range.moves)
        tine_for(0, deal->blocks, settle_blocks, deal);
}

static int compare_keys(const void *a, const void *b, void *layout) {
    return key_of(a, *(struct layout *)layout) > key_of(b, *(struct layout *)layout);
}

static void sort_in_parallel(struct range range) {
    size_t blocks = MIN(
        MIN(range.count / MIN_BLOCK_COUNT, (size_t)BLOCKS_PER_WORKER * tine_workers()), MAX_BLOCKS);
    size_t digits = (size_t)1 << MIN(MAX(bits_in(range.count / BUCKET_COUNT), 5), MAX_DIGIT_BITS);
    struct deal *deal =
        allocate(sizeof *deal + blocks * (sizeof *deal->bounds + digits * sizeof *deal->rows));
    if (deal) {
        *deal = (struct deal){range, {0}, blocks, digits, (size_t *)(deal->bounds + blocks)};
        deal_and_sort(deal);
        free(deal);
        return;
    }
    /* The array may be half sorted by now, so this must not fail. */
    struct order order = {.with_ctx = compare_keys, .ctx = (void *)range.layout};
    tine__merge_sort(range.items, range.other, range.count, range.layout->size, order,
                     ONE_PASS_COUNT);
    settle(range);
}

static void sort_range(struct range range) {
    if (range.count <= FEW)
        BY_LAYOUT(range.layout, insert_each, range);
    else if (range.count <= SERIAL_COUNT)
        sort_serially(range);
    else
        sort_in_parallel(range);
}

static ALWAYS_INLINE size_t find_break_in(const char *base, size_t lo, size_t hi, bool descends,
                                          struct layout layout) {
#pragma GCC unroll 4
    for (const char *item = base + lo * layout.size; lo < hi; lo++, item += layout.size)
        if (unlikely((key_of(item, layout) > key_of(item + layout.size, layout)) != descends))
            break;
    return lo;
}

static size_t find_break(size_t lo, size_t hi, void *raw) {
    const struct run *run = raw;
    const struct layout *layout = run->sort;
    return run->descends ? BY_LAYOUT(layout, find_break_in, run->base, lo, hi, true)
                         : BY_LAYOUT(layout, find_break_in, run->base, lo, hi, false);
}

static bool is_key(tine_key key, size_t size) {
    size_t smallest = key.kind == TINE_FLOATING ? sizeof(float) : 1;
    return (unsigned)key.kind <= TINE_FLOATING && key.size >= smallest && key.size <= 8 &&
           !(key.size & (key.size - 1)) && key.size <= size && key.offset <= size - key.size;
}

int tine_sort_by_key(void *base, size_t count, size_t size, tine_key key) {
    if (!is_key(key, size) || !is_array(base, count, size)) return -EINVAL;
    struct layout layout = layout_of(size, key);
    struct run run = {find_break, &layout, base, size, false};
    if (count < 2 || tine__finish_if_presorted(&run, count, SERIAL_COUNT) ||
        tine__sort_few_values(base, count, &layout))
        return 0;
    char on_stack[SMALL_SCRATCH];
    char *scratch = count * size <= SMALL_SCRATCH ? on_stack : tine__scratch_new(count * size, 1);
    if (!scratch) return -ENOMEM;
    sort_range((struct range){&layout, base, scratch, count, false});
    if (scratch != on_stack) free(scratch);
    return 0;
}
