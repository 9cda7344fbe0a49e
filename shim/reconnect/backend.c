#include "reconnect/backend.h"

#include "base/clock.h"
#include "reconnect/endpoint.h"

void backend_init(struct backend *backend, const struct libpq *pq, PGconn *conn,
                  const struct policy *policy, int64_t started_at)
{
    *backend = (struct backend){pq, conn, .encryption = encryption_of(pq, conn),
                                .connect_time = clock_now() - started_at,
                                .answered_at = clock_roughly_now()};
    identity_init(&backend->identity, pq, conn, policy);
    getsockname(pq->PQsocket(conn), &backend->local_address.any,
                &(socklen_t){sizeof backend->local_address});
}

void backend_note_identity(const struct backend *backend)
{
    if (backend->destination && backend->identity.cluster)
        backend->destination->cluster = backend->identity.cluster;
}

void backend_free(struct backend *backend)
{
    identity_free(&backend->identity);
}
