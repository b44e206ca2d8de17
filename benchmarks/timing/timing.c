#include "timing.h"

#include <err.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define SHORTEST_RUN 0.02

double figure = INFINITY;

double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

void expect(bool right) {
    if (!right) errx(WRONG, "wrong result");
}

void need(bool is_offered) {
    if (!is_offered) _Exit(NOT_OFFERED);
}

/* Contenders differ a thousandfold, so the count doubles until a run is long enough to time. */
void time_each(long (*kernel)(long)) {
    need(kernel);
    long count = 4000;
    for (double end = now() + SECONDS_PER_CASE; isinf(figure) || now() < end;) {
        double began = now();
        expect(kernel(count) == count);
        double took = now() - began;
        if (took < SHORTEST_RUN)
            count *= 2;
        else
            figure = fmin(figure, took / (double)count);
    }
}

static const char *chosen;

bool is_chosen(const char *name) { return strcmp(chosen, name) == 0; }

int main(int argc, char **argv) {
    if (argc != 3) errx(2, "takes a case and a number of workers");
    chosen = argv[1];
    contender_run((unsigned)strtoul(argv[2], NULL, 10), run_case);
    if (isinf(figure)) errx(2, "no case is named %s", chosen);
    printf("%.15f\n", figure);
}
