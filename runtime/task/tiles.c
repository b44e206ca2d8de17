/* The 2D loop is a plain loop over cells, numbered band by band, tile by tile, and row by row in a
 * tile. A piece of it is a few rectangles; so cheap cells come in whole tiles, and dear ones alone.
 */
#include "task/for.h"

/* A tile of doubles fits a core's first-level cache, whichever way it is walked. */
#define TILE_ROWS 64
#define TILE_COLUMNS 64

struct tiling {
    int (*body)(tine_tile, unsigned, void *);
    void *ctx;
    size_t row_begin, column_begin, rows, columns, tile_rows, tile_columns;
};

static int visit(const struct tiling *tiling, size_t row, size_t rows, size_t column,
                 size_t columns, unsigned slot) {
    row += tiling->row_begin;
    column += tiling->column_begin;
    return tiling->body((tine_tile){row, row + rows, column, column + columns}, slot, tiling->ctx);
}

static int run_cells(size_t lo, size_t hi, unsigned slot, void *raw) {
    const struct tiling *tiling = raw;
    size_t top = lo / tiling->columns / TILE_ROWS * TILE_ROWS;
    size_t height = MIN(TILE_ROWS, tiling->rows - top), in_band = lo - top * tiling->columns;
    size_t left = in_band / height / TILE_COLUMNS * TILE_COLUMNS, in_tile = in_band - left * height;
    int result = 0;
    while (lo < hi && !result) {
        size_t width = MIN(TILE_COLUMNS, tiling->columns - left);
        size_t row = in_tile / width, column = in_tile % width;
        size_t columns = MIN(width - column, hi - lo);
        size_t rows = columns < width ? 1 : MIN(height - row, (hi - lo) / width);
        result = visit(tiling, top + row, rows, left + column, columns, slot);
        lo += rows * columns;
        if ((in_tile += rows * columns) < width * height) continue;
        in_tile = 0;
        if ((left += width) < tiling->columns) continue;
        left = 0;
        top += height;
        height = MIN(TILE_ROWS, tiling->rows - top);
    }
    return result;
}

static size_t tiles_in(size_t length, size_t side) { return (length - 1) / side + 1; }

static int run_whole_tiles(size_t lo, size_t hi, unsigned slot, void *raw) {
    const struct tiling *tiling = raw;
    size_t across = tiles_in(tiling->columns, tiling->tile_columns);
    int result = 0;
    for (; lo < hi && !result; lo++) {
        size_t top = lo / across * tiling->tile_rows, left = lo % across * tiling->tile_columns;
        result = visit(tiling, top, MIN(tiling->tile_rows, tiling->rows - top), left,
                       MIN(tiling->tile_columns, tiling->columns - left), slot);
    }
    return result;
}

int tine_loop_2d(tine_tile range, int (*body)(tine_tile, unsigned, void *), void *ctx,
                 const tine_loop_options *options) {
    if (!body || !are_loop_options(options)) return -EINVAL;
    if (range.row_begin >= range.row_end || range.column_begin >= range.column_end) return 0;
    size_t rows = range.row_end - range.row_begin, columns = range.column_end - range.column_begin;
    struct tiling tiling = {body, ctx, range.row_begin, range.column_begin, rows, columns, 0, 0};
    size_t cells;
    if (__builtin_mul_overflow(rows, columns, &cells)) return -EINVAL;
    if (!options || !options->tile_rows)
        return tine__loop(0, cells, run_cells, &tiling, options, (uintptr_t)body);
    tiling.tile_rows = options->tile_rows;
    tiling.tile_columns = options->tile_columns;
    size_t tiles = tiles_in(rows, tiling.tile_rows) * tiles_in(columns, tiling.tile_columns);
    return tine__loop(0, tiles, run_whole_tiles, &tiling, options, (uintptr_t)body);
}
