/* An intrusive hash table. Its users compare the keys. */
#ifndef TINE_PARTS_TABLE_H
#define TINE_PARTS_TABLE_H

#include "base/basics.h"

struct hashed {
    struct hashed *next;
    uint64_t hash;
};

/* All-zero is empty. It begins with one chain, so adding cannot fail; it is only slower if it
 * cannot grow. */
struct table {
    struct hashed **chains, *only_chain;
    size_t mask, count;
};

static inline uint64_t mix(uint64_t first, uint64_t second) {
    __extension__ unsigned __int128 product = (unsigned __int128)first * second;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t hash_word(uint64_t word, uint64_t seed) {
    return mix(word ^ seed, 0x9e3779b97f4a7c15U);
}

static inline struct hashed **table_chain(struct table *table, uint64_t hash) {
    return table->chains ? &table->chains[hash & table->mask] : &table->only_chain;
}

/* Its hash is set. */
void tine__table_add(struct table *table, struct hashed *entry);
void tine__table_remove(struct table *table, struct hashed *entry);

static inline void table_destroy(struct table *table) { free(table->chains); }

#endif
