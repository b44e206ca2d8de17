/* The inline half of the typed loop. */
#ifndef TINE_DETAIL_LOOP_H
#define TINE_DETAIL_LOOP_H

#include "../fork.h"

/* At -O2, gcc vectorises only a loop that needs no test for overlap and has no remainder. The
 * iterations of a parallel loop are independent, so the first is ours to promise. */
#ifdef __clang__
#define TINE__INDEPENDENT
#define TINE__VECTOR_MULTIPLE 1
#else
#define TINE__INDEPENDENT _Pragma("GCC ivdep")
#define TINE__VECTOR_MULTIPLE 16
#endif

#define TINE__AND_TYPE(index, type) , type
#define TINE__AND_SAVED(index, type) , tine__frame.tine__##index

#define TINE__LOOP(...) TINE__LOOP_GLUE(__VA_ARGS__)

/* clang-format off */
#define TINE__LOOP_GLUE(name, ...)                                                                 \
    __attribute__((always_inline)) static inline                                                   \
    void name(size_t TINE__LIST(TINE__AND_TYPE, __VA_ARGS__));                                     \
    TINE__LIST(TINE__CHECK_COPYABLE, __VA_ARGS__)                                                  \
    typedef struct {                                                                               \
        TINE__LIST(TINE__FIELD, __VA_ARGS__)                                                       \
        char tine__zero;                                                                           \
    } tine__loop_frame__##name;                                                                    \
                                                                                                   \
    __attribute__((unused)) static int tine__piece__##name(size_t tine__lo, size_t tine__hi,       \
            unsigned tine__slot, void *tine__raw) TINE__NOEXCEPT {                                 \
        /* A copy, which the body's stores cannot be thought to change. */                         \
        tine__loop_frame__##name tine__frame = *TINE__CAST(tine__loop_frame__##name *, tine__raw); \
        size_t tine__most = (tine__hi - tine__lo) / TINE__VECTOR_MULTIPLE * TINE__VECTOR_MULTIPLE; \
        TINE__INDEPENDENT                                                                          \
        for (size_t tine__i = 0; tine__i < tine__most; tine__i++)                                  \
            name(tine__lo + tine__i TINE__LIST(TINE__AND_SAVED, __VA_ARGS__));                     \
        for (size_t tine__i = tine__lo + tine__most; tine__i < tine__hi; tine__i++)                \
            name(tine__i TINE__LIST(TINE__AND_SAVED, __VA_ARGS__));                                \
        (void)tine__slot;                                                                          \
        return tine__frame.tine__zero;                                                             \
    }                                                                                              \
    TINE__INLINE int tine__for__##name(const tine_loop_options *tine__options, size_t tine__begin, \
            size_t tine__end, TINE__LIST(TINE__PARAMETER, __VA_ARGS__) char tine__zero) {          \
        tine__loop_frame__##name tine__frame = {TINE__LIST(TINE__PASS, __VA_ARGS__) tine__zero};   \
        return tine_loop(tine__begin, tine__end, tine__piece__##name, &tine__frame,                \
                         tine__options);                                                           \
    }                                                                                              \
    struct tine__takes_a_semicolon
/* clang-format on */

#define TINE__FOR(options, begin, end, name, ...) \
    tine__for__##name(options, begin, end, __VA_ARGS__)

#endif
