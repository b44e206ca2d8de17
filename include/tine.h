/* tine: a work-stealing runtime for C. This is the one header to include.
 *
 * No set-up call is needed, and every call works from any thread, task or coroutine. A call that
 * can fail returns 0 or a count, else -errno; nothing is reported through errno.
 *
 * A call that can wait takes a deadline, last. It returns -ECANCELED if the caller is cancelled,
 * and -ETIMEDOUT if it cannot succeed by the deadline; in both cases it had no effect. */
#ifndef TINE_H
#define TINE_H

#include <errno.h>
#include <poll.h>
#include <stdbool.h>

#include "tine/bus.h"
#include "tine/channel.h"
#include "tine/coroutine.h"
#include "tine/data.h"
#include "tine/executor.h"
#include "tine/fork.h"
#include "tine/future.h"
#include "tine/generator.h"
#include "tine/graph.h"
#include "tine/io.h"
#include "tine/locks.h"
#include "tine/loop.h"
#include "tine/net.h"
#include "tine/pipeline.h"
#include "tine/pool.h"
#include "tine/process.h"
#include "tine/queue.h"
#include "tine/reader.h"
#include "tine/ring.h"
#include "tine/scope.h"
#include "tine/select.h"
#include "tine/service.h"
#include "tine/sort.h"
#include "tine/stream.h"
#include "tine/time.h"

#endif
