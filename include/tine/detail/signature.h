/* Preprocessor helpers for a task's signature, given as (name, argument types...). */
#ifndef TINE_DETAIL_SIGNATURE_H
#define TINE_DETAIL_SIGNATURE_H

#define TINE__PASTE(a, b) TINE__PASTE_EXPANDED(a, b)
#define TINE__PASTE_EXPANDED(a, b) a##b
#define TINE__FIRST(first, ...) first
#define TINE__SECOND(...) TINE__SECOND_EXPANDED(__VA_ARGS__)
#define TINE__SECOND_EXPANDED(first, second, ...) second
#define TINE__COMMA() ,
#define TINE__NOTHING()

/* The probe expands, and so shifts the choice by one, only if `type` is the lone word void. */
#define TINE__IF_VOID(type, yes, no) TINE__SECOND(TINE__VOID_PROBE_##type(yes), no, ~)
#define TINE__VOID_PROBE_void(yes) ~, yes

/* Picks PREFIX0 to PREFIX8 by the number of arguments; a lone void counts as none. */
#define TINE__BY_ARITY(prefix, ...)                                                    \
    TINE__PASTE(prefix,                                                                \
                TINE__ELEVENTH(__VA_ARGS__, _AT_MOST_8_ARGUMENTS, 8, 7, 6, 5, 4, 3, 2, \
                               TINE__IF_LONE_VOID(TINE__SECOND(__VA_ARGS__, void, ~)), 0, ~))
#define TINE__IF_LONE_VOID(type) TINE__IF_VOID(type, 0, 1)
#define TINE__ELEVENTH(a, b, c, d, e, f, g, h, i, j, eleventh, ...) eleventh

/* Expands to each(index, type) for every argument, with between() between them. */
#define TINE__EACH(each, between, ...) \
    TINE__BY_ARITY(TINE__EACH_, __VA_ARGS__)(each, between, __VA_ARGS__)
#define TINE__EACH_0(each, between, ...)
#define TINE__EACH_1(each, between, name, a) each(1, a)
#define TINE__EACH_2(each, between, name, a, b) \
    TINE__EACH_1(each, between, name, a) between() each(2, b)
#define TINE__EACH_3(each, between, name, a, b, c) \
    TINE__EACH_2(each, between, name, a, b) between() each(3, c)
#define TINE__EACH_4(each, between, name, a, b, c, d) \
    TINE__EACH_3(each, between, name, a, b, c) between() each(4, d)
#define TINE__EACH_5(each, between, name, a, b, c, d, e) \
    TINE__EACH_4(each, between, name, a, b, c, d) between() each(5, e)
#define TINE__EACH_6(each, between, name, a, b, c, d, e, f) \
    TINE__EACH_5(each, between, name, a, b, c, d, e) between() each(6, f)
#define TINE__EACH_7(each, between, name, a, b, c, d, e, f, g) \
    TINE__EACH_6(each, between, name, a, b, c, d, e, f) between() each(7, g)
#define TINE__EACH_8(each, between, name, a, b, c, d, e, f, g, h) \
    TINE__EACH_7(each, between, name, a, b, c, d, e, f, g) between() each(8, h)

/* The parameter list of a prototype, in which none is spelled void. */
#define TINE__PROTOTYPE(...) \
    TINE__SECOND(TINE__BY_ARITY(TINE__NO_ARGUMENTS_, __VA_ARGS__), TINE__TYPES, ~)(__VA_ARGS__)
#define TINE__NO_ARGUMENTS_0 ~, TINE__VOID
#define TINE__VOID(...) void
#define TINE__TYPES(...) TINE__EACH(TINE__TYPE, TINE__COMMA, __VA_ARGS__)
#define TINE__TYPE(index, type) type

#endif
