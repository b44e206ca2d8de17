// A thread for each coroutine.
#include <atomic>
#include <future>
#include <thread>

#include "on_threads.hpp"

namespace {

using Thread = std::thread;
using Mutex = std::mutex;
using std::this_thread::yield;

template <class F> Thread launch(const F &fn) { return Thread(fn); }

using Channel = Queue<long>;
using Rendezvous = Channel;

} // namespace

#include "kernels.hpp"

long run_future(long count) {
    long value = 0;
    for (long i = 0; i < count; i++)
        value = std::async(std::launch::async, [=] { return value + 1; }).get();
    return value;
}

void contender_sleep(int64_t nanoseconds) {
    std::this_thread::sleep_for(std::chrono::nanoseconds(nanoseconds));
}

void with_saturation(void (*measure)()) {
    std::atomic<bool> enough{false};
    sum_of_parties(static_cast<int>(worker_count) + 1, [&](int index) {
        if (index == 0) measure(), enough = true;
        while (!enough) continue;
        return 0;
    });
}
