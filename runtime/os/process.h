/* What the runtime needs from the process that hosts it. */
#ifndef TINE_OS_PROCESS_H
#define TINE_OS_PROCESS_H

#include "base/basics.h"

/* Workers outlive dlclose, so their code must too. This holds in memory whichever object contains
 * tine: the shared library, or a plug-in that links the static one. */
void tine__stay_loaded(void);

/* Whether the next call may be used. */
bool tine__can_fence_others(void);

/* Returns when every other thread of the process has been through a full memory fence. */
void tine__fence_others(void);

/* Differs from one call, process and machine to the next. */
uint64_t tine__random_seed(void);

#endif
