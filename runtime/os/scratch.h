#ifndef TINE_OS_SCRATCH_H
#define TINE_OS_SCRATCH_H

#include "base/basics.h"

/* Memory for free, or NULL, that is about to be written from end to end. It is aligned for any item
 * of `item_size`, up to a page. */
void *tine__scratch_new(size_t size, size_t item_size);

#endif
