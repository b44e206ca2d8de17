#include <deque>
#include <oneapi/tbb.h>
#include <vector>

#include "contender.h"

using Range = tbb::blocked_range<size_t>;

void contender_run(unsigned workers, void (*fn)(void)) {
    tbb::global_control limit(tbb::global_control::max_allowed_parallelism, workers);
    tbb::task_arena(static_cast<int>(workers)).execute(fn);
}

void run_sort_by_key(uint64_t *items, size_t count) { tbb::parallel_sort(items, items + count); }

void run_map(uint64_t *out, const uint64_t *in, size_t count, int rounds) {
    tbb::parallel_for(size_t{0}, count, [=](size_t i) { out[i] = work_on(in[i], rounds) + i; });
}

uint64_t run_sum(const uint64_t *in, size_t count) {
    auto fold = [=](Range range, uint64_t sum) {
        for (size_t i = range.begin(); i < range.end(); i++) sum += in[i];
        return sum;
    };
    return tbb::parallel_reduce(Range(0, count), uint64_t{0}, fold, std::plus<>());
}

void run_scan(uint64_t *out, const uint64_t *in, size_t count) {
    auto pass = [=](Range range, uint64_t sum, bool is_final) {
        for (size_t i = range.begin(); i < range.end(); i++) {
            sum += in[i];
            if (is_final) out[i] = sum;
        }
        return sum;
    };
    tbb::parallel_scan(Range(0, count), uint64_t{0}, pass, std::plus<>());
}

// As the standard library's parallel copy_if does it on oneTBB: a scan that asks only once.
size_t run_filter(uint64_t *out, const uint64_t *in, size_t count, int rounds) {
    static std::vector<unsigned char> memory;
    memory.resize(count);
    unsigned char *keeps = memory.data();
    tbb::parallel_for(size_t{0}, count, [=](size_t i) { keeps[i] = is_wanted(in[i], rounds); });
    auto pass = [=](Range range, size_t kept, bool is_final) {
        for (size_t i = range.begin(); i < range.end(); i++) {
            if (is_final && keeps[i]) out[kept] = in[i];
            kept += keeps[i] != 0;
        }
        return kept;
    };
    return tbb::parallel_scan(Range(0, count), size_t{0}, pass, std::plus<>());
}

void run_transpose(uint64_t *out, const uint64_t *in, size_t side, int rounds) {
    tbb::parallel_for(tbb::blocked_range2d<size_t>(0, side, 0, side), [=](const auto &tile) {
        for (size_t row = tile.rows().begin(); row < tile.rows().end(); row++)
            for (size_t column = tile.cols().begin(); column < tile.cols().end(); column++)
                out[column * side + row] = work_on(in[row * side + column], rounds);
    });
}

uint64_t run_pipeline(uint64_t count, int rounds) {
    using tbb::filter_mode, tbb::make_filter;
    uint64_t next = 0, total = 0;
    auto source = [&](tbb::flow_control &control) {
        if (next == count) control.stop();
        return next++;
    };
    tbb::parallel_pipeline(
        ITEMS_IN_FLIGHT,
        make_filter<void, uint64_t>(filter_mode::serial_in_order, source) &
            make_filter<uint64_t, uint64_t>(filter_mode::parallel,
                                            [=](uint64_t x) { return work_on(x, rounds); }) &
            make_filter<uint64_t, void>(filter_mode::serial_in_order,
                                        [&](uint64_t x) { total = fold_in_order(total, x); }));
    return total;
}

void with_graph(const wavefront *wave, void (*measure)(void (*)(void *), void *)) {
    using Message = tbb::flow::continue_msg;
    struct Built {
        tbb::flow::graph graph;
        std::deque<tbb::flow::continue_node<Message>> nodes;
    } built;
    auto &nodes = built.nodes;
    for (size_t i = 0; i < wave->side * wave->side; i++) {
        nodes.emplace_back(built.graph, [=](Message) { compute_cell(wave, i); });
        if (i >= wave->side) make_edge(nodes[i - wave->side], nodes[i]);
        if (i % wave->side) make_edge(nodes[i - 1], nodes[i]);
    }
    auto run = [](void *raw) {
        static_cast<Built *>(raw)->nodes[0].try_put({});
        static_cast<Built *>(raw)->graph.wait_for_all();
    };
    measure(run, &built);
}
