/* What the requests that have gone out may have done. In a pipeline, each may have changed what
 * the later ones mean, and the session knows nothing of that yet. */
#pragma once

#include "engine/connection.h"

/* Calls visit for each request that has gone out, or else for the one in hand. */
void in_flight_each_request(struct connection *connection,
                            void (*visit)(void *, const struct request *, const struct plan *),
                            void *context);

struct outline in_flight_outline(struct connection *connection);

/* The program's oldest command that is not yet in the session, or NULL. */
const struct command *in_flight_oldest(const struct queue *queue);

/* Whether a pipeline starts with what is in no outline, such as a prepare. That may fail, or change
 * the meaning of what follows. */
bool in_flight_has_lead_in(struct connection *connection);

/* A pipeline's oldest request, if the server ended the backend without answering it. */
const struct command *in_flight_stopped_request(const struct connection *connection);

/* A pipeline's BEGIN can be skipped, refused or cancelled. A later batch then commits by itself. */
bool in_flight_may_have_missed_begin(const struct connection *connection);
