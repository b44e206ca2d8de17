#include "leaves.h"

#include <stdlib.h>
#include <time.h>

#include "contender.h"

struct work_unit work_unit;

double seconds_on(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

void sleep_for(double seconds) {
    long nanoseconds = (long)(seconds * 1e9);
    nanosleep(&(struct timespec){nanoseconds / 1000000000, nanoseconds % 1000000000}, NULL);
}

/* Computing is measured in the thread's CPU time, so two leaves on one CPU take twice as long. */
long work(long units) {
    double seconds = (double)units * work_unit.seconds;
    if (work_unit.sleeps) {
        sleep_for(seconds);
        return units;
    }
    double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + seconds;
    while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < end) continue;
    return units;
}

long churn(long seed) {
    uint64_t x = (uint64_t)seed + 1;
    for (int i = 0; i < 25; i++) x = mix(x);
    return x != 0;
}

bool queen_is_safe(const struct board *board, int column) {
    for (int row = 0; row < board->rows; row++) {
        int apart = abs(board->column[row] - column);
        if (apart == 0 || apart == board->rows - row) return false;
    }
    return true;
}

static void swap(int *a, int *b) {
    int held = *a;
    *a = *b;
    *b = held;
}

size_t partition(int *items, size_t count) {
    int *first = items, *middle = items + count / 2, *last = items + count - 1;
    if (*middle < *first) swap(first, middle);
    if (*last < *first) swap(first, last);
    if (*middle < *last) swap(middle, last);
    size_t smaller = 0;
    for (size_t i = 0; i + 1 < count; i++)
        if (items[i] < *last) swap(&items[i], &items[smaller++]);
    swap(&items[smaller], last);
    return smaller;
}

void multiply_row(struct matrices *m, size_t row) {
    for (size_t j = 0; j < MATRIX_ORDER; j++) m->product[row][j] = 0;
    for (size_t k = 0; k < MATRIX_ORDER; k++)
        for (size_t j = 0; j < MATRIX_ORDER; j++) m->product[row][j] += m->a[row][k] * m->b[k][j];
}

void cheap_iterations(size_t lo, size_t hi, void *data) {
    uint64_t *cells = data;
    for (size_t i = lo; i < hi; i++) cells[i] += mix(mix(i));
}

void triangle_rows(size_t lo, size_t hi, void *data) {
    uint64_t *cells = data;
    for (size_t i = lo; i < hi; i++) {
        uint64_t sum = 0;
        for (size_t j = 0; j < i; j++) sum += mix(j);
        cells[i] = sum;
    }
}

void work_iterations(size_t lo, size_t hi, void *data) {
    uint64_t *cells = data;
    for (size_t i = lo; i < hi; i++) cells[i] = (uint64_t)work(1);
}

double sum_range(const double *values, size_t lo, size_t hi) {
    double sum = 0;
    for (size_t i = lo; i < hi; i++) sum += values[i];
    return sum;
}
