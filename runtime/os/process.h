/* What the runtime needs from the process that hosts it. */
#ifndef TINE_OS_PROCESS_H
#define TINE_OS_PROCESS_H

/* Workers outlive dlclose, so their code must too. This holds in memory whichever object contains
 * tine: the shared library, or a plug-in that links the static one. */
void tine__stay_loaded(void);

#endif
