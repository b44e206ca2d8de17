#include "rows.hpp"

namespace {

constexpr double within(double times_as_long) { return 1 / times_as_long; }
Baseline ideal(double seconds) { return {"ideal", "", "", seconds}; }
Baseline budget(double figure) { return {"budget", "", "", figure}; }

#ifdef __clang__
constexpr double fork_cost = 1.5;
#else
constexpr double fork_cost = 1.15;
#endif

std::string joined(const std::vector<std::string> &words, const char *separator) {
    std::string text;
    for (const std::string &word : words) text.append(text.empty() ? "" : separator).append(word);
    return text;
}

void add_shapes(std::vector<Row> &rows) {
    const std::vector<const char *> hiding{"chain", "comb", "wide_group", "sparse",
                                           "heavy_after_tiny"};
    // 64 leaves, which compute for 5 ms on 2 workers and sleep for 20 ms on more.
    for (const char *shape : hiding) rows.push_back({shape, shape, 2, ideal(0.16), within(1.1)});
    for (unsigned workers : {16U, 64U}) {
        std::string suffix = "_" + std::to_string(workers);
        Baseline asleep = ideal(0.02 * 64 / workers);
        for (const char *shape : {"coarse_group", "coarse_tree", "coarse_loop"})
            rows.push_back({shape + suffix, shape, workers, asleep, within(1.6)});
        for (const char *shape : hiding)
            rows.push_back({shape + suffix, shape, workers, asleep, within(3)});
    }
}

Suite fork_join() {
    const Baseline serial{"serial", "serial"};
    std::vector<Row> rows{
        {"fib_1", "fib", 1, serial, within(fork_cost)},
        {"fib", "fib", 2, serial, 1.75},
        {"tree_1M", "large_tree", 2, serial, 1.8},
        {"skynet", "skynet", 2, serial, 1},
        {"queens", "queens", 2, serial, 1.9},
        {"quicksort", "quicksort", 2, serial, 1.9},
        {"multiply", "multiply", 2, serial, 1.9},
        {"uts_t1", "uts_t1", 2, serial, 1.9},
        {"uts_t3", "uts_t3", 2, serial, 1.9},
        {"uts_t3l", "uts_t3l", 2, serial, 1.9},
        {"binomial", "binomial", 2, serial, 0},
        {"independent", "independent", 2, serial, 0},
        {"tree_1000", "small_tree", 2, serial, within(1.5)},
        {"hot_loop", "hot_loop", 2, serial, 1},
        {"cold_loop", "cold_loop", 2, {"+wake", "serial", "cold_loop_and_wake"}, 1},
        {"triangle", "triangle", 2, serial, 1.9},
        {"reduce", "reduce", 2, serial, 1.9},
        {"idle_cpu", "idle", 2, budget(0.0002), 1},
        {"start_stop", "start_stop", 2, budget(0.002), 1},
        {"two_copies", "short_loops", 2, {"alone", "tine"}, within(2.2), 2},
        {"long_leaves", "long_leaves", 2, ideal(0.2), within(1.05)},
        {"uneven", "uneven", 2, ideal(0.11), within(1.05)},
    };
    add_shapes(rows);
    return {"fork_join",
            {"in-task", "shared", "functions"},
            {"threads", "mutex-pool", "OpenMP", "oneTBB", "rayon"},
            rows};
}

Suite coroutines() {
    const Baseline best{"best"};
    std::vector<Row> rows;
    auto on_one_and_two = [&](const std::string &name, const Baseline &base, double one,
                              double two) {
        rows.push_back({name + "_1", name, 1, base, one});
        rows.push_back({name + "_2", name, 2, base, two});
    };
    for (const char *name : {"yield", "spawn_each", "spawn_batch", "skynet"})
        on_one_and_two(name, best, 2, 2);
    rows.push_back({"ping_pong_1", "ping_pong", 1, best, 2});
    rows.push_back({"ping_pong_2", "ping_pong", 2, {"spin", "spinning"}, within(2)});
    rows.push_back({"ping_pong_migrating", "ping_pong", 2, best, 2, 1, false, "migrating"});
    on_one_and_two("ring", {"Go", "Go"}, 2, 2);
    for (const char *name : {"one_to_one", "four_to_four"}) on_one_and_two(name, best, 2, 2);
    on_one_and_two("mutex", best, 1, 2);
    for (const char *name : {"future", "select", "timers"}) on_one_and_two(name, best, 0, 0);
    rows.push_back({"generator", "generator", 1, best, 0});
    rows.push_back({"parked", "parked", 2, budget(5.5 * 1024), 1, 1, true});
    rows.push_back({"unstarted", "unstarted", 1, budget(128), 1, 1, true});
    rows.push_back({"sleep", "sleep", 2, budget(100e-6), 1});
    rows.push_back({"busy_sleep", "busy_sleep", 2, budget(500e-6), 1});
    return {"coroutines",
            {"migrating", "from-main", "shared"},
            {"pthreads", "Boost.Fiber", "Go", "tokio"},
            rows};
}

Suite patterns() {
    const Baseline best{"best"}, go{"Go", "Go"}, bare{"bare", "bare"};
    std::vector<Row> rows;
    auto on_one_and_two = [&](const std::string &name, const Baseline &base, double target) {
        for (unsigned workers : {1U, 2U})
            rows.push_back({name + "_" + std::to_string(workers), name, workers, base, target});
    };
    for (const char *name : {"job_each", "job_batch", "job_futures"}) on_one_and_two(name, go, 2);
    rows.push_back({"job_on_thread", "job_on_thread", 2, {"pthreads", "pthreads"}, 0});
    on_one_and_two("service", best, 0);
    for (const char *name : {"publish_10", "publish_100K", "publish_wild"})
        rows.push_back({name, name, 1, budget(50e-9), 1});
    rows.push_back({"publish_fan", "publish_fan", 1, best, 0});
    rows.push_back({"publish_both", "publish_both", 2, best, 0});
    for (const char *name : {"publish_queued", "group"}) on_one_and_two(name, best, 0);
    rows.push_back({"stream", "stream", 1, budget(10e-9), 1});
    for (const char *name : {"buffer", "flat_map", "map_parallel"}) on_one_and_two(name, best, 0);
    rows.push_back({"slot", "slot", 2, budget(10e-9), 1});
    rows.push_back({"slots", "slots", 2, bare, 0});
    rows.push_back({"slot_1", "slot", 1, best, 0});
    rows.push_back({"slot_shared", "slot_shared", 2, best, 0});
    return {"patterns", {"from-main", "shared", "bare"}, {"pthreads", "Go"}, rows};
}

Suite network() {
    const Baseline best{"best"}, epoll{"epoll", "epoll"};
    return {"network",
            {"deadlines", "migrating", "from-main", "shared", "on-threads"},
            {"epoll", "threads", "libuv", "Go", "tokio"},
            {
                {"reply_1", "reply", 1, epoll, within(1.05)},
                {"reply_2", "reply", 2, epoll, within(1.05)},
                {"lone_reply", "lone_reply", 1, epoll, 0},
                {"rare_reply", "rare_reply", 2, epoll, 0},
                {"connect_1", "connect", 1, epoll, 0},
                {"connect_2", "connect", 2, epoll, 0},
                {"connect_cpu", "connect_cpu", 2, epoll, 0},
                {"bulk", "bulk", 1, epoll, 0},
                {"idle_memory", "idle_memory", 2, {"Go", "Go"}, 0, 1, true},
                {"idle_sockets_cpu", "idle_cpu", 2, budget(0.0002), 1},
                {"busy_p99", "busy_p99", 2, best, 2},
                {"busy_fib", "busy_fib", 2, best, 0},
            }};
}

Suite adapters() {
    std::vector<Row> rows;
    for (std::string client : {"curl", "redis", "postgres", "amqp"})
        for (std::string callers : {"1", "64", "1000"}) {
            const Baseline threads{"threads", "on-threads"};
            double target = callers == "1" ? within(1.1) : client == "redis" ? 2 : 1;
            rows.push_back({joined({client, callers}, "_"), joined({client, callers, "time"}, "/"),
                            2, threads, target});
            rows.push_back({joined({client, callers, "p99"}, "_"),
                            joined({client, callers, "p99"}, "/"), 2, threads, 0});
        }
    return {"adapters", {"migrating"}, {}, rows};
}

void add_sorts(std::vector<Row> &rows) {
    const std::vector<std::pair<std::string, std::string>> counts{
        {"100", "100"}, {"10K", "10000"}, {"10M", "10000000"}, {"100M", "100000000"}};
    for (std::string kernel : {"key", "compare"})
        for (std::string shape : {"random", "sorted", "descending", "few"})
            for (const auto &[label, count] : counts) {
                const char *peer = kernel == "key" ? "rayon" : "serial";
                rows.push_back({joined({kernel, shape, label}, "_"),
                                joined({kernel, count, shape}, "/"),
                                2,
                                {kernel == "key" ? "rayon" : "qsort", peer},
                                kernel == "key" ? 2. : 3.});
            }
}

Suite algorithms() {
    const Baseline best{"best"}, serial{"serial", "serial"};
    const double level = within(1.1);
    std::vector<Row> rows{
        {"map_100", "map/100/0", 2, serial, level},
        {"map_2000", "map/2000/0", 2, serial, level},
        {"map_10M", "map/10000000/0", 2, best, 0},
        {"map_heavy", "map/100000/100", 2, serial, 1.9},
        {"sum_1000", "sum/1000/0", 2, serial, 0},
        {"find_5000", "find/5000/0", 2, serial, level},
        {"find_heavy", "find/300000/100", 2, serial, 1.9},
        {"scan_1000", "scan/1000/0", 2, serial, level},
        {"scan_10K", "scan/10000/0", 2, serial, 0},
        {"scan_10M", "scan/10000000/0", 2, best, 2},
        {"filter_1000", "filter/1000/0", 2, serial, level},
        {"filter_10M", "filter/10000000/0", 2, best, 2},
        {"filter_heavy", "filter/100000/100", 2, serial, 1.9},
        {"tiles_2500", "transpose/2500/0", 2, serial, level},
        {"tiles_9M", "transpose/9000000/0", 2, best, 2},
        {"tiles_heavy", "transpose/90000/100", 2, serial, 1.9},
        {"pipeline_100", "pipeline/100/0", 2, best, 2},
        {"pipeline_100K", "pipeline/100000/0", 2, best, 2},
        {"pipeline_1us", "pipeline/10000/500", 2, serial, 0},
        {"pipeline_heavy", "pipeline/1000/20000", 2, serial, 1.9},
        {"graph_100", "graph/100/0", 2, best, 2},
        {"graph_90K", "graph/90000/0", 2, best, 2},
        {"graph_1us", "graph/10000/500", 2, serial, 0},
        {"graph_heavy", "graph/2500/20000", 2, serial, 1.9},
    };
    add_sorts(rows);
    return {"algorithms", {"in-task", "shared", "serial"}, {"OpenMP", "oneTBB", "rayon"}, rows};
}

} // namespace

std::vector<Suite> all_suites() {
    return {fork_join(), coroutines(), patterns(), network(), adapters(), algorithms()};
}
