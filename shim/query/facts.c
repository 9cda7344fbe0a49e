#include "query/facts.h"

#include "query/catalog_survey_query.h"
#include "query/columns.h"
#include "query/known_servers.h"
#include "session/result.h"

#include <string.h>

#define ON_A_PRIMARY(value) "CASE WHEN NOT pg_catalog.pg_is_in_recovery() THEN " value " END"
#define EQUALS " OPERATOR(pg_catalog.=) "

/* A new backend has cold caches, so what every connection is asked reads no table and uses no
 * operator. */
/* clang-format off */
static const struct {
    const char *name;
    int columns;
    const char *sql;
} definitions[FACT_COUNT] = {
    [FACT_LOGIN] = {"session_user", 3, "current_catalog, session_user, current_user"},
    [FACT_IN_RECOVERY] = {"pg_is_in_recovery", 1, "pg_catalog.pg_is_in_recovery()"},
    [FACT_SEARCH_PATH] = {"current_setting", 1, "pg_catalog.current_setting('search_path')"},
    [FACT_CLUSTER] = {"pg_control_system", 1, "(pg_catalog.pg_control_system()).system_identifier"},
    /* The path of pg_class holds the database's OID. */
    [FACT_DATABASE] = {"pg_relation_filepath", 1, "pg_catalog.pg_relation_filepath('1259')"},
    [FACT_PID] = {"pg_backend_pid", 1, "pg_catalog.pg_backend_pid()"},
    [FACT_STARTED_AT] = {"pg_postmaster_start_time", 1,
        TIME_OF("pg_catalog.pg_postmaster_start_time()")},
    [FACT_TIMELINE] = {"pg_walfile_name", 1,
        ON_A_PRIMARY("pg_catalog.pg_walfile_name(pg_catalog.pg_current_wal_flush_lsn())")},
    /* Each of these may lag, and the last is null without privileges or without a primary. */
    [FACT_STANDBY_TIMELINE] = {"pg_control_recovery", 1,
        "GREATEST((pg_catalog.pg_control_recovery()).min_recovery_end_timeline, "
        "(pg_catalog.pg_control_checkpoint()).timeline_id, "
        "(pg_catalog.pg_stat_get_wal_receiver()).received_tli)"},
    [FACT_INSERTED] = {"pg_current_wal_insert_lsn", 1,
        ON_A_PRIMARY("pg_catalog.pg_current_wal_insert_lsn()")},
    [FACT_FLUSHED] = {"pg_current_wal_flush_lsn", 1,
        ON_A_PRIMARY("pg_catalog.pg_current_wal_flush_lsn()")},
    [FACT_REPLAYED] = {"pg_last_wal_replay_lsn", 1, "pg_catalog.pg_last_wal_replay_lsn()"},
    [FACT_DURABILITY] = {"current_setting", 2,
        "pg_catalog.current_setting('synchronous_commit'), "
        "pg_catalog.current_setting('synchronous_standby_names')"},
    [FACT_SNAPSHOT] = {"txid_current_snapshot", 1, "pg_catalog.txid_current_snapshot()"},
    /* A probe that fails would abort the program's transaction, so its functions must be open to
     * whichever role the session takes on. */
    [FACT_CAN_PROBE] = {"has_function_privilege", 1,
        "(SELECT pg_catalog.bool_and(pg_catalog.has_function_privilege('public', oid, 'EXECUTE')) "
        "FROM pg_catalog.pg_proc WHERE proname" EQUALS "ANY ('{txid_current,"
        "txid_current_if_assigned,pg_current_wal_flush_lsn,pg_current_wal_insert_lsn,"
        "pg_last_wal_replay_lsn,pg_walfile_name,pg_backend_pid,pg_postmaster_start_time,"
        "pg_is_in_recovery,clock_timestamp,current_setting}'))"},
    [FACT_CAN_RUN_BLOCKS] = {"has_language_privilege", 1,
        "(SELECT lanpltrusted AND pg_catalog.has_language_privilege('public', oid, 'USAGE') "
        "FROM pg_catalog.pg_language WHERE lanname" EQUALS "'plpgsql')"},
    [FACT_LAST_REPLAYED_AT] = {"pg_last_xact_replay_timestamp", 1,
        TIME_OF("pg_catalog.pg_last_xact_replay_timestamp()")},
    [FACT_STATISTICS_RESET_AT] = {"pg_stat_get_bgwriter_stat_reset_time", 1,
        TIME_OF("pg_catalog.pg_stat_get_bgwriter_stat_reset_time()")},
    [FACT_CHECKPOINT] = {"pg_control_checkpoint", 3,
        "(pg_catalog.pg_control_checkpoint()).checkpoint_lsn, "
        "(pg_catalog.pg_control_checkpoint()).timeline_id, "
        TIME_OF("(pg_catalog.pg_control_checkpoint()).checkpoint_time")},
    /* Only a primary has a WAL writer. Without privileges this is null. */
    [FACT_PRIMARY_SINCE] = {"pg_stat_get_activity", 1,
        TIME_OF("(SELECT backend_start FROM pg_catalog.pg_stat_get_activity(NULL) "
                "WHERE backend_type" EQUALS "'walwriter' LIMIT 1)")},
    [FACT_SURVEY] = {"pg_catalog", 1, NULL},
    [FACT_TALLY] = {"pg_stat_get_tuples_deleted", 1, NULL},
    [FACT_GLANCE] = {"pg_stat_get_tuples_deleted", 1, NULL},
    [FACT_CLOCK] = {"clock_timestamp", 1, TIME_OF("pg_catalog.clock_timestamp()")},
};
/* clang-format on */

