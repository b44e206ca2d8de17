// The kernels for a contender that provides both(forked, called) and a Group with run and wait.
#define TASK(name, ...) static long name(__VA_ARGS__)
#define BOTH(a, b, call, name, ...) \
    long a, b;                      \
    both([&] { (a) = name(__VA_ARGS__); }, [&] { (b) = call; })
#define GROUP(g) Group g
#define FORK_INTO(g, into, name, ...) (g).run([=, result = into] { *result = name(__VA_ARGS__); })
#define JOIN_ALL(g) (g).wait()
#include "kernels.h"
