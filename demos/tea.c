/* Two slow chores overlap on one worker, and a future combines their results. */
#include <err.h>
#include <stdio.h>
#include <string.h>
#include <tine.h>

#include "demo.h"

static const char usage[] =
    "usage: tea [MILLISECONDS]\n"
    "Boils water and washes cups, which take that long each (default 3000),\n"
    "both on one worker. Then makes tea.\n";

static tine_time began, chore_time;

static void say(const char *news) {
    printf("%4.1f s  %s\n", (double)(tine_now() - began) / TINE_SEC, news);
    fflush(stdout);
}

static int boil_water(void *degrees, void *unused) {
    (void)unused;
    say("the kettle is on");
    *(int *)degrees = 100;
    return tine_sleep(chore_time); /* the worker is free meanwhile */
}

static int wash_cups(void *cups, void *unused) {
    (void)unused;
    say("washing the cups");
    *(int *)cups = 4;
    return tine_sleep(chore_time);
}

struct tray {
    char label[64];
};

static int pour(void *out, const void *degrees, const void *cups, void *unused) {
    (void)unused;
    struct tray *tray = out;
    snprintf(tray->label, sizeof tray->label, "%d cups of tea at %d degrees", *(const int *)cups,
             *(const int *)degrees);
    return 0;
}

static int make_tea(void *tray) {
    TINE_SCOPE(kitchen);
    tine_future *water = tine_async(kitchen, sizeof(int), NULL, boil_water, NULL);
    tine_future *cups = tine_async(kitchen, sizeof(int), NULL, wash_cups, NULL);
    tine_future *tea = tine_future_combine(water, cups, sizeof(struct tray), NULL, pour, NULL);
    int error = tine_future_await(tea, tray, TINE_FOREVER);
    tine_future_free(water);
    tine_future_free(cups);
    tine_future_free(tea);
    return error;
}

int main(int argc, char **argv) {
    chore_time = only_number(argc, argv, usage, "MILLISECONDS", 3000, 3600000) * TINE_MS;
    began = tine_now();
    struct tray tray;
    tine_pool *pool = NULL;
    int error = tine_pool_new(&(tine_pool_options){.workers = 1}, &pool);
    if (!error) error = tine_pool_run(pool, make_tea, &tray);
    tine_pool_free(pool);
    if (error) errx(1, "no tea: %s", strerror(-error));
    say(tray.label);
}
