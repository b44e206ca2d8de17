#include "task/macro_cases.h"

namespace {

struct Point {
    Point(int across, int down) : x(across), y(down) {}
    int x, y;
};

TINE_TASK(Point, mirrored, Point);
Point mirrored(Point point) { return {point.y, point.x}; }

} // namespace

TEST(macros_work_in_cpp) {
    check_macros();
    TINE_FORK(point, mirrored, Point(1, 2));
    CHECK_EQUAL(TINE_JOIN(point).x, 2);
}

TEST_ONCE(keys_of_cpp_types_are_described) {
    enum class Rank : short {};
    struct Row {
        const bool flag;
        Rank rank;
    };
    tine_key flag = TINE_KEY(Row, flag), rank = TINE_KEY(Row, rank);
    CHECK(flag.size == 1 && flag.kind == TINE_UNSIGNED && rank.offset == 2 && rank.size == 2 &&
          rank.kind == TINE_SIGNED);
}

TEST(exception_that_leaves_a_block_joins_its_forks) {
    int result = 0;
    try {
        TINE_FORK(one, store, &result, 5);
        throw 1;
    } catch (int) {
        CHECK_EQUAL(result, 5);
    }
}
