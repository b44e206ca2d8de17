// pthreads, a thread a chunk: the outermost forks are dealt out to new threads until there is one
// for each worker, and the rest are calls.
#include <algorithm>
#include <functional>
#include <thread>
#include <vector>

namespace {

size_t threads;
thread_local size_t budget; // how many threads this one may become

class Group {
public:
    template <class F> void run(const F &job) {
        if (budget > 1)
            jobs.emplace_back(job);
        else
            job();
    }
    void wait() {
        if (!jobs.empty()) deal_out();
    }

private:
    void deal_out() {
        size_t whole = budget, chunks = std::min(whole, jobs.size());
        auto run_chunk = [&](size_t chunk) {
            budget = whole / chunks;
            for (size_t i = chunk; i < jobs.size(); i += chunks) jobs[i]();
        };
        std::vector<std::thread> others;
        for (size_t chunk = 1; chunk < chunks; chunk++) others.emplace_back(run_chunk, chunk);
        run_chunk(0);
        for (auto &thread : others) thread.join();
        budget = whole;
    }
    std::vector<std::function<void()>> jobs;
};

template <class F, class G> [[gnu::noinline]] void both_on_threads(F forked, G called) {
    Group group;
    group.run(forked);
    group.run(called);
    group.wait();
}

template <class F, class G> void both(const F &forked, const G &called) {
    if (budget > 1) return both_on_threads(forked, called);
    forked();
    called();
}

} // namespace

#include "closures.hpp"

#include "chunked_loops.hpp"

void contender_run(unsigned workers, void (*fn)(void)) {
    budget = threads = workers;
    fn();
}
