// A thread for each coroutine, on as many CPUs as there are workers.
#include <atomic>
#include <condition_variable>
#include <future>
#include <queue>
#include <sched.h>
#include <thread>

namespace {

unsigned worker_count;
using Thread = std::thread;
using Mutex = std::mutex;
using std::this_thread::yield;

template <class F> Thread launch(const F &fn) { return Thread(fn); }

class Channel {
public:
    explicit Channel(size_t most = 1) : capacity(most) {}
    void push(long item) {
        std::unique_lock lock(mutex);
        has_room.wait(lock, [this] { return items.size() < capacity; });
        items.push(item);
        lock.unlock();
        has_items.notify_one();
    }
    long value_pop() {
        std::unique_lock lock(mutex);
        has_items.wait(lock, [this] { return !items.empty(); });
        long item = items.front();
        items.pop();
        lock.unlock();
        has_room.notify_one();
        return item;
    }

private:
    size_t capacity;
    std::mutex mutex;
    std::condition_variable has_room, has_items;
    std::queue<long> items;
};
using Rendezvous = Channel;

} // namespace

#include "kernels.hpp"

void contender_run(unsigned workers, void (*fn)()) {
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    for (size_t cpu = CPU_SETSIZE; static_cast<unsigned>(CPU_COUNT(&cpus)) > workers;) {
        cpu--;
        CPU_CLR(cpu, &cpus);
    }
    sched_setaffinity(0, sizeof cpus, &cpus);
    worker_count = workers;
    fn();
}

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
