/* The inline half of the key macros. */
#ifndef TINE_DETAIL_KEY_H
#define TINE_DETAIL_KEY_H

#define TINE__NOT_A_KEY "a key must be an integer of up to 8 bytes, a float or a double"

#ifdef __cplusplus
extern "C++" {
template <class Item, class Key> static inline tine_key tine__key(size_t offset) {
    static_assert(std::is_trivially_copyable<Item>::value,
                  "a sort moves items bytewise, so they must be trivially copyable");
    using Number = typename std::conditional_t<std::is_enum<Key>::value, std::underlying_type<Key>,
                                               std::remove_cv<Key>>::type;
    static_assert(std::is_arithmetic<Number>::value && sizeof(Number) <= 8, TINE__NOT_A_KEY);
    return {offset, sizeof(Number),
            std::is_floating_point<Number>::value ? TINE_FLOATING
            : std::is_signed<Number>::value       ? TINE_SIGNED
                                                  : TINE_UNSIGNED};
}
}
#define TINE__KEY(Item, offset, T) (tine__key<Item, T>(offset))
#else
/* The compilers' classes of type: 1 to 4 are the integers, and 8 is floating. */
#define TINE__CLASS(T) __builtin_classify_type(*(__typeof__(T) *)0)
#define TINE__KEY(Item, offset, T)                                                     \
    __extension__({                                                                    \
        _Static_assert((TINE__CLASS(T) <= 4 || TINE__CLASS(T) == 8) && sizeof(T) <= 8, \
                       TINE__NOT_A_KEY);                                               \
        (tine_key){offset, sizeof(T),                                                  \
                   TINE__CLASS(T) == 8 ? TINE_FLOATING                                 \
                   : (T)-1 < 1         ? TINE_SIGNED                                   \
                                       : TINE_UNSIGNED};                                       \
    })
#endif

#endif
