/* Where workers go and whom they rob first, from hwloc's picture of the machine.
 * A NULL topology stands for one in which every CPU is as near as any other. */
#ifndef TINE_OS_TOPOLOGY_H
#define TINE_OS_TOPOLOGY_H

#include "os/thread.h"

struct hwloc_topology;

/* The part of the machine inside `mask`, or NULL if hwloc cannot describe all of it. Changes no
 * thread's affinity. hwloc's own variables, such as HWLOC_SYNTHETIC, apply. */
struct hwloc_topology *tine__topology_load(const struct cpu_mask *mask);
void tine__topology_free(struct hwloc_topology *topology);

/* Chooses a CPU for each worker: one on every core before a second on any, beginning with the core
 * of `first_cpu`, and round again if the CPUs run out. */
void tine__topology_plan_pins(struct hwloc_topology *topology, const struct cpu_mask *mask,
                              int first_cpu, unsigned workers, unsigned *cpus);

/* Lists the workers other than `thief`, nearest first. Equally near ones follow on from the thief's
 * own number, so that neighbours begin with different victims. */
void tine__topology_order_victims(struct hwloc_topology *topology, const unsigned *cpus,
                                  unsigned workers, unsigned thief, uint16_t *victims);

#endif
