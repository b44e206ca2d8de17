#ifndef TINE_ADAPTERS_TEXT_H
#define TINE_ADAPTERS_TEXT_H

#include "base/basics.h"

/* `size` zeroed bytes, and behind them copies of the strings, which are pointed there. The list
 * ends in NULL, and a string may be NULL. */
static inline void *allocate_with_texts(size_t size, const char **const *texts) {
    size_t total = size;
    for (size_t i = 0; texts[i]; i++) total += *texts[i] ? strlen(*texts[i]) + 1 : 0;
    char *memory = allocate_lines(total);
    for (size_t i = 0; memory && texts[i]; i++) {
        if (!*texts[i]) continue;
        size_t length = strlen(*texts[i]) + 1;
        *texts[i] = memcpy(memory + size, *texts[i], length);
        size += length;
    }
    return memory;
}

#endif
