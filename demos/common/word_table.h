/* A hash table from words to counts, for one thread at a time. */
#ifndef WORD_TABLE_H
#define WORD_TABLE_H

#include <stddef.h>
#include <stdint.h>

struct word {
    const char *text; /* any bytes, not terminated; NULL in an empty slot */
    size_t length;
    uint64_t hash;
    long count;
};

/* All-zero is an empty table. */
struct word_table {
    struct word *slots;
    size_t capacity, size;
    struct text_block *texts;
};

/* Counts the words of `text`, which are separated by ASCII white space. */
void word_table_count(struct word_table *table, const char *text, size_t length);

/* Adds the counts of `from`, and empties it. */
void word_table_absorb(struct word_table *table, struct word_table *from);

/* Moves the words to the first `size` slots, after which the table can only be read and freed. */
void word_table_pack(struct word_table *table);

void word_table_free(struct word_table *table);

static inline int is_word_separator(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

#endif
