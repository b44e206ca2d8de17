/* With FROM_MAIN, the kernels are called on the main thread and not in a coroutine. */
#include <stdlib.h>
#include <tine.h>

#include "timing.h"

static void (*measure_case)(void);

static int call_case(void *unused) {
    measure_case();
    return unused != NULL;
}

static int spawn_case(void *unused) {
    TINE_SCOPE(scope, .migrate = MIGRATES);
    return tine_spawn(scope, call_case, unused);
}

void contender_run(unsigned workers, void (*fn)(void)) {
    tine_pool *pool;
    measure_case = fn;
    if (tine_pool_new(&(tine_pool_options){.workers = workers}, &pool) != 0) abort();
    tine_pool_run(pool, FROM_MAIN ? call_case : spawn_case, NULL);
    tine_pool_free(pool);
}
