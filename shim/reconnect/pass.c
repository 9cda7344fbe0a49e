#include "reconnect/pass.h"

#include "base/clock.h"
#include "monitor/connection_log.h"

#include <string.h>
#include <unistd.h>

bool pass_init(struct pass *pass, const struct search_needs *needs)
{
    pass->needs = *needs;
    pass->options = needs->lost->pq->PQconninfo(needs->handle);
    if (!pass->options ||
        !hosts_init(&pass->hosts, pass->options, needs->policy, needs->lost->identity.cluster != 0))
        return false;
    /* A program may reset a connection just to follow a name to its new address. */
    if (needs->goal != SEARCH_RESET)
        hosts_try_known_first(&pass->hosts, needs->lost->pq, needs->lost->conn);
    return true;
}

void pass_start(struct pass *pass, unsigned first_host)
{
    pass->first_host = first_host;
    pass->hindrance = HINDRANCE_SERVER;
    pass->is_second_round = pass->saw_standby = pass->may_recover = false;
    pass->met_server_before = pass->met_server;
    pass->met_slow_host = pass->met_server = false;
    buffer_clear(&pass->errors);
    hosts_start(&pass->hosts, first_host);
}

bool pass_seeks_primary(const struct pass *pass)
{
    const struct search_needs *needs = &pass->needs;
    return needs->needs_primary ||
           (identity_needs_primary(&needs->lost->identity) && needs->goal != SEARCH_RESET);
}

static bool prefers_standby(const struct pass *pass)
{
    return options_is(pass->options, "target_session_attrs", "prefer-standby");
}

static bool must_be_primary(const struct pass *pass)
{
    if (pass_seeks_primary(pass))
        return !pass->is_second_round;
    /* A reset may land on a standby, but only on one that the program named. */
    if (pass->hosts.current.from_policy)
        return identity_needs_primary(&pass->needs.lost->identity);
    return pass->reset_wish == PRIMARY_AWAITED ||
           (pass->reset_wish == PRIMARY_IF_A_HOST_FAILS && pass->may_recover);
}

static bool has_second_round(const struct pass *pass)
{
    if (pass->is_second_round)
        return false;
    return pass_seeks_primary(pass) ? pass->needs.accepts_standby && pass->saw_standby
                                    : prefers_standby(pass);
}

/* libpq sees one host at a time, so the rounds over them are ours to make. */
static void add_kind_of_server(const struct pass *pass, struct buffer *conninfo)
{
    if (pass->is_second_round || (pass_seeks_primary(pass) && prefers_standby(pass)))
        options_add(conninfo, "target_session_attrs", "any");
    else if (prefers_standby(pass))
        options_add(conninfo, "target_session_attrs", "standby");
}

/* A program may drop its privileges, or remove its password file, once it has connected. */
static void add_last_password(const struct pass *pass, struct buffer *conninfo)
{
    const struct libpq *pq = pass->needs.lost->pq;
    const struct target *target = &pass->hosts.current;
    const PGconn *last = pass->needs.lost->conn;
    const char *host = *target->host ? target->host : target->address;
    bool is_same = *host ? strcmp(host, pq->PQhost(last)) == 0 : *pq->PQhost(last) == '/';
    if (*pq->PQpass(last) && is_same &&
        (!*target->port || strcmp(target->port, pq->PQport(last)) == 0) &&
        euidaccess(options_value(pass->options, "passfile"), R_OK) != 0)
        options_add(conninfo, "password", pq->PQpass(last));
}

static void start_attempt(struct pass *pass)
{
    const struct search_needs *needs = &pass->needs;
    const struct target *target = &pass->hosts.current;
    struct buffer conninfo = {0};
    options_add_all(&conninfo, needs->lost->pq, pass->options, needs->lost->encryption);
    options_add(&conninfo, "host", target->host);
    options_add(&conninfo, "hostaddr", target->address);
    options_add(&conninfo, "port", target->port);
    add_kind_of_server(pass, &conninfo);
    add_last_password(pass, &conninfo);
    pass->attempts++;
    struct candidate candidate = {
        needs, .is_from_policy = target->from_policy, .must_be_primary = must_be_primary(pass),
        .is_standby_fallback = pass->is_second_round && pass_seeks_primary(pass)};
    attempt_start(&pass->attempt, candidate, conninfo.failed ? NULL : conninfo.data, pass->lingers);
    buffer_free(&conninfo);
}

static enum hindrance hindrance_of(const struct connection_attempt *attempt)
{
    if (attempt->candidate.reason == REASON_NO_PRIMARY)
        return HINDRANCE_KIND;
    if (attempt->phase == ATTEMPT_CONNECTING)
        return attempt->failure == FAILURE_FULL ? HINDRANCE_LOGIN : HINDRANCE_SERVER;
    /* A pooler lets a client in, and then keeps it waiting while its own pool is full. */
    bool is_queued = attempt->candidate.reason == REASON_TIMEOUT && !attempt_is_identified(attempt);
    return is_queued ? HINDRANCE_LOGIN : HINDRANCE_SESSION;
}

