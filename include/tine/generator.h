/* Generators: a function, on a stack of its own, that hands values to its caller one at a time.
 * It runs only inside tine_generator_next and tine_generator_free, as part of their caller. */
#ifndef TINE_GENERATOR_H
#define TINE_GENERATOR_H

#include "detail/api.h"

typedef struct tine_generator tine_generator;

/* Zero means the default. */
typedef struct tine_generator_options {
    size_t stack_size; /* as for a scope's coroutines */
    uint64_t reserved[4];
} tine_generator_options;

/* Does not call fn yet. `options` may be NULL. Returns 0, -EINVAL or -ENOMEM. */
TINE__API int tine_generator_new(size_t item_size, int (*fn)(tine_generator *self, void *arg),
                                 void *arg, const tine_generator_options *options,
                                 tine_generator **out);

/* Runs fn until it yields, and stores the item unless `item` is NULL. Returns 0; or, once fn has
 * returned, its result if negative and -EPIPE if not; or -EBUSY from within fn. Two threads
 * must not call it at once. */
TINE__API int tine_generator_next(tine_generator *generator, void *item);

/* From fn, at any depth. Returns 0 when another item is wanted; or -ECANCELED if the generator is
 * being freed, and fn should clean up and return; or -EINVAL from anywhere else, or from inside a
 * fork, loop, listener or event handler. */
TINE__API int tine_generator_yield(tine_generator *self, const void *item);

/* Cancels fn's open scopes, and lets it run to its end if it has started. NULL is allowed. */
TINE__API void tine_generator_free(tine_generator *generator);

#endif
