// The rows of the table, and who takes part in them.
#ifndef ROWS_HPP
#define ROWS_HPP

#include <string>
#include <vector>

// What tine is compared with: a run of one case by one contender, or else a fixed time.
struct Baseline {
    std::string label;
    std::string contender{};
    std::string case_name{}; // the row's own if empty
    double seconds = 0;
};

struct Row {
    std::string name;
    std::string case_name;
    unsigned workers;
    Baseline baseline;
    double target; // how many times as fast as the baseline tine should be; 0 for no target
    unsigned copies = 1;
};

struct Suite {
    std::string name;                    // its programs are NAME_CONTENDER, beside the driver
    std::vector<std::string> contenders; // tine first
    std::vector<Row> rows;
};

std::vector<Suite> all_suites();

#endif
