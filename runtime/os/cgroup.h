/* The CPU quota of this process's cgroup, which hwloc does not read. */
#ifndef TINE_OS_CGROUP_H
#define TINE_OS_CGROUP_H

/* The smallest quota on the group or any visible ancestor, under cgroup v1 or v2, in CPUs rounded
 * up; UINT_MAX if there is none. Paths are looked up under `root`, which is "" outside tests. */
unsigned tine__cgroup_cpu_limit(const char *root);

#endif
