/* The inline half of the fork macros.
 *
 * A fork is either recorded, out of line, where thieves can take it; or a plain call, made at
 * once so that memory is touched in the serial order. It is a plain call when this thread's
 * tine__lean names its task, or there is no room for a record. The lean path is fast only while the
 * compiler can treat the task as ordinary recursion, so a handle's address must never escape. */
#ifndef TINE_DETAIL_FORK_H
#define TINE_DETAIL_FORK_H

#include "api.h"
#include "signature.h"
#include "thread_local.h"

typedef void tine__run_fn(void *frame);

/* The start of a recorded fork. The frame holds its arguments and result. */
typedef struct tine__record {
    void *frame;
} tine__record;

/* Set by this thread, cleared by it or by a thief. */
TINE__API __thread tine__run_fn *tine__lean __attribute__((tls_model("initial-exec")));

/* Returns a record whose frame the caller fills and then publishes; or NULL if there is no room.
 * `previous` is the latest record of the same group, or NULL. */
TINE__API tine__record *tine__new_record(void *previous, size_t frame_size, size_t alignment);
TINE__API void tine__publish_record(tine__record *record, tine__run_fn *run);

/* Returns when the fork has run. Its frame stays readable until tine__release_record. */
TINE__API void tine__await_record(tine__record *record);
TINE__API void tine__release_record(tine__record *record);

/* Joins and frees a group's records, given its latest. */
TINE__API void tine__await_group(void *latest);

#ifdef __cplusplus
extern "C++" {
#include <type_traits>
}
#define TINE__NULL nullptr
#define TINE__CAST(type, value) static_cast<type>(value)
#define TINE__NOEXCEPT noexcept
#define TINE__STORED(T) typename std::decay<T>::type
#define TINE__CHECK_COPYABLE(index, T)                                            \
    static_assert(std::is_trivially_copyable<T>::value || std::is_void<T>::value, \
                  "a task's arguments and result must be trivially copyable");
