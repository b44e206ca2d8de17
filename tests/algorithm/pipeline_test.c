#include "support/descriptors.h"
#include "support/system.h"

enum { STAGES = 6 };

struct trial;

struct post {
    struct trial *trial;
    int index;
    tine_stage_kind kind;
    atomic_int inside;
    long last; /* at a serial one */
};

struct trial {
    long items, fails[2];
    int fail_stages[2], stage_count, slowness;
    long in_flight_limit;
    atomic_long in_flight, produced, released;
    bool *is_through;
    struct post posts[STAGES];
};

struct item {
    long number;
    int stages_seen;
    char *memory;
};

static int run_post(void *raw, void *ctx) {
    struct item *item = raw;
    struct post *post = ctx;
    struct trial *trial = post->trial;
    CHECK(atomic_fetch_add_explicit(&post->inside, 1, memory_order_relaxed) == 0 ||
          post->kind == TINE_PARALLEL);
    if (post->index == 0) {
        CHECK(!item->memory && ++trial->in_flight <= trial->in_flight_limit);
        *item = (struct item){trial->produced++, 0, calloc(1, 1)};
    }
    CHECK_EQUAL(item->stages_seen++, post->index);
    if (post->kind == TINE_IN_ORDER) CHECK(item->number > post->last);
    if (post->kind != TINE_PARALLEL) post->last = item->number;
    uint64_t dice = random_below(&(uint64_t){(uint64_t)(item->number * STAGES + post->index)}, 200);
    if (dice < (uint64_t)trial->slowness)
        dice % 8 ? busy_for_ns(dice * 500) : (void)tine_sleep(20 * TINE_US);
    atomic_fetch_sub_explicit(&post->inside, 1, memory_order_relaxed);
    if (item->number == trial->items) return TINE_DONE;
    for (int i = 0; i < 2; i++)
        if (item->number == trial->fails[i] && post->index == trial->fail_stages[i])
            return -1000 - (int)item->number;
    bool is_skipped = post->index == 1 && item->number % 11 == 3;
    if (is_skipped || post->index + 1 == trial->stage_count) trial->is_through[item->number] = true;
    return is_skipped ? TINE_DONE : 0;
}

static void release(void *item, void *source) {
    struct trial *trial = ((struct post *)source)->trial;
    CHECK(((struct item *)item)->memory && !tine_cancelled());
    free(((struct item *)item)->memory);
    trial->in_flight--;
    trial->released++;
}

static int run_trial(uint64_t *seed, long items, bool fails) {
    struct trial trial = {.items = items, .is_through = calloc((size_t)items + 1, 1)};
    trial.stage_count = 1 + (int)random_below(seed, STAGES);
    trial.slowness = random_below(seed, 3) ? (int)random_below(seed, 40) : 0;
    trial.in_flight_limit = 1 + (long)random_below(seed, 20);
    long first_failure = items;
    for (int i = 0; i < 2; i++) {
        trial.fails[i] = fails ? (long)random_below(seed, (uint64_t)items + 1) / 11 * 11 : -1;
        trial.fail_stages[i] = (int)random_below(seed, (uint64_t)trial.stage_count);
        if (fails) first_failure = MIN(first_failure, trial.fails[i]);
    }
    tine_stage stages[STAGES];
    for (int i = 0; i < trial.stage_count; i++) {
        trial.posts[i] = (struct post){.trial = &trial,
                                       .index = i,
                                       .kind = (tine_stage_kind)random_below(seed, i ? 3 : 2),
                                       .last = -1};
        stages[i] = (tine_stage){trial.posts[i].kind, run_post, &trial.posts[i]};
    }
    tine_pipeline_options options = {.item_size = sizeof(struct item),
                                     .in_flight = (size_t)trial.in_flight_limit,
                                     .release = release};
    int result = tine_pipeline(stages, (size_t)trial.stage_count, &options, TINE_FOREVER);
    CHECK_EQUAL(trial.released, trial.produced);
    if (result != -ENOMEM) {
        CHECK_EQUAL(result, first_failure < items ? -1000 - first_failure : 0);
        CHECK(!memchr(trial.is_through, false, (size_t)first_failure));
    }
    free(trial.is_through);
    return result;
}

static void run_trials(void) {
    uint64_t seed = 1;
    for (int round = 0; round < 10 + ROUNDS(50); round++)
        CHECK(run_trial(&seed, round < 6 ? round : (long)random_below(&seed, 800),
                        round % 3 == 1) != -ENOMEM);
}

TEST(random_pipelines_keep_order_and_bounds_and_release_every_item) {
    in_every_context(run_trials);
}

