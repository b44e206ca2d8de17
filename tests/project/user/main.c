#include <stdio.h>
#include <tine.h>

TINE_TASK(int, square, int);
static int square(int n) { return n * n; }

int main(void) {
    TINE_FORK(result, square, 12);
    printf("%d on %u\n", TINE_JOIN(result), tine_workers());
}
