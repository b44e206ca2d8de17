/* Exits on a stack of tine's, while only the stack of the thread points to some memory. */
#include "require.h"

static int in_generator(tine_generator *self, void *unused) {
    (void)self, (void)unused;
    puts("done");
    exit(0);
}

static int in_pool(void *unused) {
    tine_generator *generator;
    MUST(tine_generator_new(0, in_generator, unused, NULL, &generator));
    return tine_generator_next(generator, NULL);
}

/* With an argument, it goes through a pool whose stacks are larger than this thread's. */
int main(int argc, char **argv) {
    (void)argv;
    /* Many, since a dead frame or a register may still point to the last. */
    void *held[100];
    for (int i = 0; i < 100; i++) held[i] = malloc(1);
    __asm__ volatile("" : : "r"(held) : "memory");
    tine_pool *pool;
    MUST(tine_pool_new(&(tine_pool_options){.stack_size = 32 << 20}, &pool));
    (void)(argc > 1 ? tine_pool_run(pool, in_pool, NULL) : in_pool(NULL));
    abort();
}
