#include "heal/reset.h"

#include "handle/events.h"
#include "heal/loss.h"
#include "reconnect/search.h"

#include <stdlib.h>
#include <sys/socket.h>

PGconn *reset_candidate(const struct link *link)
{
    return link->reset->conn;
}

void reset_abandon(struct link *link)
{
    search_abandon(link);
    dial_free(link->reset);
    link->reset = NULL;
}

/* libpq says goodbye only when it frees a connection. Without it, the server logs a lost client. */
static void say_goodbye(const struct link *link)
{
    static const char terminate[] = {'X', 0, 0, 0, 4};
    if (link->pq->PQtransactionStatus(link->live) != PQTRANS_ACTIVE && !link->encryption.tls &&
        !link->encryption.gss && !socket_is_diverted(&link->socket))
        send(link->pq->PQsocket(link->live), terminate, sizeof terminate,
             MSG_NOSIGNAL | MSG_DONTWAIT);
}

static void forget_backend(struct link *link)
{
    say_goodbye(link);
    link->is_muted = true;
    link_sever(link);
    link->is_muted = false;
    call_free(link);
    pipeline_free(link);
    loss_forget(link);
    link->call.cancels = canceller_requests(link->canceller);
    link->client.nonblocking = link->owes_transaction = false;
    link->may_have_currval = link->lost_currval = false;
    link->visit_until = 0;
    session_forget_backend(&link->session);
    if (link->failed_to_restore && !link->policy->clean_reset)
        log_event(LOG_LEVEL_WARN, "reset_clean", LOG_TEXT("reason", "restore_failed"));
    if (link->failed_to_restore || link->policy->clean_reset)
        session_free(&link->session);
    link->failed_to_restore = false;
}

static enum reason begin(struct link *link)
{
    link_set_state(link, LINK_DOWN);
    reset_abandon(link);
    forget_backend(link);
    link->reset = malloc(sizeof *link->reset);
    if (!link->reset || !dial_init(link->reset, link))
        return REASON_OUT_OF_MEMORY;
    link->reset->quest = (struct quest){STAGE_READY, .resets = true};
    return session_obstacle(&link->session, false, false);
}

static void fail(struct link *link, enum reason reason)
{
    struct buffer message = {0};
    struct dial *dial = link->reset;
    link->last_refusal = REASON_NONE;
    link->failed_to_restore |= reason == REASON_ROUTINE_STATE || link->session.given_up;
    loss_note_refusal(link, reason, dial);
    buffer_format(&message, "%spgheal: the connection was not reset: %s\n",
                  dial ? buffer_text(&dial->errors) : "", reason_name(reason));
    link_set_message(link, buffer_text(&message));
    buffer_free(&message);
    link_set_state(link, LINK_DOWN);
    reset_abandon(link);
}

static void succeed(struct link *link)
{
    routines_clear(&link->session.routines, STATE_OF_SESSION);
    link->session.used = false;
    dial_adopt(link->reset);
    client_drop_notifications(link);
    log_event(LOG_LEVEL_INFO, "reset", LOG_TEXT("host", link->pq->PQhost(link->live)),
              LOG_NUMBER("attempts", link->reset->attempts));
    reset_abandon(link);
    link_watch(link, WATCH_ALL, true);
    events_fire_reset(link);
}

void reset_now(struct link *link)
{
    enum reason reason = begin(link);
    if (!reason)
        reason = search_once(link->reset);
    if (reason)
        fail(link, reason);
    else
        succeed(link);
    link->socket.was_reset = true;
}

static PostgresPollingStatusType conclude(struct link *link, enum dial_status status)
{
    if (status == DIAL_FAILED) {
        fail(link, dial_failure(link->reset));
        return PGRES_POLLING_FAILED;
    }
    if (status == DIAL_DONE) {
        succeed(link);
        return PGRES_POLLING_OK;
    }
    socket_follow(&link->socket, link->pq->PQsocket(link->reset->conn), false);
    return status == DIAL_READING ? PGRES_POLLING_READING : PGRES_POLLING_WRITING;
}

int reset_start(struct link *link)
{
    enum reason reason = begin(link);
    if (reason) {
        fail(link, reason);
        return 0;
    }
    dial_start_pass(link->reset, 0);
    enum dial_status status = dial_poll(link->reset);
    if (status != DIAL_FAILED)
        link_set_state(link, LINK_RESETTING);
    return conclude(link, status) != PGRES_POLLING_FAILED;
}

PostgresPollingStatusType reset_poll(struct link *link)
{
    if (link->state == LINK_RESETTING)
        return conclude(link, dial_poll(link->reset));
    return link->state == LINK_DOWN ? PGRES_POLLING_FAILED : PGRES_POLLING_OK;
}