static int run_short(void *k) {
    fake.failures = 0;
    fake.keep_failing = (intptr_t)k % 2;
    fake.fail_at = (intptr_t)k / 2;
    run_trial(&(uint64_t){9}, 300, false);
    fake.keep_failing = false;
    fake.fail_at = 0;
    return 0;
}

TEST_ONCE(kth_allocation_of_a_pipeline_fails_cleanly) {
    for (intptr_t k = 2; k < 30; k++) {
        tine_pool *pool = new_pool((tine_pool_options){.workers = 2});
        tine_pool_run(pool, run_short, as_pointer(k));
        tine_pool_free(pool);
    }
}

static int count_down(void *item, void *left) { return (*(long *)item = --*(long *)left) < 0; }

/* The last few follow enough trivial ones for the pipeline to have gone serial. */
static int meet_at_the_end(void *item, void *raw) {
    struct meeting *meeting = raw;
    if (*(long *)item < meeting->expected) meet(meeting);
    return 0;
}

TEST(heavy_items_after_trivial_ones_all_run_at_once) {
    tine_stage stages[] = {
        {TINE_SERIAL, count_down, &(long){ROUNDS(100000)}},
        {TINE_PARALLEL, meet_at_the_end, &(struct meeting){.expected = tine_workers()}}};
    CHECK_EQUAL(tine_pipeline(stages, 2, NULL, TINE_FOREVER), 0);
}

static int wait_for_all(void *item, void *barrier) {
    return *(long *)item < 100 ? tine_barrier_wait(barrier, 100, TINE_FOREVER) < 0 : 0;
}

TEST(waits_overlap_up_to_the_bound_on_items) {
    tine_stage stages[] = {{TINE_SERIAL, count_down, &(long){ROUNDS(100000)}},
                           {TINE_PARALLEL, wait_for_all, &(tine_barrier){{0}}}};
    CHECK_EQUAL(tine_pipeline(stages, 2, &(tine_pipeline_options){.in_flight = 100}, TINE_FOREVER),
                0);
}

static struct pair pair;

static int read_byte(void *item, void *unused) {
    ssize_t size = tine_read(pair.out, item, 1, TINE_FOREVER);
    return size < 0 ? (int)size : !size + (unused != NULL);
}

static int fail_once_source_waits(void *item, void *unused) {
    await_fd_waiters(pair.out, 1);
    return -*(signed char *)item + (unused != NULL);
}

static int read_pipe(tine_time deadline) {
    tine_stage stages[] = {{TINE_SERIAL, read_byte, NULL},
                           {TINE_PARALLEL, fail_once_source_waits, NULL}};
    return tine_pipeline(stages, 2, NULL, deadline);
}

TEST(failure_deadline_and_cancellation_end_a_source_that_waits) {
    pair = open_pair(PIPE_PAIR);
    check_waits(read_pipe);
    SEND(pair.in, "x");
    CHECK_EQUAL(read_pipe(TINE_FOREVER), -'x');
    SEND(pair.in, "\xfb");
    CHECK_EQUAL(read_pipe(TINE_FOREVER), -EINVAL); /* the stage gave 5 */
}

static int count_use(void *item, void *unused) { return ++((long *)item)[1], unused != NULL; }

TEST(own_items_keep_their_contents) {
    long items[3][2] = {{0}};
    tine_stage stages[] = {{TINE_SERIAL, count_down, &(long){1000}},
                           {TINE_PARALLEL, count_use, NULL}};
    CHECK_EQUAL(tine_pipeline(stages, 2,
                              &(tine_pipeline_options){
                                  .item_size = sizeof *items, .in_flight = 3, .items = items},
                              TINE_FOREVER),
                0);
    CHECK_EQUAL(items[0][1] + items[1][1] + items[2][1], 1000);
}

TEST_ONCE(bad_pipelines_are_einval) {
    tine_stage good = {TINE_SERIAL, count_down, NULL};
    const tine_stage bad[] = {{TINE_PARALLEL, count_down, NULL},
                              {TINE_SERIAL, NULL, NULL},
                              {(tine_stage_kind)3, count_down, NULL}};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        CHECK_EQUAL(tine_pipeline(&bad[i], 1, NULL, TINE_FOREVER), -EINVAL);
    const tine_pipeline_options options[] = {
        {.in_flight = SIZE_MAX}, {.item_size = SIZE_MAX}, {.items = &good}, {.reserved[0] = 1}};
    for (size_t i = 0; i < COUNT_OF(options); i++)
        CHECK_EQUAL(tine_pipeline(&good, 1, &options[i], TINE_FOREVER), -EINVAL);
    CHECK_EQUAL(tine_pipeline(&good, 0, NULL, TINE_FOREVER), -EINVAL);
}
