/* A plug-in that the tests load and unload. */
#include <tine.h>

TINE_EXTERN_TASK(long, plugin_fib, int);

long plugin_fib(int n) {
    if (n < 2) return n;
    TINE_FORK(a, plugin_fib, n - 1);
    long b = plugin_fib(n - 2);
    return TINE_JOIN(a) + b;
}
