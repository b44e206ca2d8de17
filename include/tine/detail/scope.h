/* The inline half of the scope macros. */
#ifndef TINE_DETAIL_SCOPE_H
#define TINE_DETAIL_SCOPE_H

#include "signature.h"

__attribute__((unused)) static inline void tine__leave_scope(tine_scope *const *scope) {
    tine_scope_close(*scope);
}

#ifdef __cplusplus
#define TINE__SCOPE_OPTIONS(...) __VA_ARGS__
#else
#define TINE__SCOPE_OPTIONS(...) .reserved = {0}, __VA_ARGS__ /* C11 has no empty braces */
#endif

#define TINE__SCOPE(name, ...)                                                           \
    tine_scope_storage tine__storage__##name;                                            \
    const tine_scope_options tine__options__##name = {TINE__SCOPE_OPTIONS(__VA_ARGS__)}; \
    __attribute__((cleanup(tine__leave_scope), unused)) tine_scope *const name =         \
        tine_scope_open(&tine__storage__##name, &tine__options__##name)

#define TINE__SHIELD(name)                                                       \
    tine_scope_storage TINE__PASTE(name, _storage);                              \
    __attribute__((cleanup(tine__leave_scope), unused)) tine_scope *const name = \
        tine_shield_open(&TINE__PASTE(name, _storage))

#endif
