/* A parallel loop whose iterations differ widely in cost, with no grain size to choose. */
#include <err.h>
#include <math.h>
#include <png.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <tine.h>

#include "demo.h"
#include "escape_time.h"

static const char usage[] =
    "usage: mandelbrot [--width PIXELS] [--tint] [FILE]\n"
    "Draws the Mandelbrot set into a PNG file (default mandelbrot.png, 1600 pixels wide).\n"
    "--tint gives each worker a colour, to show how the rows were shared out.\n";

struct picture {
    size_t width, height;
    bool tinted;
    png_byte *pixels; /* red, green, blue */
};

/* A task stays on the thread where it started, so thread-locals just work. */
static int thread_number(void) {
    static atomic_int threads_seen;
    static _Thread_local int number;
    if (!number) number = ++threads_seen;
    return number;
}

static void draw_rows(size_t lo, size_t hi, void *ctx) {
    const struct picture *picture = ctx;
    double hue = picture->tinted ? 2.4 * thread_number() : 3.7, colour[3];
    for (int channel = 0; channel < 3; channel++)
        colour[channel] = 150 + 105 * cos(hue - 2.1 * channel);

    png_byte *pixel = picture->pixels + 3 * lo * picture->width;
    for (size_t row = lo; row < hi; row++)
        for (size_t column = 0; column < picture->width; column++) {
            int steps = escape_time(column, row, picture->width, picture->height);
            double light = steps == MOST_STEPS ? 0.12 : sqrt(fmin(steps / 40.0, 1));
            for (int channel = 0; channel < 3; channel++)
                *pixel++ = (png_byte)(light * colour[channel]);
        }
    progress_add((long)(hi - lo));
}

static void write_png(const struct picture *picture, FILE *file, const char *path) {
    png_image image = {.version = PNG_IMAGE_VERSION,
                       .width = (png_uint_32)picture->width,
                       .height = (png_uint_32)picture->height,
                       .format = PNG_FORMAT_RGB};
    progress_start("writing", 0);
    bool written = png_image_write_to_stdio(&image, file, 0, picture->pixels, 0, NULL);
    progress_stop();
    if (!written || fclose(file) != 0) err(1, "%s", path);
}

int main(int argc, char **argv) {
    static const struct option options[] = {{"width", required_argument, NULL, 'w'},
                                            {"tint", no_argument, NULL, 't'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    struct picture picture = {.width = 1600};
    for (int option; (option = next_option(argc, argv, options, usage)) != -1;) {
        if (option == 'w') picture.width = (size_t)number_in_range(optarg, 2, 20000, "--width");
        if (option == 't') picture.tinted = true;
    }
    if (argc - optind > 1) exit_with_usage(usage);
    const char *path = optind < argc ? argv[optind] : "mandelbrot.png";
    picture.height = picture.width * 3 / 4;
    picture.pixels = resize_or_exit(NULL, picture.width * picture.height, 3);
    FILE *file = fopen(path, "wb");
    if (!file) err(1, "%s", path);

    progress_start("drawing", (long)picture.height);
    double began = seconds_now();
    tine_for(0, picture.height, draw_rows, &picture);
    double took = seconds_now() - began;
    progress_stop();

    write_png(&picture, file, path);
    free(picture.pixels);
    fprintf(stderr, "%s: %zu x %zu\n%.3f s, workers: %u\n", path, picture.width, picture.height,
            took, tine_workers());
}
