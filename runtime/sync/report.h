#ifndef TINE_SYNC_REPORT_H
#define TINE_SYNC_REPORT_H

#include <stdio.h>

#include "base/basics.h"

/* The last resort for a failure that nobody collected. */
__attribute__((cold)) static inline void report_lost_failure(const char *what, const char *name,
                                                             int error) {
    char number[16];
    snprintf(number, sizeof number, "%d", error);
    const char *meaning = error == INT_MIN ? NULL : strerrordesc_np(-error);
    complain(what, name, " failed, and nobody collected the error: ", number, meaning ? ", " : "",
             meaning ? meaning : "");
}

#endif
