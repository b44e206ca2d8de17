/* The Mandelbrot set, one pixel at a time. Pixels differ in cost a thousandfold. */
#ifndef ESCAPE_TIME_H
#define ESCAPE_TIME_H

#include <stddef.h>

#define MOST_STEPS 1000

/* The steps before the pixel's point escapes; MOST_STEPS if it does not. */
static inline int escape_time(size_t column, size_t row, size_t width, size_t height) {
    double scale = 3.2 / (double)width;
    double real = (double)column * scale - 2.25;
    double imaginary = ((double)row - (double)height / 2) * scale;
    int steps = 0;
    for (double x = 0, y = 0; steps < MOST_STEPS && x * x + y * y <= 4; steps++) {
        double next_x = x * x - y * y + real;
        y = 2 * x * y + imaginary;
        x = next_x;
    }
    return steps;
}

#endif
