#include "os/cgroup.h"

#include <limits.h>

#include "support/system.h"
#include "support/work.h"

#define V2_MOUNT "30 23 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw\n"

static unsigned limit(void) { return tine__cgroup_cpu_limit(""); }

static void describe_process(const char *groups, const char *mounts) {
    write_fake_file("proc/self/cgroup", groups);
    write_fake_file("proc/self/mountinfo", mounts);
}

static unsigned workers_under_quota(const char *quota) {
    write_fake_file("sys/fs/cgroup/app/cpu.max", quota);
    tine_pool *pool = new_pool((tine_pool_options){0});
    unsigned workers = describe(pool).workers;
    CHECK_EQUAL(describe(pool).pinned, workers == 8 ? 8 : 0);
    tine_pool_free(pool);
    return workers;
}

TEST_ONCE(pool_size_is_the_quota_rounded_up_within_the_mask) {
    pretend_machine("core:8 pu:1", "0-7");
    describe_process("0::/app\n", V2_MOUNT);
    CHECK_EQUAL(workers_under_quota("50000 100000\n"), 1);
    CHECK_EQUAL(workers_under_quota("150000 100000\n"), 2);
    CHECK_EQUAL(workers_under_quota("400000 100000\n"), 4);
    CHECK_EQUAL(workers_under_quota("6400000 100000\n"), 8);
    CHECK_EQUAL(workers_under_quota("max 100000\n"), 8);
}

TEST_ONCE(smallest_quota_of_any_ancestor_applies) {
    describe_process("0::/a/b:c/d\n", V2_MOUNT);
    write_fake_file("sys/fs/cgroup/a/b:c/d/cpu.max", "max 100000\n");
    CHECK_EQUAL(limit(), UINT_MAX);
    write_fake_file("sys/fs/cgroup/a/b:c/cpu.max", "700000 100000\n");
    CHECK_EQUAL(limit(), 7);
    write_fake_file("sys/fs/cgroup/a/cpu.max", "150000 50000\n");
    CHECK_EQUAL(limit(), 3);
    write_fake_file("sys/fs/cgroup/cpu.max", "200000 100000\n");
    CHECK_EQUAL(limit(), 2);
    write_fake_file("sys/fs/cpu.max", "100000 100000\n"); /* above the mount */
    CHECK_EQUAL(limit(), 2);
}

TEST_ONCE(v1_quota_is_read_from_a_container_mount_beside_v2) {
    describe_process("5:cpuset:/other\n4:cpu,cpuacct:/docker/x/job\n0::/\n", V2_MOUNT
                     "31 23 0:27 / /sets rw - cgroup cgroup rw,cpuset\n"
                     "32 23 0:28 /docker/xy /wrong rw - cgroup cgroup rw,cpu,cpuacct\n"
                     "33 23 0:28 /docker/x /my\\040cpu rw - cgroup cgroup rw,cpu,cpuacct\n");
    write_fake_file("sys/fs/cgroup/cpu.max", "100000 100000\n");
    write_fake_file("wrong/cpu.cfs_quota_us", "100000\n");
    write_fake_file("wrong/cpu.cfs_period_us", "100000\n");
    write_fake_file("my cpu/job/cpu.cfs_quota_us", "-1\n");
    write_fake_file("my cpu/job/cpu.cfs_period_us", "100000\n");
    CHECK_EQUAL(limit(), UINT_MAX);
    write_fake_file("my cpu/cpu.cfs_quota_us", "250000\n");
    write_fake_file("my cpu/cpu.cfs_period_us", "100000\n");
    CHECK_EQUAL(limit(), 3);
}

TEST_ONCE(malformed_cgroup_files_mean_no_quota) {
    static const char *const quotas[] = {"", "100000", "100000 0\n", "-5 100000\n", "soon\n"};
    describe_process("0::/\n", V2_MOUNT);
    for (size_t i = 0; i < COUNT_OF(quotas); i++) {
        write_fake_file("sys/fs/cgroup/cpu.max", quotas[i]);
        CHECK_EQUAL(limit(), UINT_MAX);
    }
    write_fake_file("sys/fs/cgroup/cpu.max", "100000 100000\n");
    describe_process("0::/\n", "\n - \n1 2 - cgroup2\n1 - cgroup\n");
    CHECK_EQUAL(limit(), UINT_MAX);
    describe_process("\n:\nnonsense", V2_MOUNT);
    CHECK_EQUAL(limit(), UINT_MAX);
}
