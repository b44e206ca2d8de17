/* The inline half of the typed scans. */
#ifndef TINE_DETAIL_SCAN_H
#define TINE_DETAIL_SCAN_H

#include "../fork.h"

/* clang-format off */
#define TINE__SCAN_PASS(function, name, before, after)                                             \
    __attribute__((unused)) static void function(void *tine__acc, size_t tine__lo,                 \
                                                 size_t tine__hi, void *tine__raw) TINE__NOEXCEPT {\
        tine__arrays__##name tine__arrays = *TINE__CAST(tine__arrays__##name *, tine__raw);        \
        tine__item__##name tine__total = *TINE__CAST(tine__item__##name *, tine__acc);             \
        _Pragma("GCC unroll 4")                                                                    \
        for (size_t tine__i = tine__lo; tine__i < tine__hi; tine__i++) {                           \
            tine__item__##name tine__item = tine__arrays.tine__in[tine__i];                        \
            if (before) tine__arrays.tine__out[tine__i] = tine__total;                             \
            tine__total = name(tine__total, tine__item);                                           \
            if (after) tine__arrays.tine__out[tine__i] = tine__total;                              \
        }                                                                                          \
        *TINE__CAST(tine__item__##name *, tine__acc) = tine__total;                                \
    }

#define TINE__OPERATOR(T, name)                                                                    \
    typedef __typeof__(T) tine__item__##name;                                                      \
    static inline tine__item__##name name(tine__item__##name, tine__item__##name);                 \
    TINE__CHECK_COPYABLE(0, T)                                                                     \
    typedef struct {                                                                               \
        tine__item__##name *tine__out;                                                             \
        const tine__item__##name *tine__in;                                                        \
    } tine__arrays__##name;                                                                        \
    TINE__SCAN_PASS(tine__fold__##name, name, false, false)                                        \
    TINE__SCAN_PASS(tine__inclusive__##name, name, false, true)                                    \
    TINE__SCAN_PASS(tine__exclusive__##name, name, true, false)                                    \
    __attribute__((unused)) static void tine__combine__##name(void *tine__acc,                     \
            const void *tine__right, void *tine__raw) TINE__NOEXCEPT {                             \
        tine__item__##name *tine__left = TINE__CAST(tine__item__##name *, tine__acc);              \
        *tine__left = name(*tine__left, *TINE__CAST(const tine__item__##name *, tine__right));     \
        (void)tine__raw;                                                                           \
    }                                                                                              \
    TINE__INLINE tine__item__##name tine__scan__##name(tine__item__##name *tine__out,              \
            const tine__item__##name *tine__in, size_t tine__count, tine__item__##name tine__total,\
            void (*tine__emit)(void *, size_t, size_t, void *)) {                                  \
        tine__arrays__##name tine__arrays = {tine__out, tine__in};                                 \
        if (tine_scan(0, tine__count, &tine__total, sizeof(tine__item__##name), tine__fold__##name,\
                      tine__combine__##name, tine__emit, &tine__arrays, TINE__NULL) != 0)          \
            tine__die("tine_scan", "no memory for a copy of the accumulator");                     \
        return tine__total;                                                                        \
    }                                                                                              \
    TINE__INLINE tine__item__##name tine__reduce__##name(const tine__item__##name *tine__in,       \
            size_t tine__count, tine__item__##name tine__total) {                                  \
        tine__arrays__##name tine__arrays = {TINE__NULL, tine__in};                                \
        tine_reduce(0, tine__count, &tine__total, sizeof(tine__item__##name), tine__fold__##name,  \
                    tine__combine__##name, &tine__arrays);                                         \
        return tine__total;                                                                        \
    }                                                                                              \
    struct tine__takes_a_semicolon
/* clang-format on */

#endif
