#include "query/identity.h"

#include "base/clock.h"
#include "base/hash.h"
#include "query/catalog_survey.h"
#include "query/columns.h"
#include "query/known_servers.h"
#include "query/server_facts.h"
#include "session/result.h"

#include <stdlib.h>
#include <string.h>

enum {
    READING_LASTS = 60 * 1000, /* ms */
    MOST_FAILURES_IN_A_ROW = 4,

    FACTS_OF_LOGIN = FACT(FACT_LOGIN) | FACT(FACT_SEARCH_PATH) | FACT(FACT_CLUSTER) |
                     FACT(FACT_DATABASE) | FACT(FACT_PID),
    FACTS_OF_SERVER = FACT(FACT_IN_RECOVERY) | FACT(FACT_STARTED_AT) | FACT(FACT_TIMELINE) |
                      FACT(FACT_FLUSHED) | FACT(FACT_REPLAYED) | FACT(FACT_DURABILITY) |
                      FACT(FACT_CLOCK),
    FACTS_OF_PROBE = FACT(FACT_CAN_PROBE) | FACT(FACT_PID) | FACT(FACT_STARTED_AT) |
                     FACT(FACT_TIMELINE) | FACT(FACT_FLUSHED) | FACT(FACT_REPLAYED) |
                     FACT(FACT_CLOCK),
};

static unsigned facts_of_reading(const struct identity *identity)
{
    return FACTS_OF_SERVER | FACT(FACT_SNAPSHOT) |
           (identity->server.in_recovery ? FACT(FACT_STANDBY_TIMELINE) : 0);
}

static void await_next_reading(struct identity *identity)
{
    bool goes_on = !identity->known || identity->facts.told != 0;
    int64_t now = clock_roughly_now(), survey_at = identity_next_survey_at(identity, now);
    identity->due_at = !goes_on ? INT64_MAX : survey_at ? survey_at : now + READING_LASTS;
    identity->history.wants_reading = false;
    identity->failures = 0;
}

void identity_init(struct identity *identity, const struct libpq *pq, PGconn *conn,
                   const struct policy *policy)
{
    const char *standby = pq->PQparameterStatus(conn, "in_hot_standby");
    const char *version = pq->PQparameterStatus(conn, "server_version");
    uint64_t address = known_address(pq->PQhost(conn), pq->PQport(conn), pq->PQdb(conn));
    *identity = (struct identity){
        policy,
        address,
        .facts.login = hash_text(address, pq->PQuser(conn)),
        .is_console = version && strstr(version, "/bouncer"),
        .primary = standby && strcmp(standby, "off") == 0,
        .server.in_recovery = standby && strcmp(standby, "on") == 0,
        .history.reads_after_ddl = policy->replay_transactions,
    };
    if (!identity->is_console)
        facts_want(&identity->facts,
                   FACTS_OF_LOGIN | facts_of_reading(identity) |
                       (policy->retry == RETRY_EXACT ? FACT(FACT_CAN_PROBE) : 0) |
                       (policy->replay_transactions ? FACT(FACT_CAN_RUN_BLOCKS) : 0));
    if (known_server_is_likely(identity->facts.login))
        identity->facts.wanted &= ~FACTS_OF_RUN;
    identity->known = !identity->facts.wanted;
    if (identity->known)
        await_next_reading(identity);
}

void identity_want(struct identity *identity, unsigned facts)
{
    if (!identity->is_console)
        facts_want(&identity->facts, identity->facts.wanted | (facts & ~identity->facts.told));
}

void identity_ask(struct identity *identity, struct buffer *sql)
{
    bool is_new_reading = !identity->facts.wanted || !identity->facts.told;
    identity->asked_roughly_at = clock_roughly_now();
    if (!identity->facts.wanted) {
        facts_want(&identity->facts, facts_of_reading(identity) | FACT(FACT_INSERTED));
        identity->server.inserted = 0; /* an old one would not bound the commits since */
    }
    if (!identity->known && !identity->facts.told)
        identity->facts.survey = survey_guess(identity->address);
    if (is_new_reading && !identity->facts.asks_singly)
        identity_claim_survey(identity);
    facts_ask(&identity->facts, sql);
    identity->asked_at = history_now();
}

