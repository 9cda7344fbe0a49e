#include "reconnect/attempt.h"

#include "base/clock.h"
#include "session/result.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool dial_init(struct dial *dial, struct link *link)
{
    *dial = (struct dial){link, .options = link->pq->PQconninfo(link->handle), .forks = link_forks};
    return dial->options &&
           hosts_init(&dial->hosts, dial->options, link->policy, link->identity.cluster != 0);
}

void dial_start_pass(struct dial *dial, unsigned first_host)
{
    dial->first_host = first_host;
    dial->is_second_round = dial->saw_standby = dial->may_recover = false;
    buffer_clear(&dial->errors);
    hosts_start(&dial->hosts, first_host);
}

static bool began_on_primary(const struct dial *dial)
{
    return dial->link->identity.primary && !dial->quest.resets;
}

static bool prefers_standby(const struct dial *dial)
{
    return strcmp(options_value(dial->options, "target_session_attrs"), "prefer-standby") == 0;
}

bool dial_needs_primary(const struct dial *dial)
{
    /* A reset may land on a standby, but only on one that the program named. */
    if (dial->quest.resets)
        return dial->link->identity.primary && dial->hosts.current.from_policy;
    return began_on_primary(dial) && !dial->is_second_round;
}

static bool has_second_round(const struct dial *dial)
{
    if (dial->is_second_round)
        return false;
    return began_on_primary(dial) ? dial->quest.accepts_standby && dial->saw_standby
                                  : prefers_standby(dial);
}

/* libpq sees one host at a time, so the rounds over them are ours to make. */
static void add_kind_of_server(const struct dial *dial, struct buffer *conninfo)
{
    if (dial->is_second_round || (began_on_primary(dial) && prefers_standby(dial)))
        options_add(conninfo, "target_session_attrs", "any");
    else if (prefers_standby(dial))
        options_add(conninfo, "target_session_attrs", "standby");
}

static void ignore_notice(void *argument, const PGresult *notice)
{
    (void)argument;
    (void)notice;
}

/* A program may drop its privileges, or remove its password file, once it has connected. */
static void add_last_password(const struct dial *dial, struct buffer *conninfo)
{
    const struct libpq *pq = dial->link->pq;
    const struct target *target = &dial->hosts.current;
    const PGconn *last = dial->link->live;
    const char *host = *target->host ? target->host : target->address;
    bool is_same = *host ? strcmp(host, pq->PQhost(last)) == 0 : *pq->PQhost(last) == '/';
    if (*pq->PQpass(last) && is_same &&
        (!*target->port || strcmp(target->port, pq->PQport(last)) == 0) &&
        euidaccess(options_value(dial->options, "passfile"), R_OK) != 0)
        options_add(conninfo, "password", pq->PQpass(last));
}

static void start_candidate(struct dial *dial)
{
    const struct libpq *pq = dial->link->pq;
    const struct target *target = &dial->hosts.current;
    struct buffer conninfo = {0};
    options_add_all(&conninfo, pq, dial->options, dial->link->encryption);
    options_add(&conninfo, "host", target->host);
    options_add(&conninfo, "hostaddr", target->address);
    options_add(&conninfo, "port", target->port);
    add_kind_of_server(dial, &conninfo);
    add_last_password(dial, &conninfo);
    dial->attempts++;
    dial->started_at = clock_now();
    dial->stage = STAGE_CONNECT;
    dial->conn = conninfo.failed ? NULL : pq->PQconnectStart(conninfo.data);
    buffer_free(&conninfo);
    if (!dial->conn) {
        dial->refusal = REASON_OUT_OF_MEMORY;
        return;
    }
    pq->PQsetNoticeReceiver(dial->conn, ignore_notice, NULL);
    pq->PQsetErrorVerbosity(dial->conn, PQERRORS_VERBOSE); /* the only way to a login's SQLSTATE */
}

static void close_candidate(struct dial *dial)
{
    const struct libpq *pq = dial->link->pq;
    if (dial->conn)
        pq->PQfinish(dial->conn);
    pq->PQclear(dial->answer);
    dial->conn = NULL;
    dial->answer = NULL;
    dial->is_asking = dial->is_paused = false;
    identity_free(&dial->identity);
    catalog_lookup_free(&dial->inquiry);
    script_free(&dial->script);
}

void dial_reject(struct dial *dial, enum reason reason, bool is_lasting)
{
    log_event(LOG_LEVEL_DEBUG, "attempt", LOG_TEXT("host", dial->link->pq->PQhost(dial->conn)),
              LOG_TEXT("port", dial->link->pq->PQport(dial->conn)),
              LOG_TEXT("reason", reason == REASON_TIMEOUT ? "no_answer" : reason_name(reason)));
    if (reason != REASON_TIMEOUT || !dial->reason)
        dial->reason = reason;
    if (is_lasting)
        hosts_ban(&dial->hosts);
    dial->may_recover |= !is_lasting;
    close_candidate(dial);
}

void dial_refuse(struct dial *dial, enum reason reason)
{
    dial->refusal = reason;
    close_candidate(dial);
}

enum reason dial_failure(const struct dial *dial)
{
    if (dial->refusal)
        return dial->refusal;
    return dial->reason ? dial->reason : REASON_TIMEOUT;
}

