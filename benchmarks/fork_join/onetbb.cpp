#include <oneapi/tbb.h>

using Group = tbb::task_group;
using Range = tbb::blocked_range<size_t>;

template <class F, class G> static void both(const F &forked, const G &called) {
    tbb::parallel_invoke(forked, called);
}

#include "closures.hpp"

void contender_run(unsigned workers, void (*fn)(void)) {
    tbb::task_scheduler_handle scheduler{tbb::attach{}};
    {
        tbb::global_control limit(tbb::global_control::max_allowed_parallelism, workers);
        tbb::task_arena(static_cast<int>(workers)).execute(fn);
    }
    tbb::finalize(scheduler, std::nothrow);
}

void run_even_loop(size_t count, range_fn *body, void *data) {
    tbb::parallel_for(
        Range(0, count), [=](Range range) { body(range.begin(), range.end(), data); },
        tbb::static_partitioner());
}

void run_uneven_loop(size_t count, range_fn *body, void *data) {
    tbb::parallel_for(Range(0, count),
                      [=](Range range) { body(range.begin(), range.end(), data); });
}

double run_sum(const double *values, size_t count) {
    return tbb::parallel_reduce(
        Range(0, count), 0.0,
        [=](Range range, double sum) {
            return sum + sum_range(values, range.begin(), range.end());
        },
        std::plus<>());
}
