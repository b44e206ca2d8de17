/* The sieve of Eratosthenes as a pipeline: a coroutine for each prime, joined by channels. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tine.h>

#include "demo.h"

static const char usage[] =
    "usage: sieve [LIMIT]\n"
    "Prints the primes up to LIMIT (default 100), each found by a coroutine.\n";

#define CAPACITY 64

/* A failure anywhere cancels every coroutine in it. */
static tine_scope *pipeline;

/* Each stage takes its numbers from one channel. They are freed when all have finished. */
static tine_chan **stages;
static size_t stage_count;

static int sift(void *in);

static int add_stage(tine_chan **in) {
    *in = stages[stage_count++] = tine_chan_new(sizeof(long), CAPACITY);
    return *in ? tine_spawn(pipeline, sift, *in) : -ENOMEM;
}

/* The first number to get this far is prime. Its multiples stop here, and the rest go on. */
static int sift(void *in) {
    long prime, number;
    if (tine_chan_recv(in, &prime, TINE_FOREVER) != 0) return 0;
    printf("%ld\n", prime);

    tine_chan *out;
    int error = add_stage(&out);
    while (!error && tine_chan_recv(in, &number, TINE_FOREVER) == 0)
        if (number % prime) error = tine_chan_send(out, &number, TINE_FOREVER);
    if (!error) tine_chan_close(out);
    return error;
}

static int count_up_to(void *limit) {
    tine_chan *out;
    int error = add_stage(&out);
    for (long number = 2; !error && number <= *(long *)limit; number++)
        error = tine_chan_send(out, &number, TINE_FOREVER);
    if (!error) tine_chan_close(out);
    return error;
}

int main(int argc, char **argv) {
    /* About 18,000 stages, which even a kernel without guard regions has stacks for. */
    long limit = only_number(argc, argv, usage, "LIMIT", 100, 200000);
    stages = resize_or_exit(NULL, (size_t)limit + 1, sizeof(tine_chan *));

    TINE_SCOPE(scope);
    pipeline = scope;
    int error = tine_spawn(scope, count_up_to, &limit);
    if (!error) error = tine_scope_wait(scope, TINE_FOREVER);
    if (error) errx(1, "%s", strerror(-error));

    while (stage_count) tine_chan_free(stages[--stage_count]);
    free(stages);
}
