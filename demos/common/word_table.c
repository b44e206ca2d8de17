#include "word_table.h"

#include <stdlib.h>
#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "demo.h"

#define TEXT_BLOCK_SIZE 65536

struct text_block {
    struct text_block *next;
    size_t room;
    char bytes[];
};

static const char *keep_text(struct word_table *table, const char *text, size_t length) {
    if (!table->texts || table->texts->room < length) {
        size_t room = length + TEXT_BLOCK_SIZE;
        struct text_block *block = resize_or_exit(NULL, 1, sizeof *block + room);
        *block = (struct text_block){table->texts, room};
        table->texts = block;
    }
    table->texts->room -= length;
    return memcpy(table->texts->bytes + table->texts->room, text, length);
}

static struct word *find_slot(const struct word_table *table, const struct word *word) {
    for (size_t i = word->hash;; i++) {
        struct word *slot = &table->slots[i & (table->capacity - 1)];
        if (!slot->text || (slot->hash == word->hash && slot->length == word->length &&
                            memcmp(slot->text, word->text, word->length) == 0))
            return slot;
    }
}

static void make_room(struct word_table *table, size_t more) {
    struct word_table old = *table;
    if (2 * (table->size + more) <= table->capacity) return;
    while (2 * (table->size + more) > table->capacity)
        table->capacity = table->capacity ? 2 * table->capacity : 1024;
    table->slots = resize_or_exit(NULL, table->capacity, sizeof *table->slots);
    memset(table->slots, 0, table->capacity * sizeof *table->slots);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].text) *find_slot(table, &old.slots[i]) = old.slots[i];
    free(old.slots);
}

static void add(struct word_table *table, const struct word *word) {
    struct word *slot = find_slot(table, word);
    if (!slot->text) {
        *slot =
            (struct word){keep_text(table, word->text, word->length), word->length, word->hash, 0};
        table->size++;
    }
    slot->count += word->count;
}

void word_table_count(struct word_table *table, const char *text, size_t length) {
    for (size_t end = 0; end < length; end++) {
        size_t begin = end;
        while (end < length && !is_word_separator(text[end])) end++;
        if (end == begin) continue;
        make_room(table, 1);
        add(table,
            &(struct word){text + begin, end - begin, XXH3_64bits(text + begin, end - begin), 1});
    }
}

void word_table_absorb(struct word_table *table, struct word_table *from) {
    if (!table->slots) {
        *table = *from;
        *from = (struct word_table){0};
    }
    /* All at once: words that arrive in hash order would clog a table that grows as they come. */
    make_room(table, from->size);
    for (size_t i = 0; i < from->capacity; i++)
        if (from->slots[i].text) add(table, &from->slots[i]);
    word_table_free(from);
}

void word_table_pack(struct word_table *table) {
    for (size_t i = 0, packed = 0; i < table->capacity; i++)
        if (table->slots[i].text) table->slots[packed++] = table->slots[i];
}

void word_table_free(struct word_table *table) {
    for (struct text_block *block = table->texts, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    free(table->slots);
    *table = (struct word_table){0};
}
