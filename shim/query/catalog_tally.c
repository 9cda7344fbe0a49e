#include "query/catalog_tally.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A row is new if its OID is above those of the last tally. Where a definition is changed in place,
 * or has no OID, each version of a row counts by itself, and is new by its xmin.
 * Remains are not sought of the kinds that temporary tables have, whose drops show in a table's own
 * rows. */
static const struct {
    const char *name;
    unsigned oid;
    const char *key;
    bool counts_versions;
    bool has_remains;
} catalogs[TALLIED_COUNT] = {
    [TALLIED_DEFAULT] = {"pg_attrdef", 2604, "oid", false, false},
    [TALLIED_CONSTRAINT] = {"pg_constraint", 2606, "oid", false, false},
    [TALLIED_INDEX] = {"pg_index", 2610, "indexrelid", false, false},
    [TALLIED_TRIGGER] = {"pg_trigger", 2620, "oid", false, true},
    [TALLIED_RULE] = {"pg_rewrite", 2618, "oid", true, true},
    [TALLIED_POLICY] = {"pg_policy", 3256, "oid", true, true},
    [TALLIED_CHILD] = {"pg_inherits", 2611, "inhrelid", true, false},
    [TALLIED_ROUTINE] = {"pg_proc", 1255, "oid", false, true},
    [TALLIED_ROUTINE_VERSION] = {"pg_proc", 1255, "oid", true, false},
    [TALLIED_OPERATOR] = {"pg_operator", 2617, "oid", false, true},
    [TALLIED_CAST] = {"pg_cast", 2605, "oid", false, true},
    [TALLIED_EVENT_TRIGGER] = {"pg_event_trigger", 3466, "oid", false, true},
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

void tally_add_test(struct buffer *sql, int64_t total)
{
    buffer_format(sql, "%" PRId64 " <> 0", total);
    for (int i = 0; i < TALLIED_COUNT; i++) {
        buffer_format(sql, " + pg_stat_get_tuples_deleted('%u')", catalogs[i].oid);
        if (catalogs[i].counts_versions)
            buffer_format(sql, " + pg_stat_get_tuples_updated('%u')", catalogs[i].oid);
    }
}

int64_t tally_total(const struct catalog_tally *tally)
{
    int64_t total = 0;
    for (int i = 0; i < TALLIED_COUNT; i++)
        total += tally->of[i].deleted;
    return total;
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

/* clang-format off */
#define OP(name) " OPERATOR(pg_catalog." name ") "
#define ENTRIES_READ "pg_catalog.pg_stat_get_xact_tuples_returned('2673')"

/* A dropped object's rows in pg_depend keep their entries in this index until a vacuum, also through
 * a crash and on a standby. A scan counts the entries that it reads, dead or not. The OR, which adds
 * no row, makes it a bitmap scan: any other would mark the dead ones, and hide them from the next. */
#define REMAINS "(SELECT pg_catalog.string_agg(pg_catalog.concat_ws(' ', " ENTRIES_READ ", (SELECT " \
    "pg_catalog.count(*) FROM pg_catalog.pg_depend WHERE classid" OP("=") "class::pg_catalog.oid " \
    "AND objid" OP(">") "GREATEST(above, '16383') AND objid" OP("<=") "'4294967295' OR classid" \
    OP("=") "'1' AND objid" OP("=") "'1'), " ENTRIES_READ "), ' ') FROM (VALUES "
/* clang-format on */

/* For each catalog, those above the previous tally's last OID, and those above its own. */
static void add_remains(struct buffer *sql, const struct catalog_tally *previous)
{
    const char *before = ", " REMAINS;
    for (int i = 0; i < TALLIED_COUNT; i++) {
        if (!catalogs[i].has_remains)
            continue;
        buffer_add(sql, before);
        buffer_format(sql,
                      "(%u, '%" PRId64 "'), (%u, (SELECT pg_catalog.max(oid) FROM pg_catalog.%s))",
                      catalogs[i].oid, previous ? previous->of[i].last_oid : UINT32_MAX,
                      catalogs[i].oid, catalogs[i].name);
        before = ", ";
    }
    buffer_add(sql, ") r (class, above))");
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
    add_remains(sql, previous);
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
    return tally_is_unchanged(tally);
}

static int64_t read_dead_entries(const char **at)
{
    int64_t before = read_number(at, 10);
    int64_t live = read_number(at, 10);
    int64_t dead = read_number(at, 10) - before - live;
    return dead > 0 ? dead : 0;
}

/* They only stand in for lost counts, since a definition that is not yet committed looks the same.
 */
static void take_remains(struct catalog_tally *tally, bool stand_in, const char **at)
{
    for (int i = 0; i < TALLIED_COUNT; i++) {
        struct catalog_count *count = &tally->of[i];
        if (!catalogs[i].has_remains)
            continue;
        if (read_dead_entries(at) > count->remains && stand_in)
            count->balance = ++count->unseen;
        count->remains = read_dead_entries(at);
    }
}

void tally_take(struct catalog_tally *tally, const struct catalog_tally *previous,
                const char *answer)
{
    bool carries_on = read_counts(tally, previous, &answer);
    bool is_compared = read_number(&answer, 10) == (intptr_t)previous;
    carries_on &= is_compared;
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
    take_remains(tally, !carries_on && is_compared && previous && previous->next_xid, &answer);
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
