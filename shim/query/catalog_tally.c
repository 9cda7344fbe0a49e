#include "query/catalog_tally.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A row is new if its OID is above those of the last tally. Where a definition is changed in place,
 * or has no OID, each version of a row counts by itself, and is new by its xmin. */
static const struct {
    const char *name;
    unsigned oid;
    const char *key;
    bool counts_versions;
} catalogs[TALLIED_COUNT] = {
    [TALLIED_DEFAULT] = {"pg_attrdef", 2604, "oid", false},
    [TALLIED_CONSTRAINT] = {"pg_constraint", 2606, "oid", false},
    [TALLIED_INDEX] = {"pg_index", 2610, "indexrelid", false},
    [TALLIED_TRIGGER] = {"pg_trigger", 2620, "oid", false},
    [TALLIED_RULE] = {"pg_rewrite", 2618, "oid", true},
    [TALLIED_POLICY] = {"pg_policy", 3256, "oid", true},
    [TALLIED_CHILD] = {"pg_inherits", 2611, "inhrelid", true},
    [TALLIED_ROUTINE] = {"pg_proc", 1255, "oid", false},
    [TALLIED_OPERATOR] = {"pg_operator", 2617, "oid", false},
    [TALLIED_CAST] = {"pg_cast", 2605, "oid", false},
    [TALLIED_EVENT_TRIGGER] = {"pg_event_trigger", 3466, "oid", false},
};

/* A crash resets all statistics, and a standby does not count what it replays. Before
 * PostgreSQL 15 the counts may be half a second old, which is too old to start from. */
static void add_counts(struct buffer *sql, const struct catalog_tally *previous)
{
    buffer_add(sql, "pg_catalog.concat_ws(' ', CASE WHEN ");
    if (!previous || !previous->epoch)
        buffer_add(sql, "pg_catalog.timestamptz_lt(pg_catalog.pg_stat_get_snapshot_timestamp(), "
                        "pg_catalog.now()) OR ");
    buffer_add(sql, "pg_catalog.pg_is_in_recovery() OR NOT "
                    "pg_catalog.current_setting('track_counts')::pg_catalog.bool THEN '0' ELSE "
                    "pg_catalog.encode(pg_catalog.timestamptz_send(COALESCE("
                    "(pg_catalog.pg_stat_get_archiver()).stats_reset, '2000-01-01Z')), 'hex') "
                    "END");
    for (int i = 0; i < TALLIED_COUNT; i++) {
        buffer_format(sql, ", pg_catalog.pg_stat_get_tuples_deleted('%u')", catalogs[i].oid);
        if (catalogs[i].counts_versions)
            buffer_format(sql, ", pg_catalog.pg_stat_get_tuples_updated('%u')", catalogs[i].oid);
    }
}

void tally_add_glance(struct buffer *sql, const struct catalog_tally *previous)
{
    add_counts(sql, previous);
    buffer_add(sql, ")");
}

static void add_rows(struct buffer *sql, enum tallied catalog, const struct catalog_tally *previous)
{
    const char *key = catalogs[catalog].key;
    buffer_format(sql,
                  ", (SELECT pg_catalog.concat_ws(' ', pg_catalog.count(*), "
                  "COALESCE(pg_catalog.max(%s), '0'), pg_catalog.count(*) FILTER (WHERE ",
                  key);
    if (!previous)
        buffer_add(sql, "true");
    else if (catalogs[catalog].counts_versions)
        buffer_format(sql,
                      "pg_catalog.int4ge(pg_catalog.age(xmin), 0) AND pg_catalog.int4le("
                      "pg_catalog.age(xmin), pg_catalog.age('%" PRIu32 "'::pg_catalog.xid))",
                      previous->next_xid);
    else
        buffer_format(sql, "pg_catalog.oidgt(%s, '%" PRId64 "')", key,
                      previous->of[catalog].last_oid);
    buffer_format(sql, ")) FROM pg_catalog.%s WHERE %s OPERATOR(pg_catalog.>=) '16384')",
                  catalogs[catalog].name, key);
}

/* The answer repeats which tally it was compared with, since another may have come meanwhile. */
void tally_add_query(struct buffer *sql, const struct catalog_tally *previous)
{
    add_counts(sql, previous);
    buffer_format(sql,
                  ", '%" PRIdPTR "', "
                  "pg_catalog.txid_snapshot_xmax(pg_catalog.txid_current_snapshot())",
                  (intptr_t)previous);
    for (enum tallied catalog = 0; catalog < TALLIED_COUNT; catalog++)
        add_rows(sql, catalog, previous);
    buffer_add(sql, ")");
}

static int64_t read_number(const char **at, int base)
{
    char *end;
    int64_t number = strtoll(*at, &end, base);
    *at = end;
    return number;
}

/* Returns whether they carry on from the previous ones. */
static bool read_counts(struct catalog_tally *tally, const struct catalog_tally *previous,
                        const char **at)
{
    *tally = previous ? *previous : (struct catalog_tally){0};
    tally->previous = previous;
    tally->epoch = read_number(at, 16);
    bool carries_on = previous && tally->epoch && tally->epoch == previous->epoch;
    for (int i = 0; i < TALLIED_COUNT; i++) {
        int64_t deleted = read_number(at, 10);
        deleted += catalogs[i].counts_versions ? read_number(at, 10) : 0;
        carries_on &= deleted >= tally->of[i].deleted; /* else somebody has reset them */
        tally->of[i].deleted = deleted;
    }
    return carries_on;
}

bool tally_take_glance(struct catalog_tally *tally, const struct catalog_tally *previous,
                       const char *answer)
{
    bool carries_on = read_counts(tally, previous, &answer);
    tally->breaks += !carries_on;
    return !carries_on || tally_is_unchanged(tally);
}

void tally_take(struct catalog_tally *tally, const struct catalog_tally *previous,
                const char *answer)
{
    bool carries_on = read_counts(tally, previous, &answer);
    carries_on &= read_number(&answer, 10) == (intptr_t)previous;
    tally->breaks += !carries_on && previous && (tally->epoch || previous->epoch);
    tally->next_xid = (uint32_t)read_number(&answer, 10);
    for (int i = 0; i < TALLIED_COUNT; i++) {
        struct catalog_count *count = &tally->of[i];
        int64_t gone = count->rows;
        count->rows = read_number(&answer, 10);
        count->last_oid = read_number(&answer, 10);
        gone -= count->rows - read_number(&answer, 10);
        gone = gone > 0 ? gone : 0; /* OIDs wrap around */
        count->gone += gone;
        if (carries_on)
            count->balance += count->deleted - previous->of[i].deleted - gone;
        if (count->balance > count->unseen)
            count->unseen = count->balance;
        if (!carries_on)
            count->balance = count->unseen;
    }
}

bool tally_is_unchanged(const struct catalog_tally *tally)
{
    const struct catalog_tally *previous = tally->previous;
    return previous && tally->breaks == previous->breaks &&
           memcmp(tally->of, previous->of, sizeof tally->of) == 0;
}

const struct catalog_tally *tally_as_of(const struct catalog_tally *latest, int64_t time)
{
    while (latest->previous && latest->made_at > time)
        latest = latest->previous;
    return latest;
}

unsigned tally_unseen(const struct catalog_tally *from, const struct catalog_tally *to)
{
    unsigned unseen = 0;
    for (int i = 0; i < TALLIED_COUNT; i++)
        unseen |= to->of[i].unseen > from->of[i].unseen ? TALLIED(i) : 0;
    return unseen;
}
