#include "parts/table.h"

static void link_in(struct table *table, struct hashed *entry) {
    struct hashed **chain = table_chain(table, entry->hash);
    entry->next = *chain;
    *chain = entry;
}

static void grow(struct table *table) {
    struct table old = *table;
    size_t size = MAX(2 * (old.mask + 1), 16);
    struct hashed **chains = allocate_lines(size * sizeof(void *));
    if (!chains) return;
    *table = (struct table){.chains = chains, .mask = size - 1, .count = old.count};
    for (size_t i = 0; i <= old.mask; i++)
        for (struct hashed *entry = *table_chain(&old, i), *next; entry; entry = next) {
            next = entry->next;
            link_in(table, entry);
        }
    table_destroy(&old);
}

void tine__table_add(struct table *table, struct hashed *entry) {
    if (2 * table->count++ > table->mask) grow(table);
    link_in(table, entry);
}

void tine__table_remove(struct table *table, struct hashed *entry) {
    struct hashed **link = table_chain(table, entry->hash);
    while (*link != entry) link = &(*link)->next;
    *link = entry->next;
    table->count--;
}
