#include "process.hpp"

#include <algorithm>
#include <array>
#include <csignal>
#include <err.h>
#include <fcntl.h>
#include <filesystem>
#include <sys/wait.h>
#include <unistd.h>
#include <vector>

namespace {

constexpr unsigned time_limit_seconds = 60;
constexpr int wrong_result_status = 3, not_offered_status = 4;

struct Child {
    pid_t pid;
    int output;
};

Child start(const std::string &path, const std::string &case_name, const std::string &workers) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) err(1, "pipe");
    pid_t pid = fork();
    if (pid < 0) err(1, "fork");
    if (pid == 0) {
        dup2(ends[1], STDOUT_FILENO);
        dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
        alarm(time_limit_seconds);
        execl(path.c_str(), path.c_str(), case_name.c_str(), workers.c_str(), nullptr);
        _exit(1);
    }
    close(ends[1]);
    return {pid, ends[0]};
}

void finish(Child child, Outcome &outcome) {
    int status = 0;
    waitpid(child.pid, &status, 0);
    std::array<char, 64> text{};
    if (status == 0 && read(child.output, text.data(), text.size() - 1) > 0)
        outcome.figure = std::max(outcome.figure, std::stod(text.data()));
    else if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
        outcome.failure = "timeout";
    else if (WIFEXITED(status) && WEXITSTATUS(status) == wrong_result_status)
        outcome.failure = "WRONG";
    else if (WIFEXITED(status) && WEXITSTATUS(status) == not_offered_status)
        outcome.failure = "-";
    else
        outcome.failure = "crashed";
    close(child.output);
}

} // namespace

Outcome run_contender(const std::string &program, const std::string &case_name, unsigned workers,
                      unsigned copies) {
    auto path = std::filesystem::read_symlink("/proc/self/exe").replace_filename(program);
    if (!exists(path)) return {0, "missing"};
    std::vector<Child> children;
    for (unsigned i = 0; i < copies; i++)
        children.push_back(start(path, case_name, std::to_string(workers)));
    Outcome outcome;
    for (Child child : children) finish(child, outcome);
    return outcome;
}
