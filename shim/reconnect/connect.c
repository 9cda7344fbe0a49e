#include "reconnect/connect.h"

PostgresPollingStatusType connect_poll(const struct libpq *pq, PGconn *handle)
{
    return pq->PQconnectPoll(handle);
}

int connect_socket(const struct libpq *pq, const PGconn *handle)
{
    return pq->PQsocket(handle);
}

ConnStatusType connect_status(const struct libpq *pq, const PGconn *handle)
{
    return pq->PQstatus(handle);
}

void connect_reset(const struct libpq *pq, PGconn *handle)
{
    pq->PQreset(handle);
}

int connect_reset_start(const struct libpq *pq, PGconn *handle)
{
    return pq->PQresetStart(handle);
}

void connect_forget(const struct libpq *pq, const PGconn *handle)
{
    (void)pq;
    (void)handle;
}
