/* The libpq calls behind a request, for both the player and the explainer. */
#pragma once

#include "differential/transcript.h"

#include <libpq-fe.h>

struct session {
    PGconn *conn;
    struct transcript *transcript;
    const struct script *script;
    bool polls; /* it waits on the socket itself, and not in PQgetResult */
    bool in_pipeline;
    bool has_loss;            /* a connection error has come, and has not been dealt with */
    char ids[MOST_STEPS][24]; /* the last id in each step's answer */
};

void session_open(struct session *session, const char *conninfo, struct board *board);

/* PQsend* for the step, with this text for $id. */
bool session_send(struct session *session, const struct step *step, const char *id);
/* Its blocking call, with any COPY that follows. */
void session_call(struct session *session, const struct step *step, unsigned index, const char *id);
void session_set_row_mode(struct session *session, unsigned modifiers);

/* Sends all that libpq has buffered. */
void session_flush(struct session *session);
PGresult *session_next_result(struct session *session);
/* Adds the next result to the step's answer. False at the answer's end, and after a loss. */
bool session_take(struct session *session, const struct step *step, unsigned index);

void session_complain(struct session *session, const char *complaint);
