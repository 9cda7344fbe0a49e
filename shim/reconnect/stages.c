/* What a candidate is asked, and what its answers mean. */
#include "reconnect/attempt.h"
#include "session/literal.h"
#include "session/result.h"

#include <string.h>

enum {
    MOST_IDENTITY_QUERIES = 4 /* to one candidate that keeps cancelling them */
};

static bool send_request(struct dial *dial, const struct request *request)
{
    if (request_send(dial->link->pq, dial->conn, request))
        return true;
    dial_reject(dial, REASON_TIMEOUT, false);
    return false;
}

/* Frees the text. An empty one is not sent. */
static bool send_text(struct dial *dial, struct buffer *sql)
{
    if (sql->failed)
        dial_refuse(dial, REASON_OUT_OF_MEMORY);
    bool sent = !sql->failed && sql->length &&
                send_request(dial, &(struct request){REQUEST_QUERY, .sql = sql->data});
    buffer_free(sql);
    return sent;
}

static bool parameter_differs(const struct dial *dial, const char *name)
{
    const char *found = dial->link->pq->PQparameterStatus(dial->conn, name);
    const char *expected = dial->link->pq->PQparameterStatus(dial->link->live, name);
    return found && expected && strcmp(found, expected) != 0;
}

static void judge_identity(struct dial *dial)
{
    const struct link *link = dial->link;
    bool any_cluster = (link->policy->identity == SAME_DATABASE || dial->quest.resets) &&
                       !dial->hosts.current.from_policy;
    enum reason reason = identity_compare(&link->identity, &dial->identity, any_cluster);
    if (!reason && link->session.used && !dial->quest.resets &&
        parameter_differs(dial, "server_encoding"))
        reason = REASON_OTHER_DATABASE;
    if (reason) {
        dial_reject(dial, reason, true);
    } else if (dial_needs_primary(dial) && !dial->identity.primary) {
        dial->saw_standby = true;
        dial_reject(dial, REASON_NO_PRIMARY, false);
    }
}

static bool ask_identity(struct dial *dial)
{
    const struct link *link = dial->link;
    if (!dial->queries) {
        identity_init(&dial->identity, link->pq, dial->conn, false);
        dial->identity.detail = link->identity.detail < 0 ? 0 : link->identity.detail;
        if (encryption_is_weaker(encryption_of(link->pq, dial->conn), link->encryption)) {
            dial_reject(dial, REASON_WEAKER_ENCRYPTION, true);
            return false;
        }
        if (dial->quest.resets && !link->identity.known)
            return false;
    }
    if (!dial->identity.known)
        return send_request(
            dial, &(struct request){REQUEST_QUERY, .sql = identity_query(&dial->identity)});
    judge_identity(dial);
    return false;
}

static void take_identity(struct dial *dial, const PGresult *answer)
{
    const struct link *link = dial->link;
    /* A standby answers nothing where SERIALIZABLE is the default. It may yet be promoted. */
    if (link->identity.login &&
        result_field_is(link->pq, answer, PG_DIAG_SOURCE_FUNCTION,
                        "GetSerializableTransactionSnapshot") &&
        !dial->quest.resets)
        dial_reject(dial, REASON_NO_PRIMARY, false);
    else if (result_is_cancellation(link->pq, answer) && dial->queries >= MOST_IDENTITY_QUERIES)
        dial_reject(dial, REASON_TIMEOUT, false);
    else
        identity_take(&dial->identity, link->pq, dial->conn, answer);
}

static bool ask_dismissal(struct dial *dial)
{
    const struct link *link = dial->link;
    struct buffer sql = {0};
    bool may_hold_locks =
        link->call.attempt.is_sent || link->call.lock || link->session.transaction.worked;
    if (!dial->queries && !dial->quest.resets && may_hold_locks && !link_is_disowned(link))
        outcome_add_dismissal(&sql, &link->identity, dial->quest.probe);
    return send_text(dial, &sql);
}

static bool ask_outcome(struct dial *dial)
{
    struct buffer sql = {0};
    if (!dial->quest.probe)
        return false;
    if (!dial->queries)
        dial->outcome = OUTCOME_PENDING;
    if (dial->outcome == OUTCOME_PENDING)
        outcome_add_question(&sql, dial->quest.probe);
    else if (dial->outcome == OUTCOME_CRASHED)
        outcome_add_crash_question(&sql, dial->quest.probe,
                                   dial->link->pq->PQserverVersion(dial->conn));
    else if (dial->outcome == OUTCOME_UNREPLICATED)
        outcome_add_barrier(&sql, dial->quest.probe);
    else if (dial->outcome == OUTCOME_UNKNOWN)
        dial_refuse(dial, REASON_OUTCOME_UNKNOWN);
    return send_text(dial, &sql);
}

