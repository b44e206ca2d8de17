#include "demo.h"

#include <err.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

int next_option(int argc, char **argv, const struct option *options, const char *usage) {
    int option = getopt_long(argc, argv, "h", options, NULL);
    if (option == '?') exit_with_usage(usage);
    if (option != 'h') return option;
    fputs(usage, stdout);
    exit(0);
}

void exit_with_usage(const char *usage) {
    fputs(usage, stderr);
    exit(2);
}

long number_in_range(const char *text, long least, long most, const char *what) {
    char *end;
    long number = strtol(text, &end, 10);
    if (end == text || *end || number < least || number > most)
        errx(2, "%s must be a whole number from %ld to %ld, not \"%s\"", what, least, most, text);
    return number;
}

long only_number(int argc, char **argv, const char *usage, const char *what, long otherwise,
                 long most) {
    static const struct option options[] = {{"help", no_argument, NULL, 'h'}, {0}};
    next_option(argc, argv, options, usage);
    if (argc - optind > 1) exit_with_usage(usage);
    return optind < argc ? number_in_range(argv[optind], 0, most, what) : otherwise;
}

void *resize_or_exit(void *memory, size_t count, size_t size) {
    memory = reallocarray(memory, count ? count : 1, size);
    if (!memory) errx(1, "out of memory");
    return memory;
}

double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

double least_seconds(void (*fn)(void *), void *arg) {
    double least = 1e9, began = seconds_now(), end = began + 0.03;
    while (began < end) {
        fn(arg);
        double now = seconds_now();
        if (now - began < least) least = now - began;
        began = now;
    }
    return least;
}

void print_comparison(const char *name, double own_seconds, double tines_seconds) {
    printf("%-28s own threads %9.3f ms, tine %9.3f ms: %.2f times as fast\n", name,
           own_seconds * 1e3, tines_seconds * 1e3, own_seconds / tines_seconds);
}

static struct {
    const char *label;
    long total;
    atomic_long done;
    bool shown;
    sem_t stop;
    pthread_t thread;
} progress;

static void *show_progress(void *unused) {
    for (double began = seconds_now();;) {
        double next = seconds_now() + 0.5;
        struct timespec until = {(time_t)next, (long)((next - (double)(time_t)next) * 1e9)};
        if (sem_clockwait(&progress.stop, CLOCK_MONOTONIC, &until) == 0) break;
        fprintf(stderr, "\r\33[K%s: %.0f s", progress.label, next - began);
        if (progress.total) fprintf(stderr, ", %ld%%", progress.done * 100 / progress.total);
    }
    fputs("\r\33[K", stderr);
    return unused;
}

void progress_start(const char *label, long total) {
    progress.label = label;
    progress.total = total;
    progress.done = 0;
    sem_init(&progress.stop, 0, 0);
    progress.shown =
        isatty(STDERR_FILENO) && pthread_create(&progress.thread, NULL, show_progress, NULL) == 0;
}

void progress_add(long done) { progress.done += done; }

void progress_stop(void) {
    sem_post(&progress.stop);
    if (progress.shown) pthread_join(progress.thread, NULL);
}
