#include "base/table.h"

#include "base/hash.h"
#include "base/hot.h"

#include <stdlib.h>

enum {
    SMALLEST_SIZE = 8
};

static struct entry **bucket_of(const struct table *table, uint64_t hash)
{
    return &table->buckets[(hash ^ hash >> 32) & (table->size - 1)];
}

static void chain(struct table *table, struct entry *entry)
{
    struct entry **bucket = bucket_of(table, entry->hash);
    entry->chain = *bucket;
    *bucket = entry;
}

static bool grow(struct table *table)
{
    uint32_t size = table->size ? table->size * 2 : SMALLEST_SIZE;
    struct entry **buckets = calloc(size, sizeof(struct entry *));
    if (!buckets)
        return false;
    free(table->buckets);
    table->buckets = buckets;
    table->size = size;
    for (struct entry *entry = table->first; entry; entry = entry->next)
        chain(table, entry);
    return true;
}

void *entry_create(const char *key, size_t size)
{
    size_t key_size = strlen(key) + 1;
    struct entry *entry = malloc(size + key_size);
    if (!entry)
        return NULL;
    memset(entry, 0, size);
    entry->key = memcpy((char *)entry + size, key, key_size);
    entry->hash = hash_bytes(HASH_START, key, key_size);
    return entry;
}

HOT void *table_find(const struct table *table, const char *key)
{
    if (!table->count)
        return NULL;
    uint64_t hash = hash_text(HASH_START, key);
    struct entry *entry = *bucket_of(table, hash);
    while (entry && (entry->hash != hash || strcmp(entry->key, key) != 0))
        entry = entry->chain;
    return entry;
}

bool table_add(struct table *table, struct entry *entry)
{
    if (table->count == table->size && !grow(table))
        return false;
    chain(table, entry);
    entry->next = NULL;
    entry->previous = table->last;
    *(table->last ? &table->last->next : &table->first) = entry;
    table->last = entry;
    table->count++;
    return true;
}

void *table_obtain(struct table *table, const char *key, size_t size)
{
    struct entry *entry = table_find(table, key);
    if (entry)
        return entry;
    entry = entry_create(key, size);
    if (entry && table_add(table, entry))
        return entry;
    free(entry);
    return NULL;
}

void table_remove(struct table *table, struct entry *entry)
{
    struct entry **place = bucket_of(table, entry->hash);
    while (*place != entry)
        place = &(*place)->chain;
    *place = entry->chain;
    *(entry->previous ? &entry->previous->next : &table->first) = entry->next;
    *(entry->next ? &entry->next->previous : &table->last) = entry->previous;
    table->count--;
}

void table_clear(struct table *table, void (*release)(void *entry))
{
    for (struct entry *entry = table->first, *next; entry; entry = next) {
        next = entry->next;
        release(entry);
    }
    free(table->buckets);
    *table = (struct table){0};
}
