/* The frame of a contender whose figure is the time of one operation among many. `CONTENDER CASE
 * WORKERS` runs one case, checks its result and prints its figure. */
#ifndef TIMING_H
#define TIMING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SECONDS_PER_CASE 0.4

enum exit_status { WRONG = 3, NOT_OFFERED };

/* A contender leaves out what it has nothing for. */
#define KERNEL __attribute__((weak))

/* The contender's. Starts `workers` threads, calls fn in a coroutine, and stops them. */
void contender_run(unsigned workers, void (*fn)(void));

/* The suite's. Sets `figure` if it has a case that is_chosen. */
void run_case(void);

extern double figure;
bool is_chosen(const char *name);

double now(void);
void expect(bool right);
void need(bool is_offered);

/* The kernel does `count` operations, and returns that number if all were right. */
void time_each(long (*kernel)(long count));

#ifdef __cplusplus
}
#endif
#endif
