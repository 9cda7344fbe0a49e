#include "heal/reset.h"

#include "handle/events.h"
#include "heal/loss.h"
#include "reconnect/search.h"

#include <poll.h>
#include <sys/socket.h>

PGconn *reset_candidate(const struct link *link)
{
    return search_candidate(link->reset);
}

void reset_abandon_search(struct link *link)
{
    search_free(link->searching);
    link->searching = NULL;
    link->is_healing = false;
}

void reset_abandon(struct link *link)
{
    reset_abandon_search(link);
    search_free(link->reset);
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

static enum reason begin(struct link *link, bool tries_once)
{
    link_set_state(link, LINK_DOWN);
    reset_abandon(link);
    forget_backend(link);
    struct search_needs needs = loss_needs(link, SEARCH_RESET);
    needs.tries_once = tries_once;
    link->reset = search_start(&needs);
    if (!link->reset)
        return REASON_OUT_OF_MEMORY;
    return session_obstacle(&link->session, false, false);
}

static void fail(struct link *link, enum reason reason)
{
    struct buffer message = {0};
    link->last_refusal = REASON_NONE;
    link->failed_to_restore |= reason == REASON_ROUTINE_STATE || link->session.given_up;
    loss_note_refusal(link, reason, link->reset);
    buffer_format(&message, "%spgheal: the connection was not reset: %s\n",
                  link->reset ? search_report(link->reset).errors : "", reason_name(reason));
    link_set_message(link, buffer_text(&message));
    buffer_free(&message);
    link_set_state(link, LINK_DOWN);
    reset_abandon(link);
}

static void succeed(struct link *link)
{
    routines_clear(&link->session.routines, STATE_OF_SESSION);
    link->session.used = false;
    link_adopt(link, search_take(link->reset));
    client_drop_notifications(link);
    log_event(LOG_LEVEL_INFO, "reset", LOG_TEXT("host", link->pq->PQhost(link->live)),
              LOG_NUMBER("attempts", search_report(link->reset).attempts));
    reset_abandon(link);
    link_watch(link, WATCH_ALL, true);
    events_fire_reset(link);
}

void reset_now(struct link *link)
{
    enum reason reason = begin(link, false);
    if (!reason)
        reason = loss_await(link, link->reset);
    if (reason)
        fail(link, reason);
    else
        succeed(link);
    link->socket.was_reset = true;
}

static PostgresPollingStatusType advance(struct link *link)
{
    struct wait wait;
    enum poll_status status = search_poll(link->reset, &wait);
    if (status == POLL_FAILED) {
        fail(link, search_report(link->reset).reason);
        return PGRES_POLLING_FAILED;
    }
    if (status == POLL_DONE) {
        succeed(link);
        return PGRES_POLLING_OK;
    }
    socket_follow(&link->socket, wait.fd, false);
    return wait.events == POLLIN ? PGRES_POLLING_READING : PGRES_POLLING_WRITING;
}

int reset_start(struct link *link)
{
    enum reason reason = begin(link, true);
    if (reason) {
        fail(link, reason);
        return 0;
    }
    link_set_state(link, LINK_RESETTING);
    return advance(link) != PGRES_POLLING_FAILED;
}

PostgresPollingStatusType reset_poll(struct link *link)
{
    if (link->state == LINK_RESETTING)
        return advance(link);
    return link->state == LINK_DOWN ? PGRES_POLLING_FAILED : PGRES_POLLING_OK;
}
