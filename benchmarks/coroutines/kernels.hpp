// The kernels for a library with std::thread's interface. The includer defines Thread, Mutex,
// Channel, Rendezvous, launch(fn), yield() and worker_count.
#ifndef COROUTINES_KERNELS_HPP
#define COROUTINES_KERNELS_HPP

#include <deque>
#include <mutex>
#include <numeric>
#include <vector>

#include "contender.h"

// Runs fn(0) to fn(count - 1) at once, and adds up their results.
template <class F> static long sum_of_parties(int count, const F &fn) {
    std::vector<long> sums(static_cast<size_t>(count));
    std::vector<Thread> parties;
    parties.reserve(sums.size());
    for (long &sum : sums)
        parties.push_back(launch([&] { sum = fn(static_cast<int>(&sum - sums.data())); }));
    for (Thread &party : parties) party.join();
    return std::accumulate(sums.begin(), sums.end(), 0L);
}

static long circulate(int size, long laps) {
    std::deque<Rendezvous> channels(static_cast<size_t>(size));
    return sum_of_parties(size, [&](int index) {
        Rendezvous &in = channels[static_cast<size_t>(index)];
        Rendezvous &out = channels[static_cast<size_t>((index + 1) % size)];
        long token = 0;
        for (long lap = 0; lap < laps; lap++) {
            if (index != 0) token = in.value_pop();
            out.push(token + 1);
            if (index == 0) token = in.value_pop();
        }
        return index == 0 ? token : 0;
    });
}

// NOLINTBEGIN(misc-definitions-in-headers): each contender includes this once.
long run_yield(long count) {
    int yielders = 2 * static_cast<int>(worker_count);
    return sum_of_parties(yielders, [=](int) {
        for (long i = 0; i < count / yielders; i++) yield();
        return count / yielders;
    });
}

long run_spawn_each(long count) {
    long calls = 0;
    for (long i = 0; i < count; i++) launch([&] { calls++; }).join();
    return calls;
}

long run_spawn_batch(long count) {
    long calls = 0;
    while (calls < count) calls += sum_of_parties(SPAWN_BATCH, [](int) { return 1; });
    return calls;
}

long run_ping_pong(long count) { return circulate(2, count) / 2; }
long run_ring(long count) { return circulate(RING_SIZE, count / RING_SIZE); }

long run_buffered(long count, int parties) {
    Channel channel(CHANNEL_CAPACITY);
    return sum_of_parties(2 * parties, [&](int index) {
        long sum = 0;
        for (long i = count / parties; i > 0; i--) {
            if (index < parties)
                channel.push(1);
            else
                sum += channel.value_pop();
        }
        return sum;
    });
}

long run_mutex(long count) {
    Mutex mutex;
    long value = 0;
    sum_of_parties(LOCKERS, [&](int) {
        for (long i = count / LOCKERS; i > 0; i--) {
            std::lock_guard lock(mutex);
            value++;
        }
        return 0;
    });
    return value;
}
// NOLINTEND(misc-definitions-in-headers)

#endif