static void take_outcome(struct dial *dial, const PGresult *answer)
{
    const struct link *link = dial->link;
    if (dial->outcome == OUTCOME_UNREPLICATED)
        dial->outcome = result_is_error(link->pq, answer) ? OUTCOME_UNKNOWN : OUTCOME_COMMITTED;
    else if (dial->outcome == OUTCOME_CRASHED)
        dial->outcome = outcome_judge_crash(dial->quest.probe, link->pq, answer);
    else
        dial->outcome =
            outcome_judge(dial->quest.probe, &link->identity, &dial->identity, link->pq, answer);
    dial->is_paused = dial->outcome == OUTCOME_PENDING;
}

static bool continue_inquiry(struct dial *dial, enum reason if_stopped)
{
    struct buffer sql = {0};
    if (catalog_lookup_ask(&dial->inquiry, dial->conn, &sql))
        return send_text(dial, &sql);
    buffer_free(&sql);
    if (dial->inquiry.is_stopped && if_stopped)
        dial_refuse(dial, if_stopped);
    return false;
}

static bool ask_about_journal(struct dial *dial)
{
    if (!dial->quest.proves_journal)
        return false;
    if (!dial->queries) {
        catalog_lookup_start(&dial->inquiry, LOOKUP_PROOF, &dial->link->session);
        catalog_lookup_add_journal(&dial->inquiry, dial->link->live);
    }
    return continue_inquiry(dial, REASON_OUTCOME_UNKNOWN);
}

static bool ask_about_routines(struct dial *dial)
{
    if (!dial->queries) {
        catalog_lookup_start(&dial->inquiry, LOOKUP_STATE, &dial->link->session);
        catalog_lookup_add_routines(&dial->inquiry, dial->quest.replays);
    }
    return continue_inquiry(dial, dial->inquiry.found == SQL_STATE_TRANSACTION_LOCK
                                      ? REASON_REPLAY_LOCK
                                      : REASON_ROUTINE_STATE);
}

static bool ask_about_statement(struct dial *dial)
{
    struct link *link = dial->link;
    bool is_visit = dial->is_second_round && dial->quest.accepts_standby;
    if (!dial->quest.proves_statement && !is_visit)
        return false;
    if (!dial->queries) {
        catalog_lookup_start(&dial->inquiry, LOOKUP_PROOF, &link->session);
        catalog_lookup_add_request(&dial->inquiry, link->live, link->call.request,
                                   &link->call.plan);
    }
    if (continue_inquiry(dial, dial->quest.proves_statement ? REASON_UNPROVEN_READ : REASON_NONE))
        return true;
    if (dial->conn && dial->inquiry.is_stopped) {
        dial->quest.accepts_standby = false;
        hosts_start(&dial->hosts, 0);
        dial->is_second_round = false;
        dial_reject(dial, REASON_NO_PRIMARY, false);
    }
    return false;
}

static void write_script(struct dial *dial)
{
    struct link *link = dial->link;
    const char *path = link->identity.search_path, *found_path = dial->identity.search_path;
    struct restoration restoration = {.roles_first = dial->restores_roles_first};
    script_free(&dial->script);
    if (!dial->quest.resets && link->session.used) {
        restoration.found = dialect_of(&link->session.dialects, link->pq, dial->conn);
        restoration.channels = link->policy->resume_listen;
        restoration.search_path = path && found_path && strcmp(path, found_path) != 0 ? path : NULL;
        restoration.pid = link->pq->PQbackendPID(dial->conn);
        dial->script.failed = !restoration.found;
    }
    restore_write(&dial->script, &link->session, restoration);
}

static bool ask_to_restore(struct dial *dial)
{
    if (!dial->queries) {
        dial->restores_roles_first = false;
        write_script(dial);
    }
    if (dial->script.failed) {
        dial_refuse(dial, REASON_OUT_OF_MEMORY);
        return false;
    }
    const struct request *request = script_next(&dial->script);
    return request && send_request(dial, request);
}

static void take_restoration(struct dial *dial, const PGresult *answer)
{
    if (!result_is_error(dial->link->pq, answer))
        return;
    if (dial->restores_roles_first) {
        dial_refuse(dial, REASON_RESTORE_FAILED);
    } else {
        dial->restores_roles_first = true;
        write_script(dial);
    }
}

bool stage_ask(struct dial *dial)
{
    switch (dial->stage) {
    case STAGE_VERIFY:
        return ask_identity(dial);
    case STAGE_DISMISS:
        return ask_dismissal(dial);
    case STAGE_OUTCOME:
        return ask_outcome(dial);
    case STAGE_JOURNAL:
        return ask_about_journal(dial);
    case STAGE_ROUTINES:
        return ask_about_routines(dial);
    case STAGE_PROOF:
        return ask_about_statement(dial);
    default:
        return ask_to_restore(dial);
    }
}

void stage_take(struct dial *dial, const PGresult *answer)
{
    if (dial->stage == STAGE_VERIFY)
        take_identity(dial, answer);
    else if (dial->stage == STAGE_OUTCOME)
        take_outcome(dial, answer);
    else if (dial->stage == STAGE_RESTORE)
        take_restoration(dial, answer);
    else if (dial->stage != STAGE_DISMISS)
        catalog_lookup_take(&dial->inquiry, dial->conn, answer);
}