const char *fact_name(enum fact fact)
{
    return definitions[fact].name;
}

static void leave_out(struct facts *facts, unsigned denied)
{
    facts->denied |= denied;
    facts->wanted = facts->denied & FACT(FACT_LOGIN) ? 0 : facts->wanted & ~facts->denied;
}

void facts_want(struct facts *facts, unsigned wanted)
{
    facts->wanted = wanted;
    leave_out(facts, known_denials(facts->login) & ~facts->told);
    facts->asks_singly = false;
}

static unsigned first_of(unsigned set)
{
    return set & -set;
}

void facts_ask(struct facts *facts, struct buffer *sql)
{
    const char *separator = " ";
    leave_out(facts, known_denials(facts->login) & ~facts->told); /* another may have learned */
    facts->asked = facts->asks_singly ? first_of(facts->wanted) : facts->wanted;
    buffer_add(sql, TO_THE_PRIMARY);
    if (facts->asked & FACTS_OF_SURVEY)
        buffer_add(sql, SURVEY_SETTINGS);
    buffer_add(sql, "SELECT");
    for (enum fact fact = 0; fact < FACT_COUNT; fact++) {
        if (!(facts->asked & FACT(fact)))
            continue;
        buffer_add(sql, separator);
        if (fact == FACT_SURVEY)
            survey_query_add(sql, facts->survey);
        else if (fact == FACT_TALLY)
            tally_add_query(sql, facts->survey ? facts->survey->tally : NULL);
        else if (fact == FACT_GLANCE)
            tally_add_glance(sql, NULL);
        else
            buffer_add(sql, definitions[fact].sql);
        separator = ", ";
    }
}

static int columns_before(const struct facts *facts, enum fact end)
{
    int columns = 0;
    for (enum fact fact = 0; fact < end; fact++)
        columns += facts->asked & FACT(fact) ? definitions[fact].columns : 0;
    return columns;
}

int facts_column(const struct facts *facts, enum fact fact)
{
    return facts->asked & FACT(fact) ? columns_before(facts, fact) : -1;
}

bool is_serializable_on_standby(const struct libpq *pq, const PGresult *result)
{
    return result_field_is(pq, result, PG_DIAG_SOURCE_FUNCTION,
                           "GetSerializableTransactionSnapshot");
}

static bool may_pass(const struct libpq *pq, const PGresult *error)
{
    static const char *const classes[] = {"08", "25", "40", "53", "55P03", "57", "58"};
    const char *sqlstate = pq->PQresultErrorField(error, PG_DIAG_SQLSTATE);
    for (size_t i = 0; sqlstate && i < sizeof classes / sizeof *classes; i++)
        if (strncmp(sqlstate, classes[i], strlen(classes[i])) == 0)
            return true;
    return !sqlstate || is_serializable_on_standby(pq, error);
}

static void deny(struct facts *facts)
{
    leave_out(facts, facts->asked);
    /* What was told before is denied only to a role that the session has since taken on. */
    if (!(facts->told & facts->asked))
        facts->news = known_denials_add(facts->login, facts->asked);
}

enum facts_answer facts_take(struct facts *facts, const struct libpq *pq, const PGresult *result)
{
    facts->news = 0;
    if (result_has_row(pq, result) && pq->PQnfields(result) == columns_before(facts, FACT_COUNT)) {
        facts->told |= facts->asked;
        facts->wanted &= ~facts->asked;
        return FACTS_TOLD;
    }
    if (!result || (result_is_error(pq, result) && may_pass(pq, result)))
        return FACTS_FAILED;
    if (facts->asked == first_of(facts->asked))
        deny(facts);
    else
        facts->asks_singly = true;
    return FACTS_REFUSED;
}
