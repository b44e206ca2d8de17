/* The harness's side of the leaf code. */
#ifndef LEAVES_H
#define LEAVES_H

#include <stdbool.h>
#include <time.h>

/* What one unit of work() is. Leaves that sleep stand in for more cores than the machine has. */
extern struct work_unit {
    double seconds;
    bool sleeps;
} work_unit;

double seconds_on(clockid_t clock);
void sleep_for(double seconds);

#endif
