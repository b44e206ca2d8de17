#include "support/system.h"
#include "support/work.h"

static tine_pool_info expected;

static void check_default_pool(void) {
    CHECK_EQUAL(describe(NULL).workers, expected.workers);
    CHECK_EQUAL(describe(NULL).pinned, expected.pinned);
    exercise(NULL);
}

/* Returns what the default pool printed as it started. */
static struct child start_with(const char *workers, const char *pin, unsigned expected_workers,
                               unsigned expected_pinned) {
    pretend_machine("core:4 pu:1", "0-3");
    setenv("TINE_WORKERS", workers, 1);
    setenv("TINE_PIN", pin, 1);
    expected = (tine_pool_info){.workers = expected_workers, .pinned = expected_pinned};
    struct child child = run_in_child(check_default_pool);
    CHECK_EQUAL(child.status, 0);
    return child;
}

TEST_ONCE(good_settings_apply_silently) {
    CHECK(!*start_with("", "", 4, 4).errors);
    CHECK(!*start_with("3", "auto", 3, 0).errors);
    CHECK(!*start_with(" 5\r", "ON\r", 5, 5).errors);
    CHECK(!*start_with("2", "1", 2, 2).errors);
    CHECK(!*start_with("4", "off", 4, 0).errors);
    CHECK(!*start_with("4", "0", 4, 0).errors);
}

static void check_one_line(struct child child, const char *variable, const char *accepted) {
    CHECK(strstr(child.errors, variable) && strstr(child.errors, accepted));
    CHECK(strchr(child.errors, '\n') == child.errors + strlen(child.errors) - 1);
    CHECK(!strchr(child.errors, '\33'));
}

TEST_ONCE(bad_setting_gets_one_line_and_the_default) {
    static const char *const workers[] = {"0",    "-1",  "4097", "99999999999999999999999",
                                          "many", "2.5", "2\n3", "\33[2J%n"};
    for (size_t i = 0; i < COUNT_OF(workers); i++)
        check_one_line(start_with(workers[i], "", 4, 4), "TINE_WORKERS", "1 to 4096");
    check_one_line(start_with("4", "onward", 4, 4), "TINE_PIN", "auto, on");
}
