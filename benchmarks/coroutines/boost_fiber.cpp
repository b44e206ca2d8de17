// Boost.Fiber, with its work-stealing scheduler if there are several workers; and for generators,
// Boost.Coroutine2.
#include <boost/coroutine2/all.hpp>
#include <boost/fiber/all.hpp>
#include <thread>

namespace {

unsigned worker_count;
using Thread = boost::fibers::fiber;
using Mutex = boost::fibers::mutex;
using Channel = boost::fibers::buffered_channel<long>;
using Rendezvous = boost::fibers::unbuffered_channel<long>;
using boost::this_fiber::yield;

// Its pooled allocator is not for use from several threads.
using Stacks = boost::fibers::fixedsize_stack;
constexpr size_t stack_size = 16 << 10;

template <class F>
Thread launch(const F &fn, boost::fibers::launch how = boost::fibers::launch::post) {
    return {how, std::allocator_arg, Stacks(stack_size), fn};
}

} // namespace

#include "kernels.hpp"

void contender_run(unsigned workers, void (*fn)()) {
    worker_count = workers;
    if (workers == 1) return fn();
    Rendezvous end;
    std::vector<std::thread> threads;
    for (unsigned i = 1; i < workers; i++)
        threads.emplace_back([&] {
            boost::fibers::use_scheduling_algorithm<boost::fibers::algo::work_stealing>(workers);
            long nothing = 0;
            end.pop(nothing);
        });
    boost::fibers::use_scheduling_algorithm<boost::fibers::algo::work_stealing>(workers);
    fn();
    end.close();
    for (std::thread &thread : threads) thread.join();
}

// Starting each child at once keeps few stacks alive.
static long skynet(long first, long leaves) {
    if (leaves == 1) return first;
    std::array<long, 10> sums{};
    std::array<Thread, 10> children;
    for (size_t i = 0; i < 10; i++)
        children[i] = launch(
            [&, i] { sums[i] = skynet(first + static_cast<long>(i) * (leaves / 10), leaves / 10); },
            boost::fibers::launch::dispatch);
    for (Thread &child : children) child.join();
    return std::accumulate(sums.begin(), sums.end(), 0L);
}

long run_skynet(long leaves) { return skynet(0, leaves); }

long run_future(long count) {
    long value = 0;
    for (long i = 0; i < count; i++)
        value = boost::fibers::async(boost::fibers::launch::post, std::allocator_arg,
                                     Stacks(stack_size), [=] { return value + 1; })
                    .get();
    return value;
}

long run_generator(long count) {
    using Generator = boost::coroutines2::coroutine<long>;
    long sum = 0;
    for (long item : Generator::pull_type([=](Generator::push_type &give) {
             for (long i = 0; i < count; i++) give(1);
         }))
        sum += item;
    return sum;
}

void contender_sleep(int64_t nanoseconds) {
    boost::this_fiber::sleep_for(std::chrono::nanoseconds(nanoseconds));
}
