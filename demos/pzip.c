/* A pipeline of three stages: read a block, compress it to a frame of its own, write that. */
#include <err.h>
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tine.h>
#include <unistd.h>
#include <zstd.h>

#include "demo.h"

static const char usage[] =
    "usage: pzip [--level 1..19] [--compare] [FILE] >FILE.zst\n"
    "Compresses the file, or standard input, for `zstd -d` to restore. It needs about 20 MB for\n"
    "each worker at the default level of 3, whatever the input's size.\n"
    "--compare writes nothing, and times it on a file beside libzstd's own threads.\n";

#define BLOCK_SIZE ((size_t)4 << 20)
#define FRAME_ROOM ZSTD_COMPRESSBOUND(BLOCK_SIZE)

/* Its buffers are used again for later blocks. */
struct block {
    char *plain, *frame;
    size_t plain_size, frame_size;
    ZSTD_CCtx *compressor;
};

struct job {
    const char *name;
    int in, out, level;
    bool has_begun, has_ended;
};

static size_t checked(size_t result) {
    if (ZSTD_isError(result)) errx(1, "%s", ZSTD_getErrorName(result));
    return result;
}

static void prepare(struct block *block, int level) {
    if (block->compressor) return;
    *block = (struct block){resize_or_exit(NULL, BLOCK_SIZE, 1),
                            resize_or_exit(NULL, FRAME_ROOM, 1), 0, 0, ZSTD_createCCtx()};
    if (!block->compressor) errx(1, "out of memory");
    checked(ZSTD_CCtx_setParameter(block->compressor, ZSTD_c_compressionLevel, level));
    checked(ZSTD_CCtx_setParameter(block->compressor, ZSTD_c_checksumFlag, true));
}

static void discard(struct block *block) {
    free(block->plain);
    free(block->frame);
    ZSTD_freeCCtx(block->compressor);
}

static int complain(const char *name, int error) {
    if (error && error != -ECANCELED) warnx("%s: %s", name, strerror(-error));
    return error;
}

static int read_block(void *item, void *ctx) {
    struct block *block = item;
    struct job *job = ctx;
    if (job->has_ended) return TINE_DONE;
    prepare(block, job->level);
    int error = tine_read_all(job->in, block->plain, BLOCK_SIZE, &block->plain_size, TINE_FOREVER);
    job->has_ended = error == -EPIPE;
    /* Even an empty input needs a frame. */
    if (job->has_ended && job->has_begun && !block->plain_size) return TINE_DONE;
    job->has_begun = true;
    return job->has_ended ? 0 : complain(job->name, error);
}

static int compress_block(void *item, void *unused) {
    (void)unused;
    struct block *block = item;
    block->frame_size = checked(ZSTD_compress2(block->compressor, block->frame, FRAME_ROOM,
                                               block->plain, block->plain_size));
    return 0;
}

static int write_frame(void *item, void *job) {
    struct block *block = item;
    return complain("standard output", tine_write_all(((struct job *)job)->out, block->frame,
                                                      block->frame_size, NULL, TINE_FOREVER));
}

static void compress_on_tine(void *raw) {
    struct job job = *(struct job *)raw;
    size_t count = 2 * (size_t)tine_workers() + 1;
    struct block *blocks =
        memset(resize_or_exit(NULL, count, sizeof *blocks), 0, count * sizeof *blocks);
    tine_stage stages[] = {{TINE_IN_ORDER, read_block, &job},
                           {TINE_PARALLEL, compress_block, NULL},
                           {TINE_IN_ORDER, write_frame, &job}};
    tine_pipeline_options options = {
        .item_size = sizeof *blocks, .in_flight = count, .items = blocks};
    int error = tine_pipeline(stages, 3, &options, TINE_FOREVER);
    if (error == -ENOMEM) errx(1, "out of memory");
    if (error) exit(1);
    for (size_t i = 0; i < count; i++) discard(&blocks[i]);
    free(blocks);
}

static void compress_on_own_threads(void *raw) {
    struct job *job = raw;
    struct block block = {0};
    prepare(&block, job->level);
    checked(ZSTD_CCtx_setParameter(block.compressor, ZSTD_c_nbWorkers, (int)tine_workers()));
    for (ssize_t size = 1; size;) {
        if ((size = read(job->in, block.plain, ZSTD_CStreamInSize())) < 0) err(1, "%s", job->name);
        ZSTD_inBuffer in = {block.plain, (size_t)size, 0};
        for (size_t left = 1; size ? in.pos < in.size : left;) {
            ZSTD_outBuffer out = {block.frame, FRAME_ROOM, 0};
            left = checked(ZSTD_compressStream2(block.compressor, &out, &in,
                                                size ? ZSTD_e_continue : ZSTD_e_end));
            if (write(job->out, block.frame, out.pos) < 0) err(1, "write");
        }
    }
    discard(&block);
}

static void compare(struct job job) {
    job.out = open("/dev/null", O_WRONLY);
    double seconds[2] = {INFINITY, INFINITY};
    for (int round = 0; round < 6; round++) {
        if (lseek(job.in, 0, SEEK_SET) < 0) errx(1, "--compare needs a regular file");
        double began = seconds_now();
        (round % 2 ? compress_on_tine : compress_on_own_threads)(&job);
        seconds[round % 2] = fmin(seconds[round % 2], seconds_now() - began);
    }
    print_comparison(basename(job.name), seconds[0], seconds[1]);
}

int main(int argc, char **argv) {
    static const struct option options[] = {{"level", required_argument, NULL, 'l'},
                                            {"compare", no_argument, NULL, 'c'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    struct job job = {"standard input", STDIN_FILENO, STDOUT_FILENO, 3, false, false};
    bool compares = false;
    for (int option; (option = next_option(argc, argv, options, usage)) != -1;) {
        if (option == 'l') job.level = (int)number_in_range(optarg, 1, 19, "the level");
        compares |= option == 'c';
    }
    if (argc - optind > 1) exit_with_usage(usage);
    if (optind < argc && strcmp(argv[optind], "-") != 0 &&
        (job.in = open(job.name = argv[optind], O_RDONLY)) < 0)
        err(1, "%s", job.name);
    if (!compares && isatty(job.out))
        errx(2, "the output is a terminal; send it to a file with >FILE.zst");
    if (compares)
        compare(job);
    else
        compress_on_tine(&job);
}
