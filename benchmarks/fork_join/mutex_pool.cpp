// pthreads, a pool: one queue under a mutex and a condition variable. Idle threads take the oldest
// job, and a thread that waits runs the newest.
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace {

struct Job {
    std::function<void()> fn;
    size_t *pending;
};

size_t threads;
std::mutex mutex;
std::condition_variable changed;
std::deque<Job> queue;
bool stopping;

template <class Done> void work_until(bool newest, const Done &done) {
    std::unique_lock lock(mutex);
    for (;;) {
        changed.wait(lock, [&] { return done() || !queue.empty(); });
        if (done()) return;
        Job job = std::move(newest ? queue.back() : queue.front());
        newest ? queue.pop_back() : queue.pop_front();
        lock.unlock();
        job.fn();
        lock.lock();
        if (--*job.pending == 0) changed.notify_all();
    }
}

class Group {
public:
    template <class F> void run(const F &job) {
        std::lock_guard lock(mutex);
        pending++;
        queue.push_back({job, &pending});
        changed.notify_one();
    }
    void wait() {
        work_until(true, [this] { return pending == 0; });
    }

private:
    size_t pending = 0;
};

template <class F, class G> void both(const F &forked, const G &called) {
    Group group;
    group.run(std::cref(forked));
    called();
    group.wait();
}

} // namespace

#include "closures.hpp"

#include "chunked_loops.hpp"

void contender_run(unsigned workers, void (*fn)(void)) {
    threads = workers;
    std::vector<std::thread> others;
    for (unsigned i = 1; i < workers; i++)
        others.emplace_back([] { work_until(false, [] { return stopping; }); });
    fn();
    {
        std::lock_guard lock(mutex);
        stopping = true;
    }
    changed.notify_all();
    for (auto &thread : others) thread.join();
}
