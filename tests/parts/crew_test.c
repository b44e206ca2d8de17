#include "parts/crew.h"

#include "support/test.h"

struct counted {
    struct errand errand;
    int runs;
    atomic_bool is_over;
};

static void run(struct errand *errand) { ((struct counted *)errand)->runs++; }
static void finish(struct errand *errand) { ((struct counted *)errand)->is_over = true; }

static struct crew crew;

static void *submit_many(void *seed) {
    for (int round = 0; round < ROUNDS(1000); round++) {
        struct counted errands[3];
        bool is_withdrawn[3];
        for (int i = 0; i < 3; i++) {
            errands[i] = (struct counted){.errand = {.run = run, .finish = finish}};
            CHECK_EQUAL(tine__crew_submit(&crew, &errands[i].errand), 0);
        }
        for (int i = 0; i < 3; i++)
            is_withdrawn[i] =
                random_below(seed, 2) && tine__crew_withdraw(&crew, &errands[i].errand);
        for (int i = 0; i < 3; i++) {
            WAIT_UNTIL(is_withdrawn[i] || errands[i].is_over);
            CHECK_EQUAL(errands[i].runs, !is_withdrawn[i]);
        }
        busy_for_ns(random_below(seed, 100000));
    }
    return NULL;
}

TEST_ONCE(each_errand_runs_once_or_is_withdrawn_while_threads_come_and_go) {
    struct origin origin;
    tine__origin_read(&origin, false);
    crew_init(&crew, "test", &origin, MIB, 2);
    crew.keep_alive = 20 * TINE_US;
    uint64_t seeds[] = {1, 2};
    pthread_t other = start_thread(submit_many, &seeds[0], 0);
    submit_many(&seeds[1]);
    pthread_join(other, NULL);
    tine__crew_stop(&crew);
    CHECK_EQUAL(crew.threads, 0);
}
