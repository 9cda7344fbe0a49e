/* What the program is told about its connection. A loss shows only once it has been reported. */
#include "api/route.h"
#include "base/hot.h"
#include "heal/reset.h"
#include "reconnect/connect.h"

static bool hides_loss(const struct link *link)
{
    if (link->is_healing || link->state == LINK_BROKEN)
        return true;
    /* Another thread may be asking, to see whether a cancel is worth sending. */
    return link->state == LINK_UP && link->pq->PQstatus(link->live) == CONNECTION_BAD &&
           call_is_pending(&link->call) && !link->call.attempt.is_copying;
}

HOT ConnStatusType PQstatus(const PGconn *conn)
{
    struct route route = route_of(conn, CALLER);
    if (route.link && route.link->state == LINK_CONNECTING)
        return connect_status(route.pq, conn);
    if (route.link && route.link->state == LINK_RESETTING) {
        ConnStatusType status = route.pq->PQstatus(reset_candidate(route.link));
        return status == CONNECTION_OK ? CONNECTION_AWAITING_RESPONSE : status;
    }
    if (route.link && hides_loss(route.link))
        return CONNECTION_OK;
    return route.pq ? route.pq->PQstatus(route.conn) : CONNECTION_BAD;
}

HOT PGTransactionStatusType PQtransactionStatus(const PGconn *conn)
{
    struct route route = route_of(conn, CALLER);
    const struct link *link = route.link;
    if (link && link->state != LINK_DOWN && call_is_pending(&link->call) &&
        !link->call.attempt.progress.copied)
        return PQTRANS_ACTIVE;
    if (link && (link->state == LINK_BROKEN || (link->state == LINK_UP && link->owes_transaction)))
        return session_status(&link->session);
    return route.pq ? route.pq->PQtransactionStatus(route.conn) : PQTRANS_UNKNOWN;
}

char *PQerrorMessage(const PGconn *conn)
{
    static char none[] = "";
    struct route route = route_of(conn, CALLER);
    const struct link *link = route.link;
    if (!link)
        return route.pq ? route.pq->PQerrorMessage(route.conn) : none;
    bool is_untold = link->state == LINK_RESETTING || (hides_loss(link) && !link->message);
    return is_untold ? none : link_message(link);
}

HOT int PQsocket(const PGconn *conn)
{
    struct route route = route_of(conn, CALLER);
    struct link *link = route.link;
    if (!link)
        return route.pq ? route.pq->PQsocket(route.conn) : -1;
    if (link->state == LINK_CONNECTING)
        return connect_socket(route.pq, conn);
    int real =
        route.pq->PQsocket(link->state == LINK_RESETTING ? reset_candidate(link) : route.conn);
    if (real < 0 && !hides_loss(link))
        return -1;
    if (link->socket.number >= 0 && !link->socket.was_reset)
        return link->socket.number;
    KEEP_ERRNO;
    int shown = socket_show(&link->socket, real);
    if (shown >= 0)
        return shown;
    /* With no descriptor to spare, the number cannot be kept across a heal. */
    session_give_up(&link->session, REASON_LIMIT_REACHED);
    return real;
}

const char *PQparameterStatus(const PGconn *conn, const char *param_name)
{
    struct route route = route_of(conn, CALLER);
    const char *value = REAL(const char *, route.pq, PQparameterStatus, route.conn, param_name);
    return route.link ? link_keep_text(route.link, value) : value;
}