static void end_attempt(struct pass *pass)
{
    const struct candidate *candidate = &pass->attempt.candidate;
    const struct libpq *pq = candidate->backend.pq;
    PGconn *conn = candidate->backend.conn;
    enum reason reason = candidate->reason;
    log_connection_event(
        LOG_LEVEL_DEBUG, "attempt", pq, pass->needs.handle, LOG_TEXT("host", pq->PQhost(conn)),
        LOG_TEXT("port", pq->PQport(conn)),
        LOG_TEXT("reason", reason == REASON_TIMEOUT ? "no_answer" : reason_name(reason)));
    if (conn && pq->PQstatus(conn) == CONNECTION_BAD) {
        failure_make_plain(pq->PQerrorMessage(conn));
        buffer_add(&pass->errors, pq->PQerrorMessage(conn));
    }
    if (reason != REASON_TIMEOUT || !pass->reason)
        pass->reason = reason;
    pass->saw_standby |= candidate->verdict == CANDIDATE_STANDBY;
    if (reason == REASON_LOGIN_REFUSED && hosts_ban_if_outdated(&pass->hosts)) {
        pass->reason = REASON_TIMEOUT;
        pass->may_recover = true;
    } else if (candidate->verdict == CANDIDATE_ENDS_SEARCH) {
        pass->refusal = reason;
        buffer_add(&pass->culprit, buffer_text(&candidate->culprit));
    } else if (candidate->verdict == CANDIDATE_NEVER) {
        hosts_ban(&pass->hosts);
    } else {
        pass->may_recover = true;
        if (hindrance_of(&pass->attempt) > pass->hindrance)
            pass->hindrance = hindrance_of(&pass->attempt);
    }
    if (candidate->verdict == CANDIDATE_NO_FALLBACK)
        pass->needs.accepts_standby = false;
    attempt_close(&pass->attempt);
}

static bool next_target(struct pass *pass)
{
    if (pass->is_second_round && pass_seeks_primary(pass) && !pass->needs.accepts_standby)
        return false;
    if (hosts_next(&pass->hosts))
        return true;
    if (!has_second_round(pass))
        return false;
    pass->is_second_round = true;
    hosts_start(&pass->hosts, pass->first_host);
    return hosts_next(&pass->hosts);
}

/* When the host last let in another connection during this attempt, or 0. */
static int64_t served_another_at(const struct pass *pass)
{
    const struct serving_host *serving = pass->serving;
    int64_t at = serving && serving->index == pass->hosts.current.index ? serving->served_at : 0;
    return at > pass->attempt.started_at ? at : 0;
}

/* A host that is working through a crowd is not silent. To start again would only add to its work.
 */
static int64_t attempt_deadline(const struct pass *pass)
{
    if (attempt_is_identified(&pass->attempt))
        return pass->deadline;
    int64_t heard_at = clock_later(pass->attempt.started_at, served_another_at(pass));
    return clock_earlier(pass->deadline, heard_at + pass->host_timeout);
}

enum poll_status pass_poll(struct pass *pass, struct wait *wait)
{
    struct connection_attempt *attempt = &pass->attempt;
    for (;;) {
        if (attempt->phase == ATTEMPT_CLOSED) {
            if (pass->refusal || clock_now() >= pass->deadline || !next_target(pass))
                break;
            start_attempt(pass);
        }
        enum poll_status status = attempt_poll(attempt, wait);
        pass->met_server |= attempt_is_identified(attempt);
        if (status == POLL_DONE)
            return status;
        if (status == POLL_WAITING) {
            wait->deadline = clock_earlier(wait->deadline, attempt_deadline(pass));
            if (clock_now() < attempt_deadline(pass))
                return status;
            pass->met_slow_host = true;
            if (clock_now() < served_another_at(pass) + pass->host_timeout) {
                pass->met_server = true;
                pass->hindrance = HINDRANCE_SESSION;
            }
            buffer_add(&pass->errors, "timeout expired\n");
            candidate_reject(&attempt->candidate, CANDIDATE_NOT_NOW, REASON_TIMEOUT);
        }
        end_attempt(pass);
    }
    if (!pass->refusal && !pass->may_recover && pass->hosts.banned.length)
        pass->refusal = pass->reason;
    return POLL_FAILED;
}

void pass_free(struct pass *pass)
{
    attempt_close(&pass->attempt);
    hosts_free(&pass->hosts);
    buffer_free(&pass->errors);
    buffer_free(&pass->culprit);
    pass->needs.lost->pq->PQconninfoFree(pass->options);
}
