/* lastval and currval across a heal. pgheal reads the number behind an INSERT, and gives it to a
 * plain SELECT of either, as long as nothing has run since that could draw another. */
#pragma once

#include "session/session.h"

/* A request of the program's, about to be sent. */
struct planned_request {
    struct session *session;
    PGconn *conn;
    const struct request *request;
    const struct plan *plan;
};

/* Learns the process's habit from it, and forgets the number if it may draw. */
void last_draw_note(struct planned_request planned, bool is_pipelined);

/* Whether the number is worth reading behind it. If so, adds a DO block that tells it in a notice
 * and catches its own errors. */
bool last_draw_ask(struct planned_request planned, struct buffer *sql);

/* False if the notice is not that block's. */
bool last_draw_take(struct last_draw *draw, const struct libpq *pq, const PGresult *notice);

/* Whether it only asks for a number that is remembered, so that any backend can answer it. */
bool last_draw_covers(struct planned_request planned);

/* For one that is covered: a request for free() that answers it, or NULL. */
struct request *last_draw_answer(struct planned_request planned);
