#include "os/cgroup.h"

#include <limits.h>
#include <stdio.h>

#include "base/basics.h"

static FILE *open_in(const char *directory, const char *name) {
    char path[PATH_MAX];
    int length = snprintf(path, sizeof path, "%s/%s", directory, name);
    return length < PATH_MAX ? fopen(path, "re") : NULL;
}

/* Reads the first two numbers of a file. One that is missing, or is "max", reads as 0. */
static void read_numbers(const char *directory, const char *name, long long numbers[2]) {
    char line[64] = "", *rest;
    FILE *file = open_in(directory, name);
    if (file && !fgets(line, sizeof line, file)) *line = '\0';
    if (file) fclose(file);
    numbers[0] = strtoll(line, &rest, 10);
    numbers[1] = strtoll(rest, NULL, 10);
}

static unsigned limit_of_group(const char *directory, bool v2) {
    long long numbers[2];
    read_numbers(directory, v2 ? "cpu.max" : "cpu.cfs_quota_us", numbers);
    long long quota = numbers[0], period = numbers[1];
    if (quota > 0 && !v2) {
        read_numbers(directory, "cpu.cfs_period_us", numbers);
        period = numbers[0];
    }
    if (quota <= 0 || period <= 0) return UINT_MAX;
    return (unsigned)MIN((quota - 1) / period + 1, UINT_MAX);
}

static bool lists_cpu(char *comma_separated) {
    for (char *word; (word = strsep(&comma_separated, ",\n"));)
        if (strcmp(word, "cpu") == 0) return true;
    return false;
}

/* Finds the group that controls CPU time. Lines read "ID:CONTROLLERS:PATH"; v2's has no
 * controllers, and counts only if no v1 hierarchy has claimed this one. */
static bool find_group(const char *root, char group[PATH_MAX], bool *v2) {
    FILE *file = open_in(root, "proc/self/cgroup");
    if (!file) return false;
    bool found = false;
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, file) > 0;) {
        char *path = line;
        strsep(&path, ":");
        char *controllers = strsep(&path, ":");
        if (!path) continue;
        bool unified = !*controllers;
        if (unified ? found : !lists_cpu(controllers)) continue;
        found = snprintf(group, PATH_MAX, "%s", strsep(&path, "\n")) < PATH_MAX;
        *v2 = unified;
    }
    free(line);
    fclose(file);
    return found;
}

/* mountinfo writes space, tab, newline and backslash as \ooo. */
static char *unescape(char *field) {
    char *out = field;
    for (const char *in = field; *in; in++) {
        if (*in == '\\' && strspn(in + 1, "01234567") >= 3) {
            *out++ = (char)((in[1] - '0') << 6 | (in[2] - '0') << 3 | (in[3] - '0'));
            in += 3;
        } else {
            *out++ = *in;
        }
    }
    *out = '\0';
    return field;
}

/* A line reads "ID PARENT DEVICE TOP MOUNT-POINT ... - TYPE SOURCE OPTIONS", where TOP is the group
 * that appears at the mount point: in a container, often the container's own. */
static unsigned limit_under_mount(const char *root, char *line, const char *group, bool v2) {
    char *options = strstr(line, " - ");
    if (!options) return UINT_MAX;
    *options = '\0';
    options += strlen(" - ");
    const char *type = strsep(&options, " ");
    strsep(&options, " ");
    if (strcmp(type, v2 ? "cgroup2" : "cgroup") != 0 || !(v2 || lists_cpu(options)))
        return UINT_MAX;

    char *fields[5];
    for (int i = 0; i < 5; i++) fields[i] = strsep(&line, " ");
    if (!fields[4]) return UINT_MAX;
    const char *top = unescape(fields[3]), *mount_point = unescape(fields[4]);
    size_t hidden = strcmp(top, "/") == 0 ? 0 : strlen(top);
    if (strncmp(group, top, hidden) != 0 || (group[hidden] && group[hidden] != '/'))
        return UINT_MAX;

    char directory[PATH_MAX];
    if (snprintf(directory, PATH_MAX, "%s%s%s", root, mount_point, group + hidden) >= PATH_MAX)
        return UINT_MAX;
    char *below_mount = directory + strlen(root) + strlen(mount_point);
    for (unsigned smallest = UINT_MAX;;) {
        unsigned limit = limit_of_group(directory, v2);
        smallest = MIN(smallest, limit);
        char *slash = strrchr(below_mount, '/');
        if (!slash) return smallest;
        *slash = '\0';
    }
}

unsigned tine__cgroup_cpu_limit(const char *root) {
    char group[PATH_MAX];
    bool v2 = false;
    FILE *mounts = find_group(root, group, &v2) ? open_in(root, "proc/self/mountinfo") : NULL;
    if (!mounts) return UINT_MAX;
    unsigned smallest = UINT_MAX;
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, mounts) > 0;) {
        unsigned limit = limit_under_mount(root, line, group, v2);
        smallest = MIN(smallest, limit);
    }
    free(line);
    fclose(mounts);
    return smallest;
}
