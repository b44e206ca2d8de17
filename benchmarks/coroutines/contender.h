/* What each contender in C or C++ provides. Go and tokio have a main program of their own, with the
 * same cases and sizes. A kernel runs inside a coroutine, and returns a sum that is checked. */
#ifndef COROUTINES_CONTENDER_H
#define COROUTINES_CONTENDER_H

#include "timing.h"

#ifdef __cplusplus
extern "C" {
#endif

#define SPAWN_BATCH 1000
#define RING_SIZE 500
#define CHANNEL_CAPACITY 128
#define LOCKERS 100
#define SELECTED 4
#define BUSY_FIB 32

/* Each of these returns `count`, unless it says otherwise. */
KERNEL long run_yield(long count);       /* two coroutines for each worker */
KERNEL long run_spawn_each(long count);  /* waits for each before the next */
KERNEL long run_spawn_batch(long count); /* waits for SPAWN_BATCH at a time */
KERNEL long run_skynet(long leaves);     /* returns the sum of the leaves' numbers */
KERNEL long run_ping_pong(long count);
KERNEL long run_ring(long count);                  /* hops of one token */
KERNEL long run_buffered(long count, int parties); /* that many producers, and as many consumers */
KERNEL long run_mutex(long count);
KERNEL long run_future(long count); /* starts a call and awaits its value */
KERNEL long run_select(long count); /* one consumer, and SELECTED buffered producers */
KERNEL long run_generator(long count);
KERNEL long
run_cancelled_timers(long count); /* a ping-pong in which each wait has a far deadline */

/* Calls measure() while `count` coroutines wait; or else, while they have yet to start. */
KERNEL void with_parked(long count, void (*measure)(void));
KERNEL void with_unstarted(long count, void (*measure)(void));

/* Sleeps without holding a worker. */
KERNEL void contender_sleep(int64_t nanoseconds);

/* Calls measure() while every worker computes fib(BUSY_FIB) with forks, again and again. */
KERNEL void with_saturation(void (*measure)(void));

#ifdef __cplusplus
}
#endif
#endif
