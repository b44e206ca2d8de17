#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "contender.h"

void contender_run(unsigned /*workers*/, void (*fn)(void)) { fn(); }

void run_sort_by_key(uint64_t *items, size_t count) { std::sort(items, items + count); }
void run_sort_by_comparator(uint64_t *items, size_t count) {
    qsort(items, count, sizeof *items, compare_numbers);
}

void run_map(uint64_t *out, const uint64_t *in, size_t count, int rounds) {
    for (size_t i = 0; i < count; i++) out[i] = work_on(in[i], rounds) + i;
}

uint64_t run_sum(const uint64_t *in, size_t count) {
    return std::accumulate(in, in + count, uint64_t{0});
}

size_t run_find(const uint64_t *in, size_t count, uint64_t sought, int rounds) {
    size_t i = 0;
    while (i < count && work_on(in[i], rounds) != sought) i++;
    return i;
}

void run_scan(uint64_t *out, const uint64_t *in, size_t count) {
    std::partial_sum(in, in + count, out);
}

size_t run_filter(uint64_t *out, const uint64_t *in, size_t count, int rounds) {
    return static_cast<size_t>(
        std::copy_if(in, in + count, out, [=](uint64_t x) { return is_wanted(x, rounds); }) - out);
}

void run_transpose(uint64_t *out, const uint64_t *in, size_t side, int rounds) {
    for (size_t row = 0; row < side; row++)
        for (size_t column = 0; column < side; column++)
            out[column * side + row] = work_on(in[row * side + column], rounds);
}

uint64_t run_pipeline(uint64_t count, int rounds) {
    uint64_t total = 0;
    for (uint64_t i = 0; i < count; i++) total = fold_in_order(total, work_on(i, rounds));
    return total;
}

void with_graph(const wavefront *wave, void (*measure)(void (*)(void *), void *)) {
    auto run = [](void *raw) {
        const wavefront square = *static_cast<wavefront *>(raw);
        for (size_t i = 0; i < square.side * square.side; i++) compute_cell(&square, i);
    };
    measure(run, const_cast<wavefront *>(wave));
}
