// Runs every cell of the table in turn, for several rounds, and prints ratios of the best times.
#include <benchmark/benchmark.h>

#include <array>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <map>
#include <unistd.h>

#include "process.hpp"
#include "rows.hpp"

namespace {

// A peer whose run takes longer than this, and this many times as long as tine's, runs only once.
constexpr std::chrono::seconds slow_run{2};
constexpr double hopeless_ratio = 4;

struct Cell {
    Outcome best;
    bool settled = false;
    bool has_figure() const { return best.failure.empty() && best.figure > 0; }
};

std::map<std::string, Cell> cells; // by "row/column"

// The table is the report.
struct Progress : benchmark::BenchmarkReporter {
    int round = 1, rounds = 3;
    bool ReportContext(const Context &) override { return true; }
    void ReportRuns(const std::vector<Run> &runs) override {
        if (isatty(STDERR_FILENO))
            fprintf(stderr, "\r\33[Kround %d of %d: %s", round, rounds,
                    runs[0].run_name.function_name.c_str());
    }
    void Finalize() override {
        if (isatty(STDERR_FILENO)) fputs("\r\33[K", stderr);
    }
};

void enter(const Row &row, const std::string &column, const std::string &program,
           const std::string &case_name, unsigned copies) {
    std::string name = row.name + "/" + column;
    if (cells[name].settled) return;
    auto run = [=](benchmark::State &state) {
        Cell &cell = cells[name], &tine = cells[row.name + "/tine"];
        for ([[maybe_unused]] auto iteration : state) {
            auto began = std::chrono::steady_clock::now();
            Outcome outcome = run_contender(program, case_name, row.workers, copies);
            bool slow = std::chrono::steady_clock::now() - began > slow_run;
            bool failed = !outcome.failure.empty();
            if (failed || !cell.has_figure() || outcome.figure < cell.best.figure)
                cell.best = outcome;
            cell.settled = failed || (slow && tine.has_figure() &&
                                      outcome.figure > hopeless_ratio * tine.best.figure);
            state.SetIterationTime(outcome.figure);
            if (failed) state.SkipWithError(outcome.failure.c_str());
        }
    };
    benchmark::RegisterBenchmark(name.c_str(), run)->UseManualTime()->Iterations(1);
}

void enter(const Suite &suite) {
    for (const Row &row : suite.rows) {
        const Baseline &base = row.baseline;
        if (base.contender.empty())
            cells[row.name + "/baseline"].best.figure = base.seconds;
        else
            enter(row, "baseline", suite.name + "_" + base.contender,
                  base.case_name.empty() ? row.case_name : base.case_name, 1);
        for (const std::string &contender : suite.contenders)
            enter(row, contender, suite.name + "_" + contender, row.case_name, row.copies);
    }
}

std::string format(const char *unit, double value) {
    std::array<char, 32> text{};
    snprintf(text.data(), text.size(), "%.*f%s", value < 10 ? 2 : value < 100 ? 1 : 0, value, unit);
    return text.data();
}

std::string time_of(const Cell &cell) {
    double seconds = cell.best.figure;
    if (!cell.has_figure()) return cell.best.failure;
    return seconds < 1e-6   ? format(" ns", seconds * 1e9)
           : seconds < 1e-3 ? format(" us", seconds * 1e6)
                            : format(" ms", seconds * 1e3);
}

std::string ratio(const Cell &cell, const Cell &tine) {
    if (!cell.has_figure() || !tine.has_figure()) return time_of(cell);
    return format("", cell.best.figure / tine.best.figure);
}

// Returns whether tine ran right in every row.
bool print_row(const Suite &suite, const Row &row) {
    const Cell &tine = cells[row.name + "/tine"], &base = cells[row.name + "/baseline"];
    bool any_ran = false, right = tine.best.failure.empty();
    for (const std::string &contender : suite.contenders) {
        const Cell &cell = cells[row.name + "/" + contender];
        any_ran |= !time_of(cell).empty();
        right &= cell.best.failure != "WRONG";
    }
    if (!any_ran) return true;
    bool missed = base.has_figure() && base.best.figure < row.target * tine.best.figure;
    printf("%-20s %9s  %-6s %7s %5s%s", row.name.c_str(), time_of(tine).c_str(),
           row.baseline.label.c_str(), ratio(base, tine).c_str(),
           row.target > 0 ? format("", row.target).c_str() : "", missed ? "*" : " ");
    for (size_t i = 1; i < suite.contenders.size(); i++)
        printf(" %*s", std::max(7, static_cast<int>(suite.contenders[i].size())),
               ratio(cells[row.name + "/" + suite.contenders[i]], tine).c_str());
    puts("");
    return right;
}

bool print(const Suite &suite) {
    printf("%-20s %9s  %-14s %6s", suite.name.c_str(), "tine", "baseline", "target");
    for (size_t i = 1; i < suite.contenders.size(); i++)
        printf(" %7s", suite.contenders[i].c_str());
    puts("");
    bool right = true;
    for (const Row &row : suite.rows) right &= print_row(suite, row);
    return right;
}

void usage() {
    puts("usage: bench [FILTER] [--rounds=N] [Google Benchmark's options]\n"
         "FILTER is a regular expression over ROW/COLUMN/, such as 'fib' or "
         "'uts.*/(baseline|tine)/'.\n"
         "--benchmark_list_tests lists the names.");
}

} // namespace

int main(int argc, char **argv) {
    benchmark::Initialize(&argc, argv, usage);
    Progress progress;
    std::string filter = ".";
    for (int i = 1; i < argc; i++) {
        if (strncmp(argv[i], "--rounds=", 9) == 0)
            progress.rounds = static_cast<int>(strtol(argv[i] + 9, nullptr, 10));
        else
            filter = argv[i];
    }
    if (progress.rounds < 1 || filter.rfind("--", 0) == 0) return usage(), 2;

    const std::vector<Suite> suites = all_suites();
    for (; progress.round <= progress.rounds; progress.round++) {
        benchmark::ClearRegisteredBenchmarks();
        for (const Suite &suite : suites) enter(suite);
        if (benchmark::RunSpecifiedBenchmarks(&progress, filter) > 0) continue;
        if (progress.round == 1) return 2;
        break;
    }
    bool right = true;
    for (const Suite &suite : suites) right &= print(suite);
    puts("\nA ratio is that column's time over tine's: above 1, tine is faster. * marks a missed "
         "target.");
    return right ? 0 : 1;
}
