/* The default pool's options, from the environment. */
#ifndef TINE_SCHED_SETTINGS_H
#define TINE_SCHED_SETTINGS_H

#include <tine/pool.h>

/* Reads TINE_WORKERS and TINE_PIN. A bad value gets one line on stderr and changes nothing. */
void tine__read_settings(tine_pool_options *options);

#endif
