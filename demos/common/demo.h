/* What the demos share, none of it about tine: options, a stopwatch and a progress line. */
#ifndef DEMO_H
#define DEMO_H

#include <getopt.h>
#include <stddef.h>

/* getopt_long, which also handles --help and bad options. `options` must list {"help", ..., 'h'}.
 */
int next_option(int argc, char **argv, const struct option *options, const char *usage);

/* Prints `usage` on stderr and exits with status 2. */
_Noreturn void exit_with_usage(const char *usage);

/* Exits with a message about `what` unless `text` is a whole number in the range. */
long number_in_range(const char *text, long least, long most, const char *what);

/* For a demo whose only argument is an optional number from 0 to `most`. */
long only_number(int argc, char **argv, const char *usage, const char *what, long otherwise,
                 long most);

/* realloc, or exit with a message. */
void *resize_or_exit(void *memory, size_t count, size_t size);

double seconds_now(void);

/* The least time that fn takes, of as many calls as fit 30 ms. */
double least_seconds(void (*fn)(void *), void *arg);

/* One line that sets a library's own threads beside tine. */
void print_comparison(const char *name, double own_seconds, double tines_seconds);

/* If stderr is a terminal and the work takes a while, shows how much of `total` is done; or, if
 * that is 0, for how long it has run. Any thread may add. */
void progress_start(const char *label, long total);
void progress_add(long done);
void progress_stop(void);

#endif