/* The path ends in the database's OID and the name of a file. */
static uint32_t database_in(const char *path)
{
    const char *end = strrchr(path, '/');
    const char *slash = end ? memrchr(path, '/', (size_t)(end - path)) : NULL;
    return slash ? (uint32_t)strtoul(slash + 1, NULL, 10) : 0;
}

static enum durability durability_of(const char *synchronous_commit, const char *standby_names)
{
    if (strcmp(synchronous_commit, "off") == 0)
        return DURABILITY_NONE;
    return *standby_names && strcmp(synchronous_commit, "local") != 0 ? DURABILITY_REPLICATED
                                                                      : DURABILITY_FLUSHED;
}

/* It reads "xmin:xmax:running". */
static void take_snapshot(struct identity *identity, const char *snapshot)
{
    char *colon;
    identity->oldest_xid = (uint32_t)strtoull(snapshot, &colon, 10);
    if (*colon != ':')
        return;
    identity->next_xid = (uint32_t)strtoull(colon + 1, NULL, 10);
    if (!identity->known)
        identity->first_xid = identity->oldest_xid;
}

static void take_fact(struct identity *identity, enum fact fact, const struct libpq *pq,
                      const PGresult *result, int column)
{
    const char *value = pq->PQgetvalue(result, 0, column);
    switch (fact) {
    case FACT_LOGIN:
        identity->login =
            hash_text(hash_text(HASH_START, value), pq->PQgetvalue(result, 0, column + 1));
        identity->user = hash_text(HASH_START, pq->PQgetvalue(result, 0, column + 1));
        identity->first_role = hash_text(HASH_START, pq->PQgetvalue(result, 0, column + 2));
        break;
    case FACT_SEARCH_PATH:
        identity->search_path = strdup(value);
        break;
    case FACT_CLUSTER:
        identity->cluster = column_number(pq, result, column);
        break;
    case FACT_DATABASE:
        identity->database = database_in(value);
        break;
    case FACT_PID:
        identity->pid = (uint32_t)column_number(pq, result, column);
        break;
    case FACT_DURABILITY:
        identity->durability = durability_of(value, pq->PQgetvalue(result, 0, column + 1));
        history_note_durability(&identity->history, identity->durability);
        break;
    case FACT_SNAPSHOT:
        take_snapshot(identity, value);
        break;
    case FACT_CAN_PROBE:
        identity->can_probe = result_is_true(pq, result, 0, column);
        break;
    case FACT_CAN_RUN_BLOCKS:
        identity->can_run_blocks = result_is_true(pq, result, 0, column);
        break;
    case FACT_SURVEY:
    case FACT_TALLY:
    case FACT_GLANCE:
        identity_take_survey(identity, fact, value);
        break;
    case FACT_CLOCK:
        identity->server.clock = column_time(pq, result, column);
        identity->reading =
            (struct clock_reading){identity->asked_at, history_now(), identity->server.clock};
        break;
    default:
        server_take_fact(&identity->server, fact, pq, result, column);
    }
}

/* A pooler that routes each statement by itself may give this one to a standby. */
static bool has_strayed(const struct identity *identity, const struct libpq *pq,
                        const PGresult *result)
{
    int column = facts_column(&identity->facts, FACT_IN_RECOVERY);
    return identity->known && !identity->server.in_recovery && column >= 0 &&
           result_is_true(pq, result, 0, column);
}

static void report_denial(const struct identity *identity, const struct libpq *pq, PGconn *conn)
{
    if (!identity->facts.news)
        return;
    enum fact fact = (enum fact)__builtin_ctz(identity->facts.news);
    bool stops_heals =
        identity->policy->identity == SAME_HISTORY && (fact == FACT_LOGIN || fact == FACT_CLUSTER);
    log_event(LOG_LEVEL_WARN, "function_denied", LOG_TEXT("function", fact_name(fact)),
              LOG_TEXT("host", pq->PQhost(conn)), LOG_TEXT("port", pq->PQport(conn)),
              LOG_TEXT("effect", stops_heals ? "no_heals" : NULL),
              LOG_TEXT("hint", stops_heals ? "PGHEAL_IDENTITY" : NULL));
}

