/* Stand-ins for the system, linked with --wrap. Each passes calls through until it is set. */
#ifndef TESTS_SYSTEM_H
#define TESTS_SYSTEM_H

#include <netdb.h>

#include "os/thread.h"

extern struct fake_system {
    atomic_long fail_at;      /* the k-th allocation, mapping or thread creation from now fails */
    atomic_bool keep_failing; /* and so do all later ones */
    atomic_long failures;     /* that were injected */
    atomic_size_t allocated;  /* bytes ever asked for */
    atomic_bool refuse_threads;
    atomic_bool refuse_pins;     /* binding a thread fails */
    const struct cpu_mask *mask; /* what threads appear to be allowed; binding is then only noted */
    struct cpu_mask bound_to;    /* the CPUs of those bindings that named a single CPU */
    atomic_bool ignore_guard_advice; /* as qemu-user does */
    const char *cgroup_root;
    int (*look_up)(const char *host, struct addrinfo **out); /* in place of getaddrinfo */
} fake;

/* Builds a mask from a list such as "0-3,8". */
struct cpu_mask mask_of(const char *list);

struct cpu_mask own_mask(void);

/* For fake.look_up: a list of those IPv4 or IPv6 addresses, which ends in NULL. */
struct addrinfo *addresses_of(const char *const *numbers);

/* Makes hwloc describe that machine, and threads appear to be allowed the CPUs in `list`. */
void pretend_machine(const char *synthetic, const char *list);

/* Writes a file, and the folders above it, under a temporary fake.cgroup_root. */
void write_fake_file(const char *path, const char *text);

/* What /proc says about this process's threads whose names begin with `prefix`. */
struct threads {
    unsigned count, sleeping;
    long context_switches;
    pid_t ids[128];
};
struct threads threads_named(const char *prefix);

unsigned count_entries(const char *folder);
unsigned count_mappings(void);

/* A field of /proc/self/status that is in KiB, such as "VmRSS:". */
long status_kib(const char *name);

#endif
