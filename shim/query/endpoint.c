#include "query/endpoint.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/registry.h"

#include <stdlib.h>

enum {
    DENIAL_REMEMBERED_FOR = 60 * 60 * 1000 /* ms */
};

/* One for each cluster at an endpoint, and one for each login that was denied something. */
struct record {
    _Atomic uint32_t timeline;
    _Atomic unsigned denied;
    _Atomic unsigned ever_denied;
    _Atomic int64_t denied_until;
};

static struct registry records;

static const void *as_key(uint64_t hash)
{
    return (const void *)(uintptr_t)(hash | 1); /* NOLINT(performance-no-int-to-ptr) */
}

/* NULL without memory. If two threads add one, both go on with the one that lookups find. */
static struct record *obtain(uint64_t hash)
{
    struct record *record = registry_find(&records, as_key(hash));
    if (record)
        return record;
    record = calloc(1, sizeof *record);
    if (record && registry_add(&records, as_key(hash), record))
        return registry_find(&records, as_key(hash));
    free(record);
    return NULL;
}

uint64_t endpoint_of(const char *host, const char *port, const char *database)
{
    return hash_text(hash_text(hash_text(HASH_START, host), *port ? port : "5432"), database);
}

uint32_t endpoint_timeline(uint64_t endpoint, uint64_t cluster)
{
    const struct record *record =
        registry_find(&records, as_key(hash_bytes(endpoint, &cluster, sizeof cluster)));
    return record ? record->timeline : 0;
}

void endpoint_note_timeline(uint64_t endpoint, uint64_t cluster, uint32_t timeline)
{
    /* No timeline is older than the first. */
    struct record *record =
        cluster && timeline > 1 ? obtain(hash_bytes(endpoint, &cluster, sizeof cluster)) : NULL;
    uint32_t latest = record ? record->timeline : timeline;
    while (latest < timeline && !atomic_compare_exchange_weak(&record->timeline, &latest, timeline))
        continue;
}

unsigned endpoint_denials(uint64_t login)
{
    const struct record *record = registry_find(&records, as_key(login));
    return record && clock_roughly_now() < record->denied_until ? record->denied : 0;
}

unsigned endpoint_note_denials(uint64_t login, unsigned facts)
{
    struct record *record = obtain(login);
    if (!record)
        return facts;
    if (clock_roughly_now() >= record->denied_until) {
        record->denied = 0;
        record->denied_until = clock_roughly_now() + DENIAL_REMEMBERED_FOR;
    }
    record->denied |= facts;
    return facts & ~atomic_fetch_or(&record->ever_denied, facts);
}
