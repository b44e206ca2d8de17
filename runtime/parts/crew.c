#include "parts/crew.h"

#include <stdio.h>

#include "os/checkers.h"
#include "os/parker.h"
#include "os/system.h"

/* Errands come in runs, and waking a thread for each would cost more than most of them do. */
#define SPIN_TIME (20 * TINE_US)

/* One thread. Whoever takes it off the idle list, or starts it, gives it an errand and unparks it
 * exactly once. */
struct hand {
    struct link link;
    struct crew *crew;
    struct errand *errand; /* NULL to retire */
    struct parker parker;
};

static THREAD_LOCAL struct crew *own_crew;

bool tine__is_in_crew(struct crew *crew) { return own_crew == crew; }

static struct errand *take_errand_or_idle(struct hand *self) {
    struct crew *crew = self->crew;
    pthread_mutex_lock(&crew->lock);
    struct errand *next = (struct errand *)list_take(&crew->queue);
    if (!next) list_prepend(&crew->idle, &self->link);
    if (!next && crew->is_stopping) pthread_cond_signal(&crew->has_changed);
    pthread_mutex_unlock(&crew->lock);
    return next;
}

static void spin(struct hand *self) {
    if (atomic_exchange(&self->crew->has_spinner, true)) return;
    for (tine_time end = clock_now() + SPIN_TIME;
         !parker_is_notified(&self->parker) && clock_now() < end;)
        tine__thread_yield();
    store_relaxed(&self->crew->has_spinner, false);
}

/* Returns holding the lock if it returns NULL. */
static struct errand *await_errand(struct hand *self) {
    struct crew *crew = self->crew;
    spin(self);
    for (tine_time until = clock_in(crew->keep_alive); !tine__park(&self->parker, until);) {
        if (!has_expired(until)) continue;
        pthread_mutex_lock(&crew->lock);
        if (link_is_listed(&self->link) && crew->threads > crew->core)
            return list_remove(&crew->idle, &self->link), NULL;
        pthread_mutex_unlock(&crew->lock);
        until = TINE_FOREVER;
    }
    if (!self->errand) pthread_mutex_lock(&crew->lock);
    return self->errand;
}

static void retire_and_unlock(struct crew *crew) {
    bool has_previous = crew->has_retiree;
    pthread_t previous = crew->retiree;
    crew->has_retiree = crew->is_stopping;
    if (!crew->is_stopping) pthread_detach(pthread_self());
    crew->retiree = pthread_self();
    if (--crew->threads == 0) pthread_cond_signal(&crew->has_changed);
    pthread_mutex_unlock(&crew->lock);
    if (has_previous) pthread_join(previous, NULL);
}

static void *hand_main(void *raw) {
    struct hand *self = raw;
    own_crew = self->crew;
    while (!tine__park(&self->parker, TINE_FOREVER)) continue;
    for (struct errand *errand = self->errand; errand;) {
        note_acquire(errand);
        errand->run(errand);
        struct errand *next = take_errand_or_idle(self);
        if (errand->finish) errand->finish(errand);
        errand = next ? next : await_errand(self);
    }
    own_crew = NULL;
    retire_and_unlock(self->crew);
    free(self);
    return NULL;
}

static struct hand *hire(struct crew *crew) {
    struct hand *hand = allocate_lines(sizeof *hand);
    if (!hand) return NULL;
    hand->crew = crew;
    char name[16];
    snprintf(name, sizeof name, "%.10s:wait", crew->name);
    pthread_t thread;
    struct system_entry entry = tine__enter_system();
    int error = tine__thread_start(&thread, name, crew->stack_size, crew->origin, hand_main, hand);
    if (!error) tine__thread_bind(thread, &crew->origin->cpus);
    tine__leave_system(entry, 0);
    if (error) return free(hand), NULL;
    crew->threads++;
    return hand;
}

int tine__crew_submit(struct crew *crew, struct errand *errand) {
    errand->link = (struct link){0};
    note_release(errand);
    pthread_mutex_lock(&crew->lock);
    struct hand *hand = (struct hand *)list_take(&crew->idle);
    if (!hand && crew->threads < crew->limit) hand = hire(crew);
    bool is_accepted = crew->threads > 0;
    if (hand)
        hand->errand = errand;
    else if (is_accepted)
        list_append(&crew->queue, &errand->link);
    pthread_mutex_unlock(&crew->lock);
    if (hand) tine__unpark(&hand->parker);
    return is_accepted ? 0 : -EAGAIN;
}

bool tine__crew_withdraw(struct crew *crew, struct errand *errand) {
    pthread_mutex_lock(&crew->lock);
    bool is_queued = link_is_listed(&errand->link);
    if (is_queued) list_remove(&crew->queue, &errand->link);
    pthread_mutex_unlock(&crew->lock);
    return is_queued;
}

void tine__crew_stop(struct crew *crew) {
    pthread_mutex_lock(&crew->lock);
    crew->is_stopping = true;
    while (crew->threads) {
        for (struct hand *hand; (hand = (struct hand *)list_take(&crew->idle));) {
            hand->errand = NULL;
            tine__unpark(&hand->parker);
        }
        pthread_cond_wait(&crew->has_changed, &crew->lock);
    }
    pthread_mutex_unlock(&crew->lock);
    if (crew->has_retiree) pthread_join(crew->retiree, NULL);
}
