/* Calls stop_here in a coroutine and then in a generator, for a debugger to break at. */
#include "require.h"

__attribute__((noinline)) static void stop_here(void) { __asm__ volatile(""); }

static int in_generator(tine_generator *self, void *unused) {
    (void)unused;
    MUST(tine_generator_yield(self, NULL));
    stop_here();
    return 0;
}

static int in_coroutine(void *unused) {
    (void)unused;
    MUST(tine_sleep(TINE_MS));
    stop_here();
    tine_generator *generator;
    MUST(tine_generator_new(0, in_generator, NULL, NULL, &generator));
    while (tine_generator_next(generator, NULL) == 0) continue;
    tine_generator_free(generator);
    return 0;
}

int main(void) {
    TINE_SCOPE(scope);
    MUST(tine_spawn(scope, in_coroutine, NULL));
}
