// Loops for the pthreads contenders: one Group job for each thread.
#include <atomic>
#include <numeric>
#include <vector>

template <class F> static void on_each_thread(const F &fn) {
    Group group;
    for (size_t thread = 0; thread < threads; thread++) group.run([&fn, thread] { fn(thread); });
    group.wait();
}

void run_even_loop(size_t count, range_fn *body, void *data) {
    on_each_thread([=](size_t i) { body(count * i / threads, count * (i + 1) / threads, data); });
}

void run_uneven_loop(size_t count, range_fn *body, void *data) {
    std::atomic<size_t> next{0};
    on_each_thread([&](size_t) {
        for (size_t i; (i = next++) < count;) body(i, i + 1, data);
    });
}

double run_sum(const double *values, size_t count) {
    std::vector<double> sums(threads);
    on_each_thread([&](size_t i) {
        sums[i] = sum_range(values, count * i / threads, count * (i + 1) / threads);
    });
    return std::accumulate(sums.begin(), sums.end(), 0.0);
}
