/* Starts and stops a pool's threads. */
#include "sched/scheduler.h"

#include <stdio.h>

#include "os/cgroup.h"
#include "os/topology.h"
#include "sched/monitor.h"

#define DEFAULT_SPARE_THREADS 512

static void destroy(struct scheduler *scheduler) {
    for (unsigned i = 0; scheduler->workers && i < scheduler->worker_count; i++)
        tine__worker_destroy(&scheduler->workers[i]);
    for (struct worker *guest = scheduler->guests, *next; guest; guest = next) {
        next = guest->next_guest;
        tine__worker_destroy(guest);
        free(guest);
    }
    tine__stack_flush();
    free(scheduler->idle.rest);
    free(scheduler->victims);
    free(scheduler->workers);
    free(scheduler);
}

static struct scheduler *allocate_scheduler(unsigned workers) {
    struct scheduler *scheduler = allocate_lines(sizeof *scheduler);
    if (!scheduler) return NULL;
    scheduler->worker_count = workers;
    scheduler->workers = allocate_lines(workers * sizeof *scheduler->workers);
    scheduler->victims = allocate_lines(sizeof *scheduler->victims * workers * workers);
    scheduler->idle.rest = allocate_lines(workers * sizeof *scheduler->idle.rest);
    if (scheduler->workers && scheduler->victims && scheduler->idle.rest) return scheduler;
    destroy(scheduler);
    return NULL;
}

static void place_workers(struct scheduler *scheduler, bool pin) {
    const struct cpu_mask *mask = &scheduler->origin.cpus;
    unsigned count = scheduler->worker_count, cpus[count];
    /* Unpinned workers have no place on the machine, and two CPUs leave nothing to choose. */
    struct hwloc_topology *topology =
        pin && cpu_mask_count(mask) > 2 ? tine__topology_load(mask) : NULL;
    /* Starting from the caller's CPU keeps small pools in different processes apart. */
    tine__topology_plan_pins(topology, mask, tine__thread_cpu(), count, cpus);
    for (unsigned i = 0; i < count; i++) {
        struct worker *worker = &scheduler->workers[i];
        uint16_t *victims = &scheduler->victims[(size_t)i * count];
        tine__topology_order_victims(topology, cpus, count, i, victims);
        tine__worker_init(worker, scheduler);
        worker->index = i;
        worker->victims = victims;
        worker->cpu = pin ? (int)cpus[i] : -1;
        store_relaxed(&scheduler->idle.rest[i], ASLEEP);
    }
    tine__topology_free(topology);
}

static void bind_worker(struct scheduler *scheduler, struct worker *worker) {
    if (worker->cpu >= 0) {
        struct cpu_mask one = {0};
        cpu_mask_add(&one, (unsigned)worker->cpu);
        if (tine__thread_bind(worker->thread, &one)) {
            scheduler->info.pinned++;
            return;
        }
        scheduler->info.pin_failures++;
        worker->cpu = -1;
    }
    /* The thread inherited its creator's mask, which may be a single CPU. */
    tine__thread_bind(worker->thread, &scheduler->origin.cpus);
}

/* They start asleep, and stop at the first that the system refuses. */
static void start_threads(struct scheduler *scheduler) {
    for (unsigned i = 0; i < scheduler->worker_count; i++) {
        struct worker *worker = &scheduler->workers[i];
        char name[16];
        snprintf(name, sizeof name, "%s-%u", scheduler->name, i);
        if (tine__thread_start(&worker->thread, name, scheduler->info.stack_size,
                               &scheduler->origin, tine__worker_main, worker) != 0)
            break;
        bind_worker(scheduler, worker);
        scheduler->info.workers++;
    }
    scheduler->idle.workers = scheduler->info.workers;
    scheduler->idle.counts = scheduler->info.workers * IDLE_SLEEPER;
}

int tine__scheduler_start(tine_pool *pool, const tine_pool_options *options,
                          const struct origin *origin, struct scheduler **out) {
    unsigned in_mask = cpu_mask_count(&origin->cpus), quota = tine__cgroup_cpu_limit("");
    unsigned usable = MIN(MIN(in_mask, quota), TINE_MAX_WORKERS);
    unsigned workers = options->workers ? options->workers : usable;
    struct scheduler *scheduler = allocate_scheduler(workers);
    if (!scheduler) return -ENOMEM;

    size_t stack_size = options->stack_size ? options->stack_size : tine__default_stack_size();
    scheduler->info.stack_size = round_up(stack_size, 64 * KIB);
    scheduler->pool = pool;
    scheduler->name = options->name;
    monitor_init(&scheduler->monitor);
    scheduler->origin = *origin;
    crew_init(&scheduler->spares, options->name, &scheduler->origin, scheduler->info.stack_size,
              options->spare_threads ? options->spare_threads : DEFAULT_SPARE_THREADS);
    scheduler->beside_guest = NO_SLEEPER;
    /* Whoever makes the work needs a CPU too. */
    scheduler->idle.max_searchers = MAX(usable - 1, 1);
    /* Other processes may share the mask, so only a pool that fills it is pinned unasked. */
    place_workers(scheduler,
                  options->pin == TINE_PIN_AUTO ? workers == in_mask : options->pin == TINE_PIN_ON);
    start_threads(scheduler);
    if (scheduler->info.workers == 0) {
        destroy(scheduler);
        return -EAGAIN;
    }
    *out = scheduler;
    return 0;
}

void tine__scheduler_stop(struct scheduler *scheduler) {
    tine__crew_stop(&scheduler->spares);
    for (unsigned steps = 0; scheduler->visitors;) tine__back_off(&steps);
    tine__monitor_stop(scheduler);
    scheduler->stopping = true;
    for (unsigned i = 0; i < scheduler->info.workers; i++)
        tine__unpark(&scheduler->workers[i].agenda.parker);
    for (unsigned i = 0; i < scheduler->info.workers; i++)
        pthread_join(scheduler->workers[i].thread, NULL);
    destroy(scheduler);
}
