#include "session/reported.h"

#include "base/hash.h"

void reported_read(struct reported *reported, const struct libpq *pq, PGconn *conn)
{
    const char *read_only = pq->PQparameterStatus(conn, "default_transaction_read_only");
    const char *application = pq->PQparameterStatus(conn, "application_name");
    uint64_t user = hash_text(HASH_START, pq->PQparameterStatus(conn, "session_authorization"));
    *reported = (struct reported){
        .authority = hash_text(user, pq->PQparameterStatus(conn, "is_superuser")),
        .is_read_only = read_only && strcmp(read_only, "on") == 0,
    };
    if (application)
        memcpy(reported->application_name, application,
               strnlen(application, sizeof reported->application_name - 1));
}

bool reported_equal(const struct reported *one, const struct reported *other)
{
    return one->authority == other->authority && one->is_read_only == other->is_read_only &&
           strcmp(one->application_name, other->application_name) == 0;
}
