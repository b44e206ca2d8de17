/* Threads for work that blocks. They are started as they are needed, up to a limit, and retire when
 * they have been idle for a while. Errands beyond the limit queue in order. */
#ifndef TINE_PARTS_CREW_H
#define TINE_PARTS_CREW_H

#include "base/list.h"
#include "os/clock.h"
#include "os/thread.h"

#define DEFAULT_KEEP_ALIVE (2 * TINE_SEC)

struct errand {
    struct link link; /* under the crew's lock */
    void (*run)(struct errand *errand);
    /* Unless NULL, follows `run` once the thread is free, so that an errand which it prompts needs
     * no other thread. It must not block, and is the crew's last use of the errand. */
    void (*finish)(struct errand *errand);
};

struct crew {
    const char *name; /* its threads are NAME:wait, with NAME cut to fit */
    const struct origin *origin;
    size_t stack_size;
    unsigned limit, core; /* the most threads, and how many never retire */
    tine_time keep_alive;
    atomic_bool has_spinner;

    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t has_changed;
    struct list queue;
    struct list idle; /* the latest first, so that a surplus retires */
    unsigned threads;
    bool is_stopping, has_retiree;
    pthread_t retiree; /* while it stops; the next to retire joins it */
};

static inline void crew_init(struct crew *crew, const char *name, const struct origin *origin,
                             size_t stack_size, unsigned limit) {
    *crew = (struct crew){
        .name = name,
        .origin = origin,
        .stack_size = stack_size,
        .limit = limit,
        .keep_alive = DEFAULT_KEEP_ALIVE,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .has_changed = PTHREAD_COND_INITIALIZER,
    };
}

/* Returns 0, or -EAGAIN if the crew has no thread and is refused one. */
int tine__crew_submit(struct crew *crew, struct errand *errand);

/* Takes back an errand that is still queued. Returns whether it was. */
bool tine__crew_withdraw(struct crew *crew, struct errand *errand);

/* Returns when all errands have been run and all threads have ended. */
void tine__crew_stop(struct crew *crew);

/* Whether the caller is one of the crew's threads. */
bool tine__is_in_crew(struct crew *crew);

#endif
