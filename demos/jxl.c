/* libjxl on tine's workers. The whole adapter is the two functions at the top. */
#include <err.h>
#include <jxl/decode.h>
#include <jxl/encode.h>
#include <jxl/thread_parallel_runner.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tine.h>

#include "demo.h"

struct call {
    JxlParallelRunFunction run;
    void *opaque;
};

/* libjxl keeps scratch memory for each "thread", so no two running calls may share a number. */
static int run_piece(size_t lo, size_t hi, unsigned slot, void *raw) {
    struct call *call = raw;
    for (; lo < hi; lo++) call->run(call->opaque, (uint32_t)lo, slot);
    return 0;
}

static JxlParallelRetCode run_on_tine(void *unused, void *opaque, JxlParallelRunInit init,
                                      JxlParallelRunFunction run, uint32_t begin, uint32_t end) {
    (void)unused;
    int error = init(opaque, tine_slots(NULL));
    return error ? error : tine_loop(begin, end, run_piece, &(struct call){run, opaque}, NULL);
}

static const char usage[] = "usage: jxl FILE...\n"
                            "Decodes each JPEG XL image on libjxl's own threads and on tine, "
                            "checks that the pixels are the\n"
                            "same, and times both. A JPEG is first repacked as JPEG XL. Debian's "
                            "libjxl-testdata has both.\n";

#define LARGEST_FILE (256 << 20)
#define LARGEST_OUTPUT ((size_t)1 << 30)

struct bytes {
    uint8_t *data;
    size_t size;
};

struct decoding {
    const char *path;
    struct bytes file, pixels; /* of all frames */
    JxlParallelRunner runner;
    void *threads;
};

static struct bytes read_file(const char *path) {
    FILE *file = fopen(path, "rb");
    if (!file) err(1, "%s", path);
    struct bytes bytes = {resize_or_exit(NULL, LARGEST_FILE + 1, 1), 0};
    bytes.size = fread(bytes.data, 1, LARGEST_FILE + 1, file);
    if (ferror(file)) err(1, "%s", path);
    if (bytes.size > LARGEST_FILE) errx(1, "%s: it is larger than 256 MiB", path);
    fclose(file);
    return bytes;
}

static struct bytes repack(const char *path, struct bytes jpeg) {
    JxlEncoder *encoder = JxlEncoderCreate(NULL);
    size_t capacity = 2 * jpeg.size + 4096, room = capacity;
    uint8_t *data = resize_or_exit(NULL, capacity, 1), *end = data;
    if (!encoder || JxlEncoderSetParallelRunner(encoder, run_on_tine, NULL) ||
        JxlEncoderAddJPEGFrame(JxlEncoderFrameSettingsCreate(encoder, NULL), jpeg.data, jpeg.size))
        errx(1, "%s: libjxl cannot repack this JPEG", path);
    JxlEncoderCloseInput(encoder);
    if (JxlEncoderProcessOutput(encoder, &end, &room))
        errx(1, "%s: libjxl cannot repack this JPEG", path);
    JxlEncoderDestroy(encoder);
    free(jpeg.data);
    return (struct bytes){data, capacity - room};
}

static void decode(void *raw) {
    struct decoding *job = raw;
    const JxlPixelFormat format = {4, JXL_TYPE_UINT8, JXL_NATIVE_ENDIAN, 0};
    JxlDecoder *decoder = JxlDecoderCreate(NULL);
    if (!decoder) errx(1, "out of memory");
    JxlDecoderSetParallelRunner(decoder, job->runner, job->threads);
    JxlDecoderSubscribeEvents(decoder, JXL_DEC_FULL_IMAGE);
    JxlDecoderSetInput(decoder, job->file.data, job->file.size);
    size_t used = 0, size;
    for (JxlDecoderStatus status; (status = JxlDecoderProcessInput(decoder)) != JXL_DEC_SUCCESS;) {
        if (status == JXL_DEC_FULL_IMAGE) continue;
        if (status != JXL_DEC_NEED_IMAGE_OUT_BUFFER ||
            JxlDecoderImageOutBufferSize(decoder, &format, &size))
            errx(1, "%s: it is not a whole JPEG XL or JPEG image", job->path);
        if (size > LARGEST_OUTPUT - used)
            errx(1, "%s: it has more than 1 GiB of pixels", job->path);
        if (used + size > job->pixels.size)
            job->pixels =
                (struct bytes){resize_or_exit(job->pixels.data, used + size, 1), used + size};
        JxlDecoderSetImageOutBuffer(decoder, &format, job->pixels.data + used, size);
        used += size;
    }
    JxlDecoderDestroy(decoder);
}

static void compare(const char *path, void *threads) {
    struct bytes file = read_file(path);
    if (file.size > 2 && file.data[0] == 0xff && file.data[1] == 0xd8) file = repack(path, file);
    struct decoding jobs[] = {{path, file, {0}, JxlThreadParallelRunner, threads},
                              {path, file, {0}, run_on_tine, NULL}};
    double seconds[2] = {INFINITY, INFINITY};
    for (int round = 0; round < 6; round++)
        seconds[round % 2] = fmin(seconds[round % 2], least_seconds(decode, &jobs[round % 2]));
    struct bytes own = jobs[0].pixels, tines = jobs[1].pixels;
    if (!own.size || own.size != tines.size || memcmp(own.data, tines.data, own.size) != 0)
        errx(1, "%s: the pixels differ", path);
    print_comparison(basename(path), seconds[0], seconds[1]);
    free(own.data);
    free(tines.data);
    free(file.data);
}

int main(int argc, char **argv) {
    next_option(argc, argv, (const struct option[]){{"help", no_argument, NULL, 'h'}, {0}}, usage);
    if (optind == argc) exit_with_usage(usage);
    void *threads = JxlThreadParallelRunnerCreate(NULL, tine_workers());
    for (int i = optind; i < argc; i++) compare(argv[i], threads);
    JxlThreadParallelRunnerDestroy(threads);
}
