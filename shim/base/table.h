/* A hash table from text to structs that begin with a struct entry, kept in order of arrival. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct entry {
    const char *key;
    uint64_t hash;
    struct entry *chain;
    struct entry *next;
    struct entry *previous;
};

struct table {
    struct entry **buckets;
    struct entry *first;
    struct entry *last;
    uint32_t size;
    uint32_t count;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares item */
#define TABLE_EACH(type, item, table)                                                              \
    for (type *item = (type *)(table)->first; item; item = (type *)((struct entry *)item)->next)
/* NOLINTEND(bugprone-macro-parentheses) */

/* A zeroed struct of this size with its own copy of key, in one block for free(), or NULL. */
void *entry_create(const char *key, size_t size);

void *table_find(const struct table *table, const char *key);

/* The caller makes sure that the key is new. */
bool table_add(struct table *table, struct entry *entry);

/* Finds the entry, or creates and adds it. NULL without memory. */
void *table_obtain(struct table *table, const char *key, size_t size);

void table_remove(struct table *table, struct entry *entry);

/* Empties the table, handing each entry to release. */
void table_clear(struct table *table, void (*release)(void *entry));
