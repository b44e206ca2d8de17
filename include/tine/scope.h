/* Scopes. Each coroutine belongs to one, which waits for it, cancels it and keeps its failure. */
#ifndef TINE_SCOPE_H
#define TINE_SCOPE_H

#include "time.h"

typedef struct tine_scope tine_scope;

/* Zero means the default. */
typedef struct tine_scope_options {
    bool migrate;       /* its coroutines may resume on another thread after any waiting call */
    bool keep_going;    /* a failure does not cancel the rest */
    size_t stack_size;  /* 16 KiB to 1 GiB, rounded up to a power of two; default 256 KiB */
    tine_time deadline; /* when it is cancelled and fails with -ETIMEDOUT */
    const char *name;   /* of its coroutines; must last as long as the scope */
    uint64_t reserved[4];
} tine_scope_options;

/* Room for a scope, which must stay where it is until the scope is closed. */
typedef struct tine_scope_storage {
    uint64_t opaque[24];
} tine_scope_storage;

/* Opens a scope, nested in the caller's innermost one. The same thread, task or coroutine closes
 * it, innermost first. `options` may be NULL; a bad one aborts. */
TINE__API tine_scope *tine_scope_open(tine_scope_storage *storage,
                                      const tine_scope_options *options);

/* Opens a scope that hides cancellation from the caller, and from all it starts, until closed. */
TINE__API tine_scope *tine_shield_open(tine_scope_storage *storage);

/* Waits for the scope's coroutines, and cannot be cancelled. A failure that tine_scope_wait has not
 * returned passes to the enclosing scope or, with none, to stderr. */
TINE__API void tine_scope_close(tine_scope *scope);

/* Makes a scope on the heap, nested in no other. Returns 0, -EINVAL or -ENOMEM. */
TINE__API int tine_scope_new(const tine_scope_options *options, tine_scope **out);

/* As tine_scope_close, for a scope on the heap. Anyone but its coroutines may call it. */
TINE__API void tine_scope_free(tine_scope *scope);

/* Starts fn(arg) as a coroutine of the scope; a negative result is a failure. It runs even if the
 * scope is cancelled; but if there is no stack for it when its time comes, it does not, and the
 * scope fails with -ENOMEM. Never waits. Returns 0, -EINVAL or -ENOMEM. */
TINE__API int tine_spawn(tine_scope *scope, int (*fn)(void *arg), void *arg);

/* Waits until the scope has no coroutines. Returns 0, its first failure, or -EINPROGRESS at the
 * deadline. Only a wait for a scope on the heap ends early with -ECANCELED. One of its own
 * coroutines gets -EINVAL. */
TINE__API int tine_scope_wait(tine_scope *scope, tine_time deadline);

/* From now on the waits of its coroutines, and of nested scopes', give -ECANCELED. */
TINE__API void tine_scope_cancel(tine_scope *scope);

/* Cheap enough for each piece of a loop. */
TINE__API bool tine_scope_is_cancelled(tine_scope *scope);

/* TINE_SCOPE(name, options...);  declares `tine_scope *name`. Leaving the block closes it. */
#define TINE_SCOPE(...) TINE__SCOPE(__VA_ARGS__, )

/* Shields the rest of the block from cancellation. */
#define TINE_SHIELD TINE__SHIELD(TINE__PASTE(tine__shield_, __COUNTER__))

#include "detail/scope.h"

#endif
