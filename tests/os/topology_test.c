#include "os/topology.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "support/system.h"
#include "support/test.h"

/* 16 CPUs, numbered so that siblings are adjacent. */
#define TWO_PACKAGES "package:2 l3:2 core:2 pu:2"
#define LARGE "package:2 numa:2 l3:4 core:4 pu:2"

static unsigned cpus[256];
static uint16_t victims[256];

static void plan(const char *machine, const char *list, int first_cpu, unsigned workers,
                 unsigned thief) {
    pretend_machine(machine, list);
    struct hwloc_topology *topology = tine__topology_load(fake.mask);
    CHECK(topology);
    tine__topology_plan_pins(topology, fake.mask, first_cpu, workers, cpus);
    tine__topology_order_victims(topology, cpus, workers, thief, victims);
    tine__topology_free(topology);
}

#define CHECK_LIST(element, ...)                                                       \
    do {                                                                               \
        const unsigned wanted[] = {__VA_ARGS__};                                       \
        for (size_t i = 0; i < COUNT_OF(wanted); i++) CHECK_EQUAL(element, wanted[i]); \
    } while (0)

TEST_ONCE(every_core_gets_a_worker_before_any_gets_two) {
    plan(TWO_PACKAGES, "0-15", 0, 10, 0);
    CHECK_LIST(cpus[i], 0, 2, 4, 6, 8, 10, 12, 14, 1, 3);
    /* Linux usually numbers the second threads after all the first ones. */
    plan("package:2 core:2 pu:2(indexes=0,4,1,5,2,6,3,7)", "0-7", 0, 8, 0);
    CHECK_LIST(cpus[i], 0, 1, 2, 3, 4, 5, 6, 7);
    CHECK_LIST(cpus[victims[i]], 4, 1, 5, 2, 3, 6, 7);
}

TEST_ONCE(small_pinned_pool_starts_at_the_callers_core) {
    plan(TWO_PACKAGES, "0-15", 13, 3, 0);
    CHECK_LIST(cpus[i], 12, 14, 0);
}

TEST_ONCE(pins_stay_inside_a_mask_with_holes_and_wrap_around) {
    plan(TWO_PACKAGES, "1,4-5,11,14", -1, 7, 1);
    CHECK_LIST(cpus[i], 1, 4, 11, 14, 5, 1, 4);
    CHECK_LIST(cpus[victims[i]], 4, 5, 1, 1, 11, 14);
}

/* In LARGE: 0 for a core, 1 for a cache, 2 for a NUMA node, 3 for a package, else 4. */
static unsigned distance(unsigned a, unsigned b) {
    return (unsigned)((a / 2 != b / 2) + (a / 8 != b / 8) + (a / 32 != b / 32) +
                      (a / 64 != b / 64));
}

TEST_ONCE(victims_on_128_cpus_go_by_core_cache_node_and_package) {
    for (unsigned thief = 0; thief < 128; thief += 9) {
        plan(LARGE, "0-127", 77, 128, thief);
        bool listed[128] = {0};
        listed[cpus[thief]] = true;
        for (unsigned i = 0, nearest = 0; i < 127; i++) {
            unsigned cpu = cpus[victims[i]];
            CHECK(!listed[cpu] && distance(cpus[thief], cpu) >= nearest);
            listed[cpu] = true;
            nearest = distance(cpus[thief], cpu);
        }
    }
}

TEST_ONCE(without_a_topology_cpus_and_victims_go_in_turn) {
    pretend_machine("pu:4", "2-3,70");
    CHECK(!tine__topology_load(fake.mask));
    tine__topology_plan_pins(NULL, fake.mask, 3, 4, cpus);
    CHECK_LIST(cpus[i], 3, 70, 2, 3);
    tine__topology_order_victims(NULL, cpus, 4, 2, victims);
    CHECK_LIST(victims[i], 3, 0, 1);
}

/* The filter makes any change of affinity fatal, even one that would be undone. */
static void load_where_affinity_is_frozen(void) {
    struct sock_filter program[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_sched_setaffinity, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {COUNT_OF(program), program};
    CHECK_EQUAL(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    CHECK_EQUAL(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), 0);
    struct cpu_mask mask = own_mask();
    struct hwloc_topology *topology = tine__topology_load(&mask);
    CHECK(topology);
    tine__topology_free(topology);
}

TEST_ONCE(loading_this_machines_topology_never_moves_the_caller) {
    CHECK_EQUAL(run_in_child(load_where_affinity_is_frozen).status, 0);
}
