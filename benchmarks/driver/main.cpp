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

std::map<std::string, Cell> cells; // by "suite/row/column"

std::string name_of(const Suite &suite, const Row &row, const std::string &column) {
    return suite.name + "/" + row.name + "/" + column;
}

std::vector<std::string> columns_of(const Suite &suite) {
    std::vector<std::string> columns = suite.variants;
    columns.insert(columns.end(), suite.peers.begin(), suite.peers.end());
    return columns;
}

void enter(const Suite &suite, const Row &row, const std::string &column,
           const std::string &contender, const std::string &case_name, unsigned copies) {
    std::string name = name_of(suite, row, column), own = name_of(suite, row, "tine");
    std::string program = suite.name + "_" + contender;
    if (cells[name].settled) return;
    auto run = [=](benchmark::State &state) {
        Cell &cell = cells[name], &tine = cells[own];
        for ([[maybe_unused]] auto iteration : state) {
            auto began = std::chrono::steady_clock::now();
            Outcome outcome = run_contender(program, case_name, row.workers, copies);
            bool slow = std::chrono::steady_clock::now() - began > slow_run;
            bool failed = !outcome.failure.empty();
            if (failed || !cell.has_figure() || outcome.figure < cell.best.figure)
                cell.best = outcome;
            cell.settled =
                failed || row.is_bytes ||
                (slow && tine.has_figure() && outcome.figure > hopeless_ratio * tine.best.figure);
            state.SetIterationTime(outcome.figure);
            if (failed) state.SkipWithError(outcome.failure.c_str());
        }
    };
    benchmark::RegisterBenchmark(name.c_str(), run)->UseManualTime()->Iterations(1);
}

void enter(const Suite &suite) {
    for (const Row &row : suite.rows) {
        const Baseline &base = row.baseline;
        if (!base.contender.empty())
            enter(suite, row, "baseline", base.contender,
                  base.case_name.empty() ? row.case_name : base.case_name, 1);
        enter(suite, row, "tine", row.subject, row.case_name, row.copies);
        for (const std::string &column : columns_of(suite))
            enter(suite, row, column, column, row.case_name, row.copies);
    }
}

Cell baseline_of(const Suite &suite, const Row &row) {
    if (!row.baseline.contender.empty()) return cells[name_of(suite, row, "baseline")];
    Cell base{{row.baseline.figure, ""}};
    if (base.has_figure()) return base;
    for (const std::string &peer : suite.peers) {
        const Cell &cell = cells[name_of(suite, row, peer)];
        if (cell.has_figure() && (!base.has_figure() || cell.best.figure < base.best.figure))
            base = cell;
    }
    return base;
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

int width_of(const std::string &column) { return std::max(7, static_cast<int>(column.size())); }

// Nothing if the filter left the row out. Clears `right` if tine failed or a result was wrong.
std::string line_of(const Suite &suite, const Row &row, bool &right) {
    const Cell &tine = cells[name_of(suite, row, "tine")], base = baseline_of(suite, row);
    bool missed = base.has_figure() && base.best.figure < row.target * tine.best.figure;
    std::string own =
        row.is_bytes && tine.has_figure() ? format(" B", tine.best.figure) : time_of(tine);
    bool any_ran = !own.empty();
    right &= tine.best.failure.empty();
    std::array<char, 128> text{};
    snprintf(text.data(), text.size(), "%-20s %9s  %-6s %7s %5s%s", row.name.c_str(), own.c_str(),
             row.baseline.label.c_str(), ratio(base, tine).c_str(),
             row.target > 0 ? format("", row.target).c_str() : "", missed ? "*" : " ");
    std::string line = text.data();
    for (const std::string &column : columns_of(suite)) {
        const Cell &cell = cells[name_of(suite, row, column)];
        any_ran |= !time_of(cell).empty();
        right &= cell.best.failure != "WRONG";
        snprintf(text.data(), text.size(), " %*s", width_of(column), ratio(cell, tine).c_str());
        line += text.data();
    }
    return any_ran ? line + "\n" : "";
}

bool print(const Suite &suite) {
    bool right = true;
    std::string lines;
    for (const Row &row : suite.rows) lines += line_of(suite, row, right);
    if (lines.empty()) return right;
    printf("%-20s %9s  %-14s %6s", suite.name.c_str(), "tine", "baseline", "target");
    for (const std::string &column : columns_of(suite)) printf(" %7s", column.c_str());
    printf("\n%s\n", lines.c_str());
    return right;
}

void usage() {
    puts("usage: bench [FILTER] [--rounds=N] [Google Benchmark's options]\n"
         "FILTER is a regular expression over SUITE/ROW/COLUMN/, such as 'fib' or "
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
    puts("A ratio is that column's figure over tine's: above 1, tine is faster. * marks a missed "
         "target.");
    return right ? 0 : 1;
}
