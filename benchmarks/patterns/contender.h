/* What each contender in C or C++ provides. Go has the same cases and sizes. Each kernel does
 * `count` operations, and returns that number if all were right. */
#ifndef PATTERNS_CONTENDER_H
#define PATTERNS_CONTENDER_H

#include "timing.h"

#ifdef __cplusplus
extern "C" {
#endif

#define JOB_BATCH 1000
#define CAPACITY 1024 /* of every queue */
#define TOPICS 4
#define KEYS 64
#define CONCURRENCY 4
#define INNER_ITEMS 100
#define SLOT_BATCH 64

/* With as many jobs at once as there are workers. */
KERNEL long run_job_each(long count);      /* waits for each one's value before the next */
KERNEL long run_job_batch(long count);     /* waits for JOB_BATCH at a time, without values */
KERNEL long run_job_futures(long count);   /* submits JOB_BATCH, and then takes each one's value */
KERNEL long run_job_on_thread(long count); /* as run_job_each, on threads that may block */

KERNEL long run_service(long count); /* wakes it, and waits for its run */

/* A bus with `handlers` on each of `topics`, and `others` subscriptions that match none. With
 * `is_wild`, one pattern stands for all the topics. */
KERNEL void prepare_bus(int handlers, int others, bool is_wild);
KERNEL long run_publish(long count, int publishers); /* returns how many calls were made */
KERNEL long run_publish_queued(long count);          /* to one subscriber that has a queue */
KERNEL long run_group(long count);                   /* in order by key, CONCURRENCY at once */

/* Takes `count` numbers through the five operators of leaves.c, and returns their sum. */
KERNEL long run_stream(const long *numbers, long count);

/* These return the sum of the numbers, or of what `churn` makes of them. */
KERNEL long run_buffer(const long *numbers, long count);
KERNEL long run_flat_map(const long *numbers, long count); /* INNER_ITEMS from each stream */
KERNEL long run_map_parallel(const long *numbers, long count);

/* Each producer passes count / producers ones to one consumer, `batch` at a time. */
KERNEL long run_slots(long count, int batch, int producers);

/* In leaves.c, so that nobody can inline them. */
extern const char *const topics[TOPICS];
void name_other(char *name, size_t size, int index, bool may_be_wild);
int triple(void *out, const void *item, void *unused);
int add_one(void *out, const void *item, void *unused);
bool is_positive(const void *item, void *unused);
int add_to(void *sum, const void *item, void *unused);
int churn(void *out, const void *item, void *unused); /* takes about a microsecond */

#ifdef __cplusplus
}
#endif
#endif
