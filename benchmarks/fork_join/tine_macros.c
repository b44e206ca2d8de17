#include <tine.h>

#define TASK(...) TINE_TASK(long, __VA_ARGS__)
#define BOTH(a, b, call, ...)       \
    TINE_FORK(forked, __VA_ARGS__); \
    long b = call, a = TINE_JOIN(forked)
#define GROUP TINE_GROUP
#define FORK_INTO TINE_FORK_INTO
#define JOIN_ALL TINE_JOIN_ALL
#include "kernels.h"
