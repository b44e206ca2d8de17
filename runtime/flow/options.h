/* Options that several of the patterns have. */
#ifndef TINE_FLOW_OPTIONS_H
#define TINE_FLOW_OPTIONS_H

#include <tine/coroutine.h>
#include <tine/overflow.h>

#include "base/basics.h"

static inline bool is_valid_name(const char *name) {
    return !name || strnlen(name, TINE_NAME_MAX + 1) <= TINE_NAME_MAX;
}

/* `to` is zeroed. */
static inline void copy_name(char *to, const char *name) {
    if (name) memcpy(to, name, strlen(name) + 1);
}

static inline size_t capacity_or_default(size_t capacity) {
    return capacity ? capacity : TINE_DEFAULT_CAPACITY;
}

/* For a queue of anything but jobs. */
static inline bool is_valid_overflow(tine_overflow policy) {
    return (unsigned)policy < TINE_RUN_IN_CALLER;
}

#endif
