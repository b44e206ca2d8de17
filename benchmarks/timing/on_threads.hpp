// The frame of a contender that has plain threads, on as many CPUs as there are workers.
#ifndef ON_THREADS_HPP
#define ON_THREADS_HPP

#include <condition_variable>
#include <queue>

#include "timing.h"

extern unsigned worker_count;

template <class Item> class Queue {
public:
    explicit Queue(size_t most = 1) : capacity(most) {}
    void push(Item item) {
        std::unique_lock lock(mutex);
        has_room.wait(lock, [this] { return items.size() < capacity; });
        items.push(std::move(item));
        lock.unlock();
        has_items.notify_one();
    }
    Item value_pop() {
        std::unique_lock lock(mutex);
        has_items.wait(lock, [this] { return !items.empty(); });
        Item item = std::move(items.front());
        items.pop();
        lock.unlock();
        has_room.notify_one();
        return item;
    }

private:
    size_t capacity;
    std::mutex mutex;
    std::condition_variable has_room, has_items;
    std::queue<Item> items;
};

#endif
