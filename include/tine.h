/* tine: a work-stealing runtime for C. This is the one header to include.
 *
 * No set-up call is needed, and every call works from any thread or task. A call that can fail
 * returns 0 or a count, else -errno; nothing is reported through errno. */
#ifndef TINE_H
#define TINE_H

#include <errno.h>
#include <poll.h>
#include <stdbool.h>

#include "tine/fork.h"
#include "tine/loop.h"
#include "tine/pool.h"

#endif
