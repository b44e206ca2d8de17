/* Makes ranges of a private mapping fault. A guard region (Linux 6.13) costs no mapping; where
 * there are none, mprotect costs two of the 65,530 that a process may have by default. */
#ifndef TINE_OS_GUARD_H
#define TINE_OS_GUARD_H

#include "base/basics.h"

#define GUARD_REFUSED (-1)

/* Returns how many mappings it took, or GUARD_REFUSED. It leaves some for the host. */
int tine__guard_install(char *start, size_t size);

/* After guards that took that many mappings have been unmapped. */
void tine__guard_forget(long mappings);

#endif
