/* What a coroutine can ask about itself. A task gets the answers of the coroutine or thread that it
 * descends from, and a plain thread counts as a coroutine that is never cancelled. */
#ifndef TINE_COROUTINE_H
#define TINE_COROUTINE_H

#include "detail/api.h"

#define TINE_NAME_MAX 31

/* Lets whatever else is ready on this worker run. Returns 0 or -ECANCELED. */
TINE__API int tine_yield(void);

/* Whether a waiting call would return -ECANCELED. Cheap enough for each task of a fork tree. */
TINE__API bool tine_cancelled(void);

/* Copies the name. Returns 0, or -EINVAL if it is longer than TINE_NAME_MAX bytes. */
TINE__API int tine_set_name(const char *name);

/* The name that was set, else the scope's, else "". */
TINE__API const char *tine_name(void);

/* The key of a coroutine-local value is the address of one of these. */
typedef struct tine_local {
    void (*destroy)(void *value); /* gets a value other than NULL when its coroutine ends */
} tine_local;

/* NULL until it is set. */
TINE__API void *tine_local_get(const tine_local *key);

/* Does not destroy the value that it replaces. Returns 0, -EINVAL or -ENOMEM. */
TINE__API int tine_local_set(const tine_local *key, void *value);

#endif
