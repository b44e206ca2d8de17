/* Futures: a value or an error that arrives once.
 *
 * A call that returns a future gives the caller a reference to free; none consumes one. It returns
 * NULL if memory is short, and every call treats NULL as a future that failed with -ENOMEM.
 *
 * A future owns its value: `drop`, unless NULL, gets it when the last reference goes, whether or
 * not anybody was still waiting. Waiters and callbacks only borrow what the value points to. */
#ifndef TINE_FUTURE_H
#define TINE_FUTURE_H

#include "scope.h"

typedef struct tine_future tine_future;
typedef void tine_drop(void *value);

/* A future for a value of `size` bytes, to be completed by hand. If it is still pending when its
 * last reference goes, it fails with -EPIPE. */
TINE__API tine_future *tine_promise(size_t size, tine_drop *drop);

/* Runs fn as a coroutine of the scope. It fills `out` and returns 0, or returns an error; that
 * fails the future and not the scope. */
TINE__API tine_future *tine_async(tine_scope *scope, size_t size, tine_drop *drop,
                                  int (*fn)(void *out, void *arg), void *arg);

/* Each returns 0 if it is the first to complete the future, and then runs its listeners; else
 * -EALREADY, and the value stays the caller's. -EINVAL: no value, an error that is not negative, or
 * a value for a future that is not a promise. */
TINE__API int tine_future_complete(tine_future *promise, const void *value);
TINE__API int tine_future_fail(tine_future *future, int error);

/* Fails it with -ECANCELED. Failing a future from tine_async also cancels its call. */
TINE__API int tine_future_cancel(tine_future *future);

/* Copies the value to *value, unless that is NULL. May wait.
 * Returns 0, the future's error, -ETIMEDOUT or -ECANCELED. */
TINE__API int tine_future_await(tine_future *future, void *value, tine_time deadline);

TINE__API bool tine_future_is_done(tine_future *future);

/* Returns the future, with one more reference. */
TINE__API tine_future *tine_future_retain(tine_future *future);
TINE__API void tine_future_free(tine_future *future);

/* Calls one of the two, if it is not NULL, once: in whoever completes the future, or here if that
 * has happened; but inside 16 nested listeners, after the innermost. The same goes for the
 * callbacks below. Returns 0 or -ENOMEM. */
TINE__API int tine_future_listen(tine_future *future,
                                 void (*on_success)(const void *value, void *ctx),
                                 void (*on_failure)(int error, void *ctx), void *ctx);

/* What fn makes of the value, or else the error of `future`. */
TINE__API tine_future *tine_future_then(tine_future *future, size_t size, tine_drop *drop,
                                        int (*fn)(void *out, const void *value, void *ctx),
                                        void *ctx);

/* What fn makes of both values, or else the first error. */
TINE__API tine_future *
tine_future_combine(tine_future *first, tine_future *second, size_t size, tine_drop *drop,
                    int (*fn)(void *out, const void *first, const void *second, void *ctx),
                    void *ctx);

/* The value of `future`, or else what fn makes of its error. */
TINE__API tine_future *tine_future_recover(tine_future *future,
                                           int (*fn)(void *out, int error, void *ctx), void *ctx);

/* Succeeds, with no value, when all have; or else has the first error. */
TINE__API tine_future *tine_future_all(tine_future *const *futures, size_t count);

/* The size_t index of the first to succeed; or else the last error, or -EINVAL if count is 0. */
TINE__API tine_future *tine_future_any(tine_future *const *futures, size_t count);

/* The outcome of `future`, or else -ETIMEDOUT at the deadline. A coroutine of `scope` keeps the
 * time. `future` itself goes on. */
TINE__API tine_future *tine_future_timeout(tine_scope *scope, tine_future *future,
                                           tine_time deadline);

#endif
