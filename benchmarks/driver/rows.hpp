// The rows of the table, and who takes part in them.
#ifndef ROWS_HPP
#define ROWS_HPP

#include <string>
#include <vector>

// What tine is compared with: a run of one case by one contender, a fixed figure, or else the
// best of the suite's peers.
struct Baseline {
    std::string label;
    std::string contender{};
    std::string case_name{}; // the row's own if empty
    double figure = 0;
};

struct Row {
    std::string name;
    std::string case_name;
    unsigned workers;
    Baseline baseline;
    double target; // how many times as fast as the baseline tine should be; 0 for no target
    unsigned copies = 1;
    bool is_bytes = false;        // rather than seconds
    std::string subject = "tine"; // the contender that the others are compared with
};

struct Suite {
    std::string name;                  // its programs are NAME_CONTENDER, beside the driver
    std::vector<std::string> variants; // of tine, besides the plain one
    std::vector<std::string> peers;
    std::vector<Row> rows;
};

std::vector<Suite> all_suites();

#endif