/* If the server is not one that this process knows, what was left out is wanted after all. */
static void recall_server(struct identity *identity)
{
    struct facts *facts = &identity->facts;
    if (identity->known || facts->wanted || (facts->told | facts->denied) & FACT(FACT_CLUSTER))
        return;
    identity->cluster = known_server_recall(facts->login, &identity->server);
    if (identity->cluster)
        facts->told |= FACTS_OF_RUN;
    else
        facts_want(facts, FACTS_OF_RUN | FACTS_OF_SERVER);
}

static void conclude(struct identity *identity, const struct libpq *pq, PGconn *conn)
{
    unsigned told = identity->facts.told;
    if (!identity->known) {
        identity->began_at = clock_roughly_now();
        identity->pooled = identity->pid != (uint32_t)pq->PQbackendPID(conn);
        known_server_add(identity->facts.login, &identity->server, identity->cluster);
        identity->can_probe &= (told & FACTS_OF_PROBE) == FACTS_OF_PROBE;
        if (told & FACT(FACT_IN_RECOVERY))
            identity->primary = !identity->server.in_recovery;
        /* A pooler may tell what another server said. */
        const char *standby = pq->PQparameterStatus(conn, "in_hot_standby");
        if (!identity->pooled && standby && strcmp(standby, "on") == 0)
            identity->history.standby = (struct standby_link){pq, conn};
    }
    identity->known = true;
    identity->read_at = clock_roughly_now();
    history_note_state(&identity->history, &identity->server, identity->reading);
    known_timeline_add(identity->address, identity->cluster, identity->server.timeline);
    await_next_reading(identity);
}

bool identity_take(struct identity *identity, const struct libpq *pq, PGconn *conn,
                   const PGresult *result)
{
    enum facts_answer answer = facts_take(&identity->facts, pq, result);
    if (answer == FACTS_FAILED) {
        if (identity_drop_failed_survey(identity, pq, result))
            return true;
        if (identity->known || ++identity->failures == MOST_FAILURES_IN_A_ROW)
            await_next_reading(identity);
        return false;
    }
    if (answer == FACTS_TOLD && has_strayed(identity, pq, result)) {
        identity->facts.wanted = 0;
        await_next_reading(identity);
        return false;
    }
    report_denial(identity, pq, conn);
    for (enum fact fact = 0; answer == FACTS_TOLD && fact < FACT_COUNT; fact++)
        if (identity->facts.asked & FACT(fact))
            take_fact(identity, fact, pq, result, facts_column(&identity->facts, fact));
    recall_server(identity);
    identity_recall_survey(identity);
    if (identity->facts.wanted)
        return true;
    conclude(identity, pq, conn);
    return false;
}

enum reason identity_compare(const struct identity *expected, const struct identity *found,
                             enum identity_policy level)
{
    if (expected->login && expected->login != found->login)
        return found->login ? REASON_OTHER_DATABASE : REASON_UNIDENTIFIED;
    if (level == SAME_DATABASE || !expected->known || expected->is_console)
        return REASON_NONE;
    if (level == SAME_HISTORY && (!expected->cluster || !found->cluster))
        return REASON_UNKNOWN_CLUSTER;
    if (expected->cluster && expected->cluster != found->cluster)
        return REASON_OTHER_CLUSTER;
    if (level == SAME_HISTORY && expected->database && found->database &&
        expected->database != found->database)
        return REASON_RECREATED_DATABASE;
    return REASON_NONE;
}

void identity_carry_on(struct identity *identity, const struct identity *lost)
{
    if (!lost->known) {
        identity->primary |= lost->primary;
        return;
    }
    identity->primary = identity_needs_primary(lost);
    /* A draw is not flushed, so a crash before the promotion may have lost it. */
    if (identity->comeback == COMEBACK_PROMOTION && !lost->history.saw_shutdown)
        identity->intact_until = 0;
    free(identity->search_path);
    identity->search_path = lost->search_path ? strdup(lost->search_path) : NULL;
    struct standby_link standby = identity->history.standby;
    identity->history = lost->history;
    identity->history.standby = standby;
    if (lost->cluster != identity->cluster)
        identity->history.seen_timeline = 0;
    identity_carry_survey_on(identity, lost);
    history_note_new_backend(&identity->history, identity->durability);
    history_note_state(&identity->history, &identity->server, identity->reading);
}

void identity_free(struct identity *identity)
{
    identity_release_survey(identity);
    free(identity->search_path);
    identity->search_path = NULL;
}
