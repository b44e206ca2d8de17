// Runs a contender in a process of its own, so that its threads cannot disturb the next one and
// its crash is only a cell of the table.
#ifndef PROCESS_HPP
#define PROCESS_HPP

#include <string>

struct Outcome {
    double figure = 0;   // what it printed; the largest, if several copies ran
    std::string failure; // missing, - (no such case), crashed, timeout or WRONG; empty on success
};

Outcome run_contender(const std::string &program, const std::string &case_name, unsigned workers,
                      unsigned copies);

#endif
