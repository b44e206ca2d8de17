#ifndef TESTS_REQUIRE_H
#define TESTS_REQUIRE_H

#include <stdio.h>
#include <stdlib.h>
#include <tine.h>

#define REQUIRE(condition) require(condition, #condition, __FILE__, __LINE__)
#define MUST(call) REQUIRE((call) == 0)

static inline void require(bool holds, const char *text, const char *file, int line) {
    if (holds) return;
    fprintf(stderr, "%s:%d: failed: %s\n", file, line, text);
    abort();
}

#endif
