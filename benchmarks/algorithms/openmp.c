#include <omp.h>

#include "contender.h"

void contender_run(unsigned workers, void (*fn)(void)) {
    omp_set_num_threads((int)workers);
    fn();
}

void run_map(uint64_t *out, const uint64_t *in, size_t count, int rounds) {
#pragma omp parallel for simd
    for (size_t i = 0; i < count; i++) out[i] = work_on(in[i], rounds) + i;
}

uint64_t run_sum(const uint64_t *in, size_t count) {
    uint64_t sum = 0;
#pragma omp parallel for simd reduction(+ : sum)
    for (size_t i = 0; i < count; i++) sum += in[i];
    return sum;
}

void run_scan(uint64_t *out, const uint64_t *in, size_t count) {
    uint64_t sum = 0;
#pragma omp parallel for reduction(inscan, + : sum)
    for (size_t i = 0; i < count; i++) {
        sum += in[i];
#pragma omp scan inclusive(sum)
        out[i] = sum;
    }
}

void run_transpose(uint64_t *out, const uint64_t *in, size_t side, int rounds) {
#pragma omp parallel for
    for (size_t row = 0; row < side; row++)
        for (size_t column = 0; column < side; column++)
            out[column * side + row] = work_on(in[row * side + column], rounds);
}

uint64_t run_pipeline(uint64_t count, int rounds) {
    uint64_t total = 0;
#pragma omp parallel for ordered schedule(dynamic)
    for (uint64_t i = 0; i < count; i++) {
        uint64_t value = work_on(i, rounds);
#pragma omp ordered
        total = fold_in_order(total, value);
    }
    return total;
}

/* OpenMP cannot keep a graph, so each run declares it again. */
static void run_wave(void *raw) {
    const struct wavefront *wave = raw;
#pragma omp parallel
#pragma omp single
    for (size_t i = 0; i < wave->side * wave->side; i++) {
        uint64_t *own = &wave->cells[i];
        __attribute__((unused)) uint64_t *above = i >= wave->side ? own - wave->side : own,
                                         *left = i % wave->side ? own - 1 : own;
#pragma omp task depend(in : *above, *left) depend(out : *own)
        compute_cell(wave, i);
    }
}

void with_graph(const struct wavefront *wave, void (*measure)(void (*)(void *), void *)) {
    measure(run_wave, (void *)wave);
}
