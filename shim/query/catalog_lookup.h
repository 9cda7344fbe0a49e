/* Follows names through the catalog, a round at a time, to learn what using them can do. It goes by
 * name, so it reads every overload and every table of that name, in every schema. */
#pragma once

#include "query/catalog_walk.h"

void catalog_lookup_start(struct catalog_lookup *lookup, enum catalog_lookup_aim aim,
                          struct session *session);

/* Work that is to run again. For a proof it must be a read. Otherwise it must reach nothing that no
 * rollback undoes, and the journal no lock either. conn tells how to read the text. */
void catalog_lookup_add_request(struct catalog_lookup *lookup, PGconn *conn,
                                const struct request *request, const struct plan *plan);
/* dialect is NULL for the connection's present one. */
void catalog_lookup_add_text(struct catalog_lookup *lookup, PGconn *conn, const char *sql,
                             const struct dialect *dialect);
void catalog_lookup_add_prepared(struct catalog_lookup *lookup, PGconn *conn,
                                 const struct prepared *prepared);
void catalog_lookup_add_journal(struct catalog_lookup *lookup, PGconn *conn);

/* For state: all that the session has called or mentioned, as far as it may have left any. of_use
 * is the enum finding that matters in whatever it has used. */
void catalog_lookup_add_session(struct catalog_lookup *lookup, unsigned of_use);

/* For state: other connections, which are lost, must not have reached code that takes a lock. */
void catalog_lookup_add_siblings(struct catalog_lookup *lookup, const struct footprint *footprint);

/* For state: no routine may catch the error by which a lost currval is reported. The session can
 * reach any of them later, and nothing would show that it had. */
void catalog_lookup_add_handlers(struct catalog_lookup *lookup);

/* For state: marks the prepared statements whose types are not known and may now be others. */
void catalog_lookup_add_undescribed(struct catalog_lookup *lookup, PGconn *conn);

/* For state: what the routines of the open transaction, and of a statement that failed, may have
 * done that doing it again on the same backend would double. Work that is added later is judged
 * likewise. */
void catalog_lookup_add_rerun(struct catalog_lookup *lookup, const struct plan *failed);

/* Writes the next query, for use outside any transaction. False once there is nothing to ask. */
bool catalog_lookup_ask(struct catalog_lookup *lookup, PGconn *conn, struct buffer *sql);
void catalog_lookup_take(struct catalog_lookup *lookup, PGconn *conn, const PGresult *answer);

/* Keeps is_stopped, found and reason. */
void catalog_lookup_free(struct catalog_lookup *lookup);
