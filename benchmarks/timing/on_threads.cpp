#include "on_threads.hpp"

#include <sched.h>

unsigned worker_count;

void contender_run(unsigned workers, void (*fn)()) {
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    for (size_t cpu = CPU_SETSIZE; static_cast<unsigned>(CPU_COUNT(&cpus)) > workers;) {
        cpu--;
        CPU_CLR(cpu, &cpus);
    }
    sched_setaffinity(0, sizeof cpus, &cpus);
    worker_count = workers;
    fn();
}
