#include "parts/backlog.h"

#include "support/test.h"

static struct backlog one, other;
static char scopes[2];

static void add(unsigned number, int scope) {
    CHECK(
        backlog_add(&one, (struct job){.fp_mode = number, .scope = (tine_scope *)&scopes[scope]}));
}

static unsigned take(struct backlog *backlog, enum backlog_end end) {
    struct job *job = backlog_peek(backlog, end);
    CHECK(job);
    unsigned number = job->fp_mode;
    backlog_drop(backlog, end);
    return number;
}

TEST_ONCE(latest_batch_comes_first_and_each_batch_in_order) {
    for (unsigned i = 0; i < 1000; i++) add(i, 0);
    CHECK_EQUAL(take(&one, NEW_END), 0);
    add(5000, 1);
    add(5001, 1);
    CHECK_EQUAL(take(&one, NEW_END), 5000);
    CHECK_EQUAL(take(&one, NEW_END), 5001);
    for (unsigned i = 1; i < 1000; i++) CHECK_EQUAL(take(&one, NEW_END), i);
    CHECK(!backlog_peek(&one, NEW_END));
}

TEST_ONCE(move_takes_half_of_the_oldest_scope) {
    for (unsigned i = 0; i < 20; i++) add(i, i >= 5);
    CHECK(tine__backlog_move(&one, &other, true));
    CHECK_EQUAL(backlog_count(&other), 3);
    CHECK_EQUAL(take(&one, OLD_END), 3);
    CHECK(tine__backlog_move(&other, &one, false));
    CHECK_EQUAL(take(&other, OLD_END), 2);
    CHECK(!tine__backlog_move(&other, &one, false));
}
