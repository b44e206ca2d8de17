// Each pattern from threads, mutexes and condition variables.
#include <atomic>
#include <functional>
#include <future>
#include <shared_mutex>
#include <string>
#include <string_view>
#include <thread>
#include <unordered_map>
#include <vector>

#include "contender.h"
#include "on_threads.hpp"

namespace {

using Job = std::function<void()>;

class Pool {
public:
    explicit Pool(unsigned count) {
        while (count--)
            threads.emplace_back([this] {
                while (Job job = jobs.value_pop()) job();
            });
    }
    ~Pool() {
        for (size_t i = 0; i < threads.size(); i++) jobs.push(nullptr);
        for (std::thread &thread : threads) thread.join();
    }
    void post(Job job) { jobs.push(std::move(job)); }
    std::future<long> submit(int (*fn)(void *, const void *, void *), long number) {
        auto promise = std::make_shared<std::promise<long>>();
        post([=] {
            long value = 0;
            fn(&value, &number, nullptr);
            promise->set_value(value);
        });
        return promise->get_future();
    }

private:
    Queue<Job> jobs{CAPACITY};
    std::vector<std::thread> threads;
};

// Exact topics only.
std::shared_mutex bus_lock;
std::deque<std::string> names;
std::unordered_map<std::string_view, std::vector<std::function<void(long *)>>> handlers_of;

void subscribe(const char *topic) {
    handlers_of[names.emplace_back(topic)].emplace_back([](long *calls) { ++*calls; });
}

void publish(const char *topic, long *calls) {
    std::shared_lock lock(bus_lock);
    for (const auto &handler : handlers_of.find(topic)->second) handler(calls);
}

// Each producer pushes its items, and the caller sums `count` of them.
template <class Produce> long sum_from(int producers, long count, Produce produce) {
    Queue<long> items(CAPACITY);
    std::vector<std::thread> threads;
    threads.reserve(static_cast<size_t>(producers));
    for (int i = 0; i < producers; i++) threads.emplace_back([&] { produce(items); });
    long sum = 0;
    while (count--) sum += items.value_pop();
    for (std::thread &thread : threads) thread.join();
    return sum;
}

} // namespace

long run_job_each(long count) {
    Pool pool(worker_count);
    long value = 0;
    for (long i = 0; i < count; i++) value = pool.submit(add_one, value).get();
    return value;
}

long run_job_on_thread(long count) { return run_job_each(count); }

long run_job_batch(long count) {
    Pool pool(worker_count);
    std::vector<long> cells(JOB_BATCH);
    Queue<bool> is_done;
    std::atomic<int> left;
    for (long done = 0; done < count; done += JOB_BATCH) {
        left = JOB_BATCH;
        auto run = [&](long *cell) {
            add_one(cell, cell, nullptr);
            if (--left == 0) is_done.push(true);
        };
        for (long &cell : cells) pool.post([&run, &cell] { run(&cell); });
        is_done.value_pop();
    }
    long sum = 0;
    for (long cell : cells) sum += cell;
    return sum;
}

long run_job_futures(long count) {
    Pool pool(worker_count);
    std::vector<std::future<long>> futures(JOB_BATCH);
    long sum = 0;
    for (long done = 0; done < count; done += JOB_BATCH) {
        for (auto &future : futures) future = pool.submit(add_one, 0);
        for (auto &future : futures) sum += future.get();
    }
    return sum;
}

long run_service(long count) {
    Queue<bool> wake_ups, replies;
    std::thread service([&] {
        while (wake_ups.value_pop()) replies.push(true);
    });
    long runs = 0;
    for (long i = 0; i < count; i++) {
        wake_ups.push(true);
        runs += replies.value_pop();
    }
    wake_ups.push(false);
    service.join();
    return runs;
}

void prepare_bus(int handlers, int others, bool is_wild) {
    need(!is_wild);
    std::thread([] {}).join(); // until there has been a thread, the C library's locks do less
    for (int i = 0; i < others; i++) {
        char name[64];
        name_other(name, sizeof name, i, false);
        subscribe(name);
    }
    for (int i = 0; i < handlers * TOPICS; i++) subscribe(topics[i % TOPICS]);
}

long run_publish(long count, int publishers) {
    return sum_from(publishers, publishers, [=](Queue<long> &totals) {
        long calls = 0;
        for (long i = 0; i < count / publishers; i++) publish(topics[i % TOPICS], &calls);
        totals.push(calls);
    });
}

long run_publish_queued(long count) {
    long calls = 0;
    {
        Pool subscriber(1);
        handlers_of.clear();
        for (const char *topic : topics)
            handlers_of[topic].emplace_back([&](long *sum) { subscriber.post([=] { ++*sum; }); });
        for (long i = 0; i < count; i++) publish(topics[i % TOPICS], &calls);
    }
    return calls;
}

// A key belongs to one of a fixed set of threads.
long run_group(long count) {
    std::vector<long> handled(KEYS);
    {
        std::deque<Pool> members;
        for (int i = 0; i < CONCURRENCY; i++) members.emplace_back(1);
        handlers_of.clear();
        handlers_of[*topics].emplace_back([&](const long *number) {
            auto key = static_cast<size_t>(*number % KEYS);
            members[key % CONCURRENCY].post(
                [next = &handled[key], turn = *number / KEYS] { expect((*next)++ == turn); });
        });
        for (long i = 0; i < count; i++) publish(*topics, &i);
    }
    long sum = 0;
    for (long each : handled) sum += each;
    return sum;
}

long run_buffer(const long *numbers, long count) {
    return sum_from(1, count, [=](Queue<long> &items) {
        for (long i = 0; i < count; i++) items.push(numbers[i]);
    });
}

long run_flat_map(const long *numbers, long count) {
    std::atomic<long> next{0};
    return sum_from(CONCURRENCY, count, [&](Queue<long> &items) {
        for (long first; (first = next.fetch_add(INNER_ITEMS)) < count;)
            for (long i = 0; i < INNER_ITEMS; i++) items.push(numbers[first + i]);
    });
}

long run_map_parallel(const long *numbers, long count) {
    Pool pool(worker_count);
    std::queue<std::future<long>> window;
    long sum = 0;
    for (long next = 0; next < count || !window.empty(); window.pop()) {
        while (next < count && window.size() < size_t{4} * worker_count)
            window.push(pool.submit(churn, numbers[next++]));
        sum += window.front().get();
    }
    return sum;
}

long run_slots(long count, int batch, int producers) {
    need(batch == 1);
    return sum_from(producers, count, [=](Queue<long> &items) {
        for (long i = 0; i < count / producers; i++) items.push(1);
    });
}