static bool mentions_any(const char *message, const char *const *phrases)
{
    for (; *phrases; phrases++)
        if (strstr(message, *phrases))
            return true;
    return false;
}

/* libpq gives nothing but text for a failed connect. An unknown text is waited out. */
static void reject_unconnected(struct dial *dial)
{
    static const char *const refusals[] = {
        ":  28000: ", ":  28P01: ", ":  3D000: ", ":  42501: ", "authentication failed", NULL};
    static const char *const standbys[] = {"session is read-only", "hot standby mode",
                                           "a writable connection", NULL};
    const struct libpq *pq = dial->link->pq;
    const char *message = pq->PQerrorMessage(dial->conn);
    buffer_add(&dial->errors, message);
    if (pq->PQconnectionNeedsPassword(dial->conn) || mentions_any(message, refusals)) {
        bool is_final = !dial->hosts.current.from_policy;
        dial_reject(dial, REASON_LOGIN_REFUSED, true);
        dial->refusal = is_final ? REASON_LOGIN_REFUSED : REASON_NONE;
    } else if (mentions_any(message, standbys)) {
        dial->saw_standby = true;
        dial_reject(dial, REASON_NO_PRIMARY, false);
    } else {
        bool lacks_tls = strstr(message, "SSL was required");
        dial_reject(dial, lacks_tls ? REASON_WEAKER_ENCRYPTION : REASON_TIMEOUT, false);
    }
}

static void enter_stage(struct dial *dial, enum stage stage)
{
    dial->stage = stage;
    dial->queries = 0;
}

/* These two return DIAL_DONE when there is nothing to wait for. */
static enum dial_status poll_connect(struct dial *dial)
{
    const struct libpq *pq = dial->link->pq;
    PostgresPollingStatusType status = pq->PQconnectPoll(dial->conn);
    if (status == PGRES_POLLING_FAILED) {
        reject_unconnected(dial);
    } else if (status == PGRES_POLLING_OK) {
        dial->connect_time = clock_now() - dial->started_at;
        pq->PQsetnonblocking(dial->conn, 1);
        enter_stage(dial, STAGE_VERIFY);
    } else {
        return status == PGRES_POLLING_READING ? DIAL_READING : DIAL_WRITING;
    }
    return DIAL_DONE;
}

static enum dial_status poll_answer(struct dial *dial)
{
    const struct libpq *pq = dial->link->pq;
    int unflushed = pq->PQflush(dial->conn);
    bool is_alive = unflushed >= 0 && pq->PQconsumeInput(dial->conn);
    while (is_alive && !pq->PQisBusy(dial->conn)) {
        PGresult *result = pq->PQgetResult(dial->conn);
        is_alive = !result_is_fatal(pq, result) && pq->PQstatus(dial->conn) == CONNECTION_OK;
        if (is_alive && !result) {
            PGresult *answer = dial->answer;
            dial->answer = NULL;
            dial->is_asking = false;
            stage_take(dial, answer);
            pq->PQclear(answer);
            return DIAL_DONE;
        }
        result_keep_telling(pq, &dial->answer, result);
    }
    if (is_alive)
        return unflushed ? DIAL_WRITING : DIAL_READING;
    buffer_add(&dial->errors, pq->PQerrorMessage(dial->conn));
    dial_reject(dial, REASON_TIMEOUT, false);
    return DIAL_DONE;
}

static bool next_target(struct dial *dial)
{
    if (hosts_next(&dial->hosts))
        return true;
    if (!has_second_round(dial))
        return false;
    dial->is_second_round = true;
    hosts_start(&dial->hosts, dial->first_host);
    return hosts_next(&dial->hosts);
}

enum dial_status dial_poll(struct dial *dial)
{
    enum dial_status status = DIAL_DONE;
    while (status == DIAL_DONE) {
        if (!dial->conn) {
            if (dial->refusal || !next_target(dial))
                return DIAL_FAILED;
            start_candidate(dial);
            if (dial->link->pq->PQstatus(dial->conn) != CONNECTION_BAD)
                return DIAL_WRITING;
        } else if (dial->stage == STAGE_CONNECT) {
            status = poll_connect(dial);
        } else if (dial->is_asking) {
            status = poll_answer(dial);
        } else if (dial->is_paused) {
            dial->is_paused = false;
            return DIAL_PAUSED;
        } else if (dial->stage >= dial->quest.goal) {
            break;
        } else if (stage_ask(dial)) {
            dial->is_asking = true;
            dial->queries++;
        } else if (dial->conn) {
            enter_stage(dial, dial->stage + 1);
        }
    }
    return status;
}

void dial_adopt(struct dial *dial)
{
    struct link *link = dial->link;
    /* The session goes on wanting what it began with. */
    if (!dial->quest.resets && link->identity.known) {
        dial->identity.primary = link->identity.primary;
        free(dial->identity.search_path);
        dial->identity.search_path = link->identity.search_path;
        link->identity.search_path = NULL;
    }
    dial->identity.primary |= began_on_primary(dial);
    link_adopt(link, dial->conn, &dial->identity, dial->connect_time);
    dial->conn = NULL;
}

void dial_free(struct dial *dial)
{
    if (!dial)
        return;
    close_candidate(dial);
    hosts_free(&dial->hosts);
    buffer_free(&dial->errors);
    dial->link->pq->PQconninfoFree(dial->options);
    free(dial);
}
