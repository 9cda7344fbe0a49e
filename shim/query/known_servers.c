#include "query/known_servers.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/registry.h"

#include <stdlib.h>

enum {
    DENIAL_REMEMBERED_FOR = 60 * 60 * 1000 /* ms */
};

/* One for each cluster at an address, each login, and each run of a server that a login reached. */
struct record {
    _Atomic uint32_t timeline;
    _Atomic uint64_t cluster;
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

uint64_t known_address(const char *host, const char *port, const char *database)
{
    return hash_text(hash_text(hash_text(HASH_START, host), *port ? port : "5432"), database);
}

uint32_t known_timeline(uint64_t address, uint64_t cluster)
{
    const struct record *record =
        registry_find(&records, as_key(hash_bytes(address, &cluster, sizeof cluster)));
    return record ? record->timeline : 0;
}

void known_timeline_add(uint64_t address, uint64_t cluster, uint32_t timeline)
{
    /* No timeline is older than the first. */
    struct record *record =
        cluster && timeline > 1 ? obtain(hash_bytes(address, &cluster, sizeof cluster)) : NULL;
    uint32_t latest = record ? record->timeline : timeline;
    while (latest < timeline && !atomic_compare_exchange_weak(&record->timeline, &latest, timeline))
        continue;
}

unsigned known_denials(uint64_t login)
{
    const struct record *record = registry_find(&records, as_key(login));
    return record && clock_roughly_now() < record->denied_until ? record->denied : 0;
}

unsigned known_denials_add(uint64_t login, unsigned facts)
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

static uint64_t run_of(uint64_t login, const struct server_state *server)
{
    uint64_t recovery = server->in_recovery ? UINT64_MAX : server->replayed;
    uint64_t hash = hash_bytes(login, &server->started_at, sizeof server->started_at);
    return hash_bytes(hash, &recovery, sizeof recovery);
}

void known_server_add(uint64_t login, const struct server_state *server, uint64_t cluster)
{
    if (!cluster || !server->started_at || !server->tells_replayed ||
        (!server->in_recovery && !server->timeline))
        return;
    struct record *run = obtain(run_of(login, server)), *of_login = obtain(login);
    if (!run || !of_login)
        return;
    run->timeline = server->timeline;
    run->cluster = of_login->cluster = cluster;
}

bool known_server_is_likely(uint64_t login)
{
    const struct record *record = registry_find(&records, as_key(login));
    return record && record->cluster;
}

uint64_t known_server_recall(uint64_t login, struct server_state *server)
{
    const struct record *run = registry_find(&records, as_key(run_of(login, server)));
    uint64_t cluster = run && server->tells_replayed ? run->cluster : 0;
    if (cluster && !server->in_recovery)
        server->timeline = run->timeline;
    return cluster;
}
