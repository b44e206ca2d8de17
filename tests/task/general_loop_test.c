#include "support/coroutines.h"

enum { MOST = 5000 };

struct record {
    size_t begin, end, grain;
    unsigned slots;
    size_t fails[2];
    atomic_bool is_taken[64];
    unsigned char visits[MOST];
};

static int visit(size_t lo, size_t hi, unsigned slot, void *raw) {
    struct record *record = raw;
    CHECK(lo < hi && slot < record->slots && !atomic_exchange(&record->is_taken[slot], true));
    CHECK((lo - record->begin) % record->grain == 0 &&
          ((hi - lo) % record->grain == 0 || hi == record->end));
    if (lo % 97 == 0) tine_sleep(TINE_US); /* a body that waits keeps its slot */
    int result = 0;
    for (size_t i = lo - record->begin; i < hi - record->begin && !result; i++) {
        record->visits[i]++;
        if (i == record->fails[0] || i == record->fails[1]) result = (int)i + 1;
    }
    record->is_taken[slot] = false;
    return result;
}

static void run_random_loops(void) {
    uint64_t seed = 1;
    for (int round = 0; round < ROUNDS(400); round++) {
        size_t count = random_below(&seed, round % 2 ? MOST : 12),
               begin = round % 3 ? 7 : SIZE_MAX - count;
        tine_loop_options options = {.grain = random_below(&seed, 4) * 11,
                                     .concurrency = (unsigned)random_below(&seed, 5)};
        struct record record = {
            .begin = begin,
            .end = begin + count,
            .grain = options.grain ? options.grain : 1,
            .slots = tine_slots(&options),
            .fails = {random_below(&seed, 3 * count + 1), random_below(&seed, 3 * count + 1)}};
        CHECK(record.slots <= tine_workers() &&
              (!options.concurrency || record.slots <= options.concurrency));
        size_t first = record.fails[record.fails[1] < record.fails[0]];
        CHECK_EQUAL(tine_loop(begin, begin + count, visit, &record, &options),
                    first < count ? first + 1 : 0);
        for (size_t i = 0; i < count; i++)
            CHECK(i <= first ? record.visits[i] == 1 : record.visits[i] <= 1);
    }
}

TEST(loop_keeps_to_its_grain_and_slots_and_gives_the_earliest_exit) {
    in_every_context(run_random_loops);
}

static int meet_in_body(size_t lo, size_t hi, unsigned slot, void *meeting) {
    CHECK_EQUAL(hi - lo, 1);
    meet(meeting);
    return slot >= tine_workers();
}

static int meet_in_cell(tine_tile tile, unsigned slot, void *meeting) {
    return meet_in_body(0, (tile.row_end - tile.row_begin) * (tile.column_end - tile.column_begin),
                        slot, meeting);
}

TEST(few_heavy_iterations_or_cells_all_run_at_once) {
    struct meeting meetings[3] = {
        {.expected = tine_workers()}, {.expected = tine_workers()}, {.expected = tine_workers()}};
    CHECK_EQUAL(tine_loop(0, tine_workers(), meet_in_body, &meetings[0], NULL), 0);
    CHECK_EQUAL(
        tine_loop_2d((tine_tile){0, 1, 0, tine_workers()}, meet_in_cell, &meetings[1], NULL), 0);
    CHECK_EQUAL(
        tine_loop_2d((tine_tile){0, tine_workers(), 0, 1}, meet_in_cell, &meetings[2], NULL), 0);
}

static size_t find_multiple(size_t lo, size_t hi, void *divisor) {
    while (lo < hi && lo % *(size_t *)divisor) lo++;
    return lo;
}

static size_t find_exactly(size_t lo, size_t hi, void *sought) {
    while (lo < hi && lo != *(volatile size_t *)sought) lo++;
    return lo;
}

TEST(find_first_agrees_with_a_serial_search_and_does_not_go_on) {
    uint64_t seed = 2;
    for (int round = 0; round < ROUNDS(500); round++) {
        size_t begin = random_below(&seed, 1000), end = begin + random_below(&seed, 100000);
        size_t divisor = 1 + random_below(&seed, (size_t)1 << round % 18);
        CHECK_EQUAL(tine_find_first(begin, end, find_multiple, &divisor),
                    find_multiple(begin, end, &divisor));
    }
    for (size_t i = 0; i < 100; i++) {
        size_t sought = i % 10 < 9 ? 3 : 1000000;
        CHECK_EQUAL(tine_find_first(1, SIZE_MAX, find_exactly, &sought), sought);
    }
    CHECK_EQUAL(tine_find_first(1, SIZE_MAX, find_multiple, &(size_t){1000003}), 1000003);
    CHECK_EQUAL(tine_find_first(9, 3, find_multiple, NULL), 3);
}

struct grid {
    tine_tile range;
    const tine_loop_options *options;
    unsigned char visits[100][300];
};

static bool is_whole_side(size_t lo, size_t hi, size_t begin, size_t end, size_t side) {
    return !side ||
           ((lo - begin) % side == 0 && (hi - lo == side || (hi == end && hi - lo < side)));
}

static int visit_tile(tine_tile tile, unsigned slot, void *raw) {
    struct grid *grid = raw;
    tine_tile range = grid->range;
    CHECK(slot < tine_slots(grid->options) && tile.row_begin < tile.row_end &&
          tile.column_begin < tile.column_end);
    CHECK(is_whole_side(tile.row_begin, tile.row_end, range.row_begin, range.row_end,
                        grid->options->tile_rows));
    CHECK(is_whole_side(tile.column_begin, tile.column_end, range.column_begin, range.column_end,
                        grid->options->tile_columns));
    for (size_t row = tile.row_begin; row < tile.row_end; row++)
        for (size_t column = tile.column_begin; column < tile.column_end; column++)
            grid->visits[row][column]++;
    return 0;
}

TEST(tiles_cover_each_cell_once) {
    uint64_t seed = 3;
    for (int round = 0; round < ROUNDS(300); round++) {
        tine_tile range = {random_below(&seed, 9), random_below(&seed, 101), random_below(&seed, 9),
                           random_below(&seed, 301)};
        tine_loop_options options = {0};
        if (round % 3 == 0)
            options = (tine_loop_options){.tile_rows = 1 + random_below(&seed, 40),
                                          .tile_columns = 1 + random_below(&seed, 40)};
        static struct grid grid;
        grid = (struct grid){.range = range, .options = &options};
        CHECK_EQUAL(tine_loop_2d(range, visit_tile, &grid, &options), 0);
        size_t wrong = 0;
        for (size_t row = 0; row < 100; row++)
            for (size_t column = 0; column < 300; column++)
                wrong += grid.visits[row][column] !=
                         (row >= range.row_begin && row < range.row_end &&
                          column >= range.column_begin && column < range.column_end);
        CHECK_EQUAL(wrong, 0);
    }
}

TEST_ONCE(bad_loop_options_are_einval) {
    CHECK_EQUAL(tine_loop(0, 1, NULL, NULL, NULL), -EINVAL);
    CHECK_EQUAL(tine_loop(0, 1, visit, NULL, &(tine_loop_options){.reserved[3] = 1}), -EINVAL);
    CHECK_EQUAL(tine_loop_2d((tine_tile){0, 1, 0, 1}, visit_tile, NULL,
                             &(tine_loop_options){.tile_rows = 1}),
                -EINVAL);
    CHECK_EQUAL(tine_loop_2d((tine_tile){0, SIZE_MAX, 0, 2}, visit_tile, NULL, NULL), -EINVAL);
}
