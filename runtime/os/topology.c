#include "os/topology.h"

#include <hwloc.h>
#include <hwloc/glibc-sched.h>

/* hwloc's x86 back end would otherwise move the caller from CPU to CPU. The rest is discovery that
 * tine has no use for, and that takes seconds on some large machines. */
#if HWLOC_API_VERSION >= 0x20800
#define LOAD_FLAGS                                                                \
    (HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING | HWLOC_TOPOLOGY_FLAG_NO_DISTANCES | \
     HWLOC_TOPOLOGY_FLAG_NO_MEMATTRS | HWLOC_TOPOLOGY_FLAG_NO_CPUKINDS)
#else
#define LOAD_FLAGS HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING
#endif

/* hwloc crashes on many of its own failed allocations, so it is not started near the limit. */
static bool has_memory_for_hwloc(void) {
    void *volatile headroom = malloc(16 * MIB);
    bool available = headroom != NULL;
    free(headroom);
    return available;
}

static bool restrict_to(hwloc_topology_t topology, const struct cpu_mask *mask) {
    hwloc_bitmap_t allowed = hwloc_bitmap_alloc();
    if (!allowed) return false;
    hwloc_cpuset_from_glibc_sched_affinity(topology, allowed, mask->sets, sizeof mask->sets);
    bool covered = hwloc_bitmap_isincluded(allowed, hwloc_topology_get_topology_cpuset(topology)) &&
                   hwloc_topology_restrict(topology, allowed, 0) == 0;
    hwloc_bitmap_free(allowed);
    return covered;
}

struct hwloc_topology *tine__topology_load(const struct cpu_mask *mask) {
    hwloc_topology_t topology;
    if (!has_memory_for_hwloc() || hwloc_topology_init(&topology) != 0) return NULL;
    if (hwloc_topology_set_flags(topology, LOAD_FLAGS) == 0 && hwloc_topology_load(topology) == 0 &&
        restrict_to(topology, mask))
        return topology;
    hwloc_topology_destroy(topology);
    return NULL;
}

void tine__topology_free(struct hwloc_topology *topology) {
    if (topology) hwloc_topology_destroy(topology);
}

/* 0 for the first usable hardware thread of a core, 1 for its second, and so on. */
static unsigned rank_in_core(hwloc_obj_t cpu) {
    return cpu->parent->type == HWLOC_OBJ_CORE ? cpu->sibling_rank : 0;
}

static unsigned list_cores_first(hwloc_topology_t topology, int first_cpu, unsigned wanted,
                                 unsigned *cpus) {
    unsigned total = (unsigned)hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_PU), listed = 0;
    hwloc_obj_t first = hwloc_get_pu_obj_by_os_index(topology, (unsigned)first_cpu);
    unsigned start = first ? first->logical_index - rank_in_core(first) : 0;
    for (unsigned rank = 0; listed < MIN(wanted, total); rank++)
        for (unsigned i = 0; i < total && listed < wanted; i++) {
            hwloc_obj_t cpu = hwloc_get_obj_by_type(topology, HWLOC_OBJ_PU, (start + i) % total);
            if (rank_in_core(cpu) == rank) cpus[listed++] = cpu->os_index;
        }
    return listed;
}

static unsigned list_by_number(const struct cpu_mask *mask, int first_cpu, unsigned wanted,
                               unsigned *cpus) {
    unsigned listed = 0;
    for (unsigned i = 0; i < MAX_CPUS && listed < wanted; i++) {
        unsigned cpu = ((unsigned)first_cpu + i) % MAX_CPUS;
        if (cpu_mask_has(mask, cpu)) cpus[listed++] = cpu;
    }
    return listed;
}

void tine__topology_plan_pins(struct hwloc_topology *topology, const struct cpu_mask *mask,
                              int first_cpu, unsigned workers, unsigned *cpus) {
    unsigned listed = topology ? list_cores_first(topology, first_cpu, workers, cpus)
                               : list_by_number(mask, first_cpu, workers, cpus);
    for (unsigned i = listed; i < workers; i++) cpus[i] = cpus[i - listed];
}

static bool contains(hwloc_obj_t part, unsigned cpu) {
    return hwloc_bitmap_isset(part->cpuset, cpu);
}

void tine__topology_order_victims(struct hwloc_topology *topology, const unsigned *cpus,
                                  unsigned workers, unsigned thief, uint16_t *victims) {
    if (!topology) {
        for (unsigned i = 1; i < workers; i++) *victims++ = (uint16_t)((thief + i) % workers);
        return;
    }
    /* A NUMA node hangs from the object that has its CPUs, so it is one of these steps too. */
    hwloc_obj_t part = hwloc_get_pu_obj_by_os_index(topology, cpus[thief]);
    for (hwloc_obj_t nearer = NULL; part; nearer = part, part = part->parent)
        for (unsigned i = 1; i < workers; i++) {
            unsigned victim = (thief + i) % workers;
            if (contains(part, cpus[victim]) && !(nearer && contains(nearer, cpus[victim])))
                *victims++ = (uint16_t)victim;
        }
}