#define TINE__CHECK_INTO(into, name) static_assert(true, "")
#else
#define TINE__NULL NULL
#define TINE__CAST(type, value) ((type)(value))
#define TINE__NOEXCEPT
/* The comma drops qualifiers and turns an array into a pointer, as passing an argument does. */
#define TINE__STORED(T) __typeof__((void)0, *(__typeof__(T) *)0)
#define TINE__CHECK_COPYABLE(index, T)
/* C would only warn about a pointer to the wrong type. */
#define TINE__CHECK_INTO(into, name)                                                        \
    _Static_assert(__builtin_types_compatible_p(__typeof__(*(into)), tine__result__##name), \
                   "TINE_FORK_INTO needs a pointer to the result type of the task")
#endif

#define TINE__INLINE __attribute__((always_inline, unused)) static inline
#define TINE__OUT_OF_LINE __attribute__((noinline, unused)) static
#define TINE__RARELY(condition) __builtin_expect(!!(condition), 0)

/* A migrating coroutine changes threads between two forks, so the compiler must not keep the
 * address. On x86-64 it has none to keep: the load itself goes through the thread's segment. */
TINE__INLINE bool tine__is_lean(tine__run_fn *run) {
#ifdef __aarch64__
    tine__run_fn *lean;
    TINE__READ_THREAD_LOCAL(lean, tine__lean);
    return lean == run;
#else
    return __atomic_load_n(&tine__lean, __ATOMIC_RELAXED) == run;
#endif
}

TINE__INLINE void tine__join_all(tine_group *group) {
    void *latest = group->opaque;
    group->opaque = TINE__NULL;
    if (TINE__RARELY(latest)) tine__await_group(latest);
}

#define TINE__FIELD(index, type) TINE__STORED(type) tine__##index;
#define TINE__PARAMETER(index, type) TINE__STORED(type) tine__##index,
#define TINE__PASS(index, type) tine__##index,
#define TINE__SAVE(index, type)                                                       \
    __builtin_memcpy(TINE__CAST(void *, &tine__frame->tine__##index), &tine__##index, \
                     sizeof(TINE__STORED(type)));
#define TINE__PASS_SAVED(index, type) tine__frame->tine__##index,
#define TINE__ARGUMENT(index, type) tine__##index
#define TINE__LIST(each, ...) TINE__EACH(each, TINE__NOTHING, __VA_ARGS__)

/* IF_RESULT(code, otherwise) in the glue is one of these. */
#define TINE__WITH_RESULT(code, otherwise) code
#define TINE__WITHOUT_RESULT(code, otherwise) otherwise

#define TINE__TASK(linkage, R, ...)                                                         \
    TINE__TASK_NAMED(linkage, R, TINE__IF_VOID(R, TINE__WITHOUT_RESULT, TINE__WITH_RESULT), \
                     TINE__FIRST(__VA_ARGS__, ~), __VA_ARGS__)
#define TINE__TASK_NAMED(...) TINE__GLUE(__VA_ARGS__)

/* Each function takes something after the task's arguments, so having none is no special case. */
/* clang-format off */
#define TINE__GLUE(linkage, R, IF_RESULT, name, ...)                                               \
    typedef __typeof__(R) tine__result__##name;                                                    \
    linkage tine__result__##name name(TINE__PROTOTYPE(__VA_ARGS__));                               \
    TINE__CHECK_COPYABLE(0, R)                                                                     \
    TINE__LIST(TINE__CHECK_COPYABLE, __VA_ARGS__)                                                  \
                                                                                                   \
    typedef struct {                                                                               \
        tine__result__##name *tine__into;                                                          \
        IF_RESULT(tine__result__##name tine__result;, )                                            \
        TINE__LIST(TINE__FIELD, __VA_ARGS__)                                                       \
    } tine__frame__##name;                                                                         \
    typedef struct {                                                                               \
        tine__record *tine__recorded;                                                              \
        bool tine__joined;                                                                         \
        union {                                                                                    \
            char tine__nothing;                                                                    \
            IF_RESULT(tine__result__##name tine__result;, )                                        \
        };                                                                                         \
    } tine__handle__##name;                                                                        \
                                                                                                   \
    TINE__INLINE void tine__call__##name(TINE__LIST(TINE__PARAMETER, __VA_ARGS__)                  \
                                        tine__result__##name *tine__into) TINE__NOEXCEPT {         \
        IF_RESULT(tine__result__##name tine__result =, (void)tine__into;)                          \
            name(TINE__EACH(TINE__ARGUMENT, TINE__COMMA, __VA_ARGS__));                            \
        IF_RESULT(if (tine__into) __builtin_memcpy(TINE__CAST(void *, tine__into), &tine__result,  \
                                                   sizeof(tine__result__##name));, )               \
    }                                                                                              \
    __attribute__((unused)) static void tine__run__##name(void *tine__raw) {                       \
        tine__frame__##name *tine__frame = TINE__CAST(tine__frame__##name *, tine__raw);           \
        tine__call__##name(TINE__LIST(TINE__PASS_SAVED, __VA_ARGS__) tine__frame->tine__into);     \
    }                                                                                              \
                                                                                                   \
    TINE__OUT_OF_LINE tine__record *                                                               \
    tine__record__##name(TINE__LIST(TINE__PARAMETER, __VA_ARGS__) void *tine__previous,            \
                        tine__result__##name *tine__into) {                                        \
        tine__record *tine__new = tine__new_record(tine__previous, sizeof(tine__frame__##name),    \
                                                   __alignof__(tine__frame__##name));              \
        if (!tine__new) return tine__new;                                                          \
        tine__frame__##name *tine__frame = TINE__CAST(tine__frame__##name *, tine__new->frame);    \
        TINE__LIST(TINE__SAVE, __VA_ARGS__)                                                        \
        IF_RESULT(if (!tine__into) tine__into = &tine__frame->tine__result;, )                     \
        tine__frame->tine__into = tine__into;                                                      \
        tine__publish_record(tine__new, tine__run__##name);                                        \
        return tine__new;                                                                          \
    }                                                                                              \
    TINE__OUT_OF_LINE tine__result__##name tine__collect__##name(tine__record *tine__recorded) {   \
        tine__await_record(tine__recorded);                                                        \
        IF_RESULT(tine__result__##name tine__result =                                              \
                  TINE__CAST(tine__frame__##name *, tine__recorded->frame)->tine__result;, )       \
        tine__release_record(tine__recorded);                                                      \
        IF_RESULT(return tine__result;, )                                                          \
    }                                                                                              \
                                                                                                   \
    TINE__INLINE tine__handle__##name                                                              \
    tine__fork__##name(TINE__LIST(TINE__PARAMETER, __VA_ARGS__) char tine__zero) {                 \
        tine__handle__##name tine__handle = {TINE__NULL, false, {tine__zero}};                     \
        if (TINE__RARELY(!tine__is_lean(tine__run__##name)))                                       \
            tine__handle.tine__recorded =                                                          \
                tine__record__##name(TINE__LIST(TINE__PASS, __VA_ARGS__) TINE__NULL, TINE__NULL);  \
        if (!TINE__RARELY(tine__handle.tine__recorded))                                            \
            tine__call__##name(TINE__LIST(TINE__PASS, __VA_ARGS__)                                 \
                              IF_RESULT(&tine__handle.tine__result, TINE__NULL));                  \
        return tine__handle;                                                                       \
    }                                                                                              \
    TINE__INLINE tine__result__##name tine__join__##name(tine__handle__##name *tine__handle) {     \
        if (tine__handle->tine__joined) tine__die("TINE_JOIN", "this fork was joined already");    \
        tine__handle->tine__joined = true;                                                         \
        if (TINE__RARELY(tine__handle->tine__recorded))                                            \
            IF_RESULT(return, ) tine__collect__##name(tine__handle->tine__recorded);               \
        IF_RESULT(return tine__handle->tine__result;, )                                            \
    }                                                                                              \
    TINE__INLINE void tine__leave__##name(tine__handle__##name *tine__handle) {                    \
        if (!tine__handle->tine__joined) tine__join__##name(tine__handle);                         \
        /* Emits nothing, but keeps the lean path apart from the recorded one up to the return,    \
         * so that both compilers can turn a lean task's last call into a loop. */                 \
        if (TINE__RARELY(tine__handle->tine__recorded)) __asm__ volatile("");                      \
    }                                                                                              \
    TINE__INLINE void tine__fork_into__##name(tine_group *tine__group,                             \
            tine__result__##name *tine__into,                                                      \
            TINE__LIST(TINE__PARAMETER, __VA_ARGS__) char tine__zero) {                            \
        (void)tine__zero;                                                                          \
        tine__record *tine__new = TINE__NULL;                                                      \
        if (TINE__RARELY(!tine__is_lean(tine__run__##name)))                                       \
            tine__new = tine__record__##name(TINE__LIST(TINE__PASS, __VA_ARGS__)                   \
                                            tine__group->opaque, tine__into);                      \
        if (TINE__RARELY(tine__new))                                                               \
            tine__group->opaque = tine__new;                                                       \
        else                                                                                       \
            tine__call__##name(TINE__LIST(TINE__PASS, __VA_ARGS__) tine__into);                    \
    }                                                                                              \
    struct tine__takes_a_semicolon
/* clang-format on */

/* TINE_JOIN is not told the task's name, so the fork leaves it a constant that names the join. */
#define TINE__FORK(handle, name, ...)                                                      \
    __attribute__((cleanup(tine__leave__##name), unused)) tine__handle__##name handle =    \
        tine__fork__##name(__VA_ARGS__);                                                   \
    __attribute__((unused)) __typeof__(tine__join__##name) *const tine__joiner__##handle = \
        tine__join__##name

#define TINE__FORK_INTO(group, into, name, ...)               \
    do {                                                      \
        TINE__CHECK_INTO(into, name);                         \
        tine__fork_into__##name(&(group), into, __VA_ARGS__); \
    } while (0)

#define TINE__FORK_IN(group, name, ...) tine__fork_into__##name(&(group), TINE__NULL, __VA_ARGS__)

#endif
