/* A case is CLIENT/CALLERS/time, for the seconds that pass for each call; or CLIENT/CALLERS/p99,
 * for that percentile of their latency. Each caller makes one call after another. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <tine.h>

#include "client.h"

#define WARM_UP_SECONDS 0.3
#define SECONDS 1.0
#define MOST_SAMPLES 4000000

static const struct client *client;
static int caller_count;
static atomic_int warm_callers;
static tine_event all_are_warm;
static double measure_from;
static float latencies[MOST_SAMPLES];
static atomic_size_t calls;

const char *server_setting(const char *name) {
    need(getenv(name));
    return getenv(name);
}

static int keep_calling(void *unused) {
    void *caller = client->begin ? client->begin() : NULL;
    expect(client->call(caller));
    if (++warm_callers == caller_count) {
        measure_from = now() + WARM_UP_SECONDS;
        tine_event_set(&all_are_warm);
    }
    tine_event_wait(&all_are_warm, TINE_FOREVER);
    double ended = now();
    while (ended < measure_from + SECONDS) {
        double began = ended;
        expect(client->call(caller));
        ended = now();
        size_t index = ended >= measure_from && ended < measure_from + SECONDS ? calls++ : SIZE_MAX;
        if (index < MOST_SAMPLES) latencies[index] = (float)(ended - began);
    }
    if (client->end) client->end(caller);
    return unused != NULL;
}

static void *keep_calling_on_thread(void *unused) {
    keep_calling(unused);
    return NULL;
}

static void run_callers(void) {
    if (ON_THREADS) {
        pthread_t threads[caller_count];
        for (int i = 0; i < caller_count; i++)
            expect(pthread_create(&threads[i], NULL, keep_calling_on_thread, NULL) == 0);
        for (int i = 0; i < caller_count; i++) pthread_join(threads[i], NULL);
    } else {
        TINE_SCOPE(scope, .migrate = MIGRATES);
        for (int i = 0; i < caller_count; i++) expect(tine_spawn(scope, keep_calling, NULL) == 0);
    }
}

static int ascending(const void *a, const void *b) {
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

static void measure(bool is_latency) {
    client->open(caller_count);
    run_callers();
    client->close();
    size_t count = calls < MOST_SAMPLES ? calls : MOST_SAMPLES;
    expect(count > 0);
    qsort(latencies, count, sizeof *latencies, ascending);
    figure = is_latency ? latencies[count * 99 / 100] : SECONDS / (double)calls;
}

void run_case(void) {
    const struct {
        const char *name;
        const struct client *client;
    } clients[] = {{"amqp", &amqp_client},
                   {"curl", &curl_client},
                   {"postgres", &postgres_client},
                   {"redis", &redis_client}};
    const int counts[] = {1, 64, 1000};
    for (size_t i = 0; i < sizeof clients / sizeof *clients * 6; i++) {
        char name[32];
        client = clients[i / 6].client;
        caller_count = counts[i / 2 % 3];
        snprintf(name, sizeof name, "%s/%d/%s", clients[i / 6].name, caller_count,
                 i % 2 ? "p99" : "time");
        if (is_chosen(name)) measure(i % 2);
    }
}
