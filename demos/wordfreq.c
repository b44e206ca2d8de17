/* Real files: a parallel loop over them, and within each a fork for every block that is read. So
 * one huge file keeps the workers as busy as a million small ones. */
#include <err.h>
#include <fcntl.h>
#include <fts.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <tine.h>
#include <unistd.h>

#include "demo.h"
#include "word_table.h"

static const char usage[] =
    "usage: wordfreq [--top N] PATH...\n"
    "Counts the words of files and folders (- is standard input), split at ASCII white space.\n"
    "Prints what\n"
    "  tr -s '[:space:]' '\\n' | grep . | LC_ALL=C sort | uniq -c\n"
    "would, or with --top the N commonest. Inside a folder, only regular files count.\n";

#define BLOCK_SIZE ((size_t)256 * 1024)

static atomic_bool failed;

static void report(const char *path, int error) {
    warnx("%s: %s", path, strerror(error));
    failed = true;
}

/* Each thread counts into a table of its own, so counting takes no lock. */
struct tally {
    struct word_table words;
    struct tally *next;
};
static _Atomic(struct tally *) tallies;

static struct word_table *own_table(void) {
    static _Thread_local struct tally *own;
    if (!own) {
        own = resize_or_exit(NULL, 1, sizeof *own);
        *own = (struct tally){.next = atomic_exchange(&tallies, own)};
    }
    return &own->words;
}

TINE_TASK(void, count_block, char *, size_t);

static void count_block(char *block, size_t length) {
    word_table_count(own_table(), block, length);
    progress_add((long)length);
    free(block);
}

/* Words are bytes, as they are for tr, so say when a file's encoding makes that misleading. */
static void note_encoding(const char *path, const char *text, size_t length) {
    if (length >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0)
        warnx("%s: its UTF-8 byte-order mark counts as part of its first word", path);
    if (length >= 2 && (memcmp(text, "\xff\xfe", 2) == 0 || memcmp(text, "\xfe\xff", 2) == 0))
        warnx("%s: looks like UTF-16 and is counted as bytes; convert it with iconv", path);
}

static size_t read_up_to(int fd, char *buffer, size_t wanted, const char *path) {
    size_t length = 0;
    for (ssize_t got = 1; length < wanted && got > 0; length += got > 0 ? (size_t)got : 0)
        if ((got = read(fd, buffer + length, wanted - length)) < 0) report(path, errno);
    return length;
}

static void count_file(int fd, const char *path) {
    TINE_GROUP(blocks); /* joined, at the latest, when this function returns */
    char *block = resize_or_exit(NULL, BLOCK_SIZE, 1);
    size_t length = read_up_to(fd, block, BLOCK_SIZE, path);
    note_encoding(path, block, length);
    for (size_t capacity = BLOCK_SIZE, forked = 1; length == capacity; forked++) {
        /* The last word may go on in the next block, so it moves there. */
        size_t cut = length;
        while (cut > 0 && !is_word_separator(block[cut - 1])) cut--;
        length -= cut;
        capacity = BLOCK_SIZE + 2 * length;
        char *next = memcpy(resize_or_exit(NULL, capacity, 1), block + cut, length);
        TINE_FORK_IN(blocks, count_block, block, cut);
        /* Reading outruns counting, so stop now and then to bound the memory. */
        if (forked % (16 * (size_t)tine_workers()) == 0) TINE_JOIN_ALL(blocks);
        block = next;
        length += read_up_to(fd, block + length, capacity - length, path);
    }
    count_block(block, length);
}

static void count_files(size_t lo, size_t hi, void *ctx) {
    char **paths = ctx;
    for (size_t i = lo; i < hi; i++) {
        int fd = strcmp(paths[i], "-") == 0 ? dup(STDIN_FILENO) : open(paths[i], O_RDONLY);
        if (fd < 0) {
            report(paths[i], errno);
        } else {
            count_file(fd, paths[i]);
            close(fd);
        }
        free(paths[i]);
    }
}

struct files {
    char **paths;
    size_t count;
    long bytes;
};

static void add_file(struct files *files, const char *path, long bytes) {
    if ((files->count & (files->count + 1)) == 0)
        files->paths = resize_or_exit(files->paths, 2 * files->count + 1, sizeof *files->paths);
    size_t size = strlen(path) + 1;
    files->paths[files->count++] = memcpy(resize_or_exit(NULL, size, 1), path, size);
    files->bytes += bytes;
}

static void find_files(struct files *files, char *root) {
    FTS *walk = fts_open((char *[]){root, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    if (!walk) {
        report(root, errno);
        return;
    }
    for (FTSENT *entry; (entry = fts_read(walk));) {
        int kind = entry->fts_info;
        if (kind == FTS_DNR || kind == FTS_ERR || kind == FTS_NS)
            report(entry->fts_path, entry->fts_errno);
        else if (kind == FTS_F || (entry->fts_level == 0 && kind != FTS_D && kind != FTS_DP))
            add_file(files, entry->fts_path, kind == FTS_F ? entry->fts_statp->st_size : 0);
    }
    if (errno) report(root, errno);
    fts_close(walk);
}

static int by_bytes(const void *left, const void *right) {
    const struct word *a = left, *b = right;
    int order = memcmp(a->text, b->text, a->length < b->length ? a->length : b->length);
    return order ? order : (a->length > b->length) - (a->length < b->length);
}

static int commonest_first(const void *left, const void *right) {
    const struct word *a = left, *b = right;
    return a->count == b->count ? by_bytes(a, b) : a->count < b->count ? 1 : -1;
}

static void print_counts(size_t top) {
    struct word_table all = {0};
    for (struct tally *tally = tallies; tally; tally = tally->next)
        word_table_absorb(&all, &tally->words);
    word_table_pack(&all);
    if (all.size) qsort(all.slots, all.size, sizeof *all.slots, top ? commonest_first : by_bytes);
    progress_stop();
    for (size_t i = 0; i < all.size && (!top || i < top); i++) {
        printf("%7ld ", all.slots[i].count);
        fwrite(all.slots[i].text, 1, all.slots[i].length, stdout);
        putchar('\n');
    }
    if (fflush(stdout) != 0 || ferror(stdout)) report("standard output", errno);
    word_table_free(&all);
}

int main(int argc, char **argv) {
    static const struct option options[] = {
        {"top", required_argument, NULL, 't'}, {"help", no_argument, NULL, 'h'}, {0}};
    size_t top = 0;
    while (next_option(argc, argv, options, usage) != -1)
        top = (size_t)number_in_range(optarg, 1, 1000000000, "--top");
    if (optind == argc) exit_with_usage(usage);

    struct files files = {0};
    for (int i = optind; i < argc; i++) {
        if (strcmp(argv[i], "-") == 0)
            add_file(&files, "-", 0);
        else
            find_files(&files, argv[i]);
    }
    progress_start("counting", files.bytes);
    tine_for(0, files.count, count_files, files.paths);
    free(files.paths);
    print_counts(top);
    return failed;
}
