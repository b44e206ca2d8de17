// The plain functions, as a binding for another language would call them.
#include <tine.h>

#include <array>
#include <deque>
#include <optional>
#include <tuple>

namespace {

template <auto fn, class... Args> struct Call {
    long *into;
    std::tuple<Args...> args;
    static void run(void *raw) {
        auto *call = static_cast<Call *>(raw);
        *call->into = std::apply(fn, call->args);
    }
};

template <auto fn, class... Args> auto make_call(long *into, Args... args) {
    return Call<fn, Args...>{into, {args...}};
}

// Keeps each fork's arguments alive until the join; on the heap only if the group is wide.
class Group {
public:
    template <class C> void fork(const C &call) {
        static_assert(sizeof call <= sizeof(Slot));
        if (used == nearby.size() && !spilled) spilled.emplace();
        Slot *slot = spilled ? &spilled->emplace_back() : &nearby[used++];
        tine_group_fork(&group, C::run, new (slot) C(call));
    }
    void join() { tine_group_join(&group); }

private:
    using Slot = std::array<long, 4>;
    tine_group group{};
    size_t used = 0;
    std::array<Slot, 10> nearby;
    std::optional<std::deque<Slot>> spilled;
};

} // namespace

#define TASK(name, ...) static long name(__VA_ARGS__)
#define BOTH(a, b, call, name, ...)                   \
    long a;                                           \
    auto forked = make_call<name>(&(a), __VA_ARGS__); \
    tine_task task;                                   \
    tine_fork(&task, decltype(forked)::run, &forked); \
    long b = call;                                    \
    tine_join(&task)
#define GROUP(g) Group g
#define FORK_INTO(g, into, name, ...) (g).fork(make_call<name>(into, __VA_ARGS__))
#define JOIN_ALL(g) (g).join()
#include "kernels.h"
