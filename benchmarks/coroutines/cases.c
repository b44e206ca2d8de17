/* The cases. A figure is seconds an operation, or bytes a coroutine. */
#include <err.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "contender.h"

#define CROWD 1000000

static long one_to_one(long count) { return run_buffered(count, 1); }
static long four_to_four(long count) { return run_buffered(count, 4); }

static void skynet(void) {
    need(run_skynet);
    for (double end = now() + SECONDS_PER_CASE; now() < end;) {
        double began = now();
        expect(run_skynet(CROWD) == CROWD * (CROWD - 1L) / 2);
        figure = fmin(figure, now() - began);
    }
}

/* Resident, with page tables. */
static double bytes_in_use(void) {
    double kib = 0;
    char line[256];
    FILE *status = fopen("/proc/self/status", "r");
    if (!status) err(2, "/proc/self/status");
    while (fgets(line, sizeof line, status))
        if (!strncmp(line, "VmRSS:", 6) || !strncmp(line, "VmPTE:", 6))
            kib += strtod(line + 6, NULL);
    fclose(status);
    return kib * 1024;
}

static double bytes_before;

static void measure_crowd(void) { figure = (bytes_in_use() - bytes_before) / CROWD; }

static void weigh(void (*with_crowd)(long, void (*)(void))) {
    need(with_crowd);
    bytes_before = bytes_in_use();
    with_crowd(CROWD, measure_crowd);
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void measure_lateness(int64_t nanoseconds, size_t percentile) {
    static double late[1000];
    need(contender_sleep);
    for (size_t i = 0; i < 1000; i++) {
        double began = now();
        contender_sleep(nanoseconds);
        expect((late[i] = now() - began - (double)nanoseconds / 1e9) > -1e-8);
    }
    qsort(late, 1000, sizeof *late, ascending);
    figure = late[10 * percentile];
}

static void measure_under_load(void) { measure_lateness(1000000, 99); }

void run_case(void) {
    const struct {
        const char *name;
        long (*kernel)(long);
    } timed[] = {
        {"yield", run_yield},
        {"spawn_each", run_spawn_each},
        {"spawn_batch", run_spawn_batch},
        {"ping_pong", run_ping_pong},
        {"ring", run_ring},
        {"one_to_one", run_buffered ? one_to_one : NULL},
        {"four_to_four", run_buffered ? four_to_four : NULL},
        {"mutex", run_mutex},
        {"future", run_future},
        {"select", run_select},
        {"generator", run_generator},
        {"timers", run_cancelled_timers},
    };
    for (size_t i = 0; i < sizeof timed / sizeof *timed; i++)
        if (is_chosen(timed[i].name)) time_each(timed[i].kernel);
    if (is_chosen("skynet")) skynet();
    if (is_chosen("parked")) weigh(with_parked);
    if (is_chosen("unstarted")) weigh(with_unstarted);
    if (is_chosen("sleep")) measure_lateness(100000, 50);
    if (is_chosen("busy_sleep")) {
        need(with_saturation);
        with_saturation(measure_under_load);
    }
}
