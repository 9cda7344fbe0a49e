#include "base/registry.h"

#include <stdlib.h>

bool registry_add(struct registry *registry, const void *key, void *value)
{
    _Atomic(struct registry_slot *) *bucket = registry_bucket(registry, key);
    for (struct registry_slot *slot = atomic_load(bucket); slot; slot = slot->next) {
        const void *vacant = NULL;
        if (atomic_compare_exchange_strong(&slot->key, &vacant, key)) {
            atomic_store(&slot->value, value);
            return true;
        }
    }
    struct registry_slot *slot = malloc(sizeof *slot);
    if (!slot)
        return false;
    atomic_init(&slot->key, key);
    atomic_init(&slot->value, value);
    slot->next = atomic_load(bucket);
    while (!atomic_compare_exchange_weak(bucket, &slot->next, slot))
        continue;
    return true;
}

void *registry_remove(struct registry *registry, const void *key)
{
    struct registry_slot *slot = registry_slot_of(registry, key);
    if (!slot)
        return NULL;
    void *value = atomic_exchange(&slot->value, NULL);
    atomic_store(&slot->key, NULL);
    return value;
}
