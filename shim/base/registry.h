/* A process-wide map from pointer to pointer with no lock, so that it can be read in a signal
 * handler and survives fork. Slots are reused and never freed. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    REGISTRY_BITS = 11
};

struct registry_slot {
    _Atomic(const void *) key;
    _Atomic(void *) value;
    struct registry_slot *next;
};

struct registry {
    _Atomic(struct registry_slot *) buckets[1 << REGISTRY_BITS];
};

bool registry_add(struct registry *registry, const void *key, void *value);

/* Returns what the key stood for. */
void *registry_remove(struct registry *registry, const void *key);

static inline _Atomic(struct registry_slot *) *registry_bucket(struct registry *registry,
                                                               const void *key)
{
    uint64_t mixed = (uint64_t)(uintptr_t)key * UINT64_C(0x9e3779b97f4a7c15);
    return &registry->buckets[mixed >> (64 - REGISTRY_BITS)];
}

static inline struct registry_slot *registry_slot_of(struct registry *registry, const void *key)
{
    struct registry_slot *slot = key ? atomic_load(registry_bucket(registry, key)) : NULL;
    while (slot && atomic_load(&slot->key) != key)
        slot = slot->next;
    return slot;
}

static inline void *registry_find(struct registry *registry, const void *key)
{
    struct registry_slot *slot = registry_slot_of(registry, key);
    return slot ? atomic_load(&slot->value) : NULL;
}
