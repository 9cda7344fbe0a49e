/* Tells the log and pgheal-check what happens to a connection. */
#pragma once

#include "engine/connection.h"
#include "reconnect/search.h"

/* event is "connecting", "protected" or "unprotected". reason may be NULL. */
void report_opened(struct connection *connection, const char *event, const char *reason);
void report_closed(struct connection *connection);

/* The program has made a request, and the plan is at hand. */
void report_statement(struct connection *connection);

/* The program has been given rows of a statement that is not over. */
void report_streaming(struct connection *connection);

/* The connection is up, and has nothing left to do. */
void report_idle(struct connection *connection);

void report_healing(struct connection *connection);
void report_search_ended(struct connection *connection);
void report_heal(struct connection *connection, struct search_report search, bool was_on_standby);
void report_reset(struct connection *connection, struct search_report search);

/* Uses the search and the replay, if there is one, for details. */
void report_refusal(struct connection *connection, enum reason reason);

void report_conflict_retry(struct connection *connection, const PGresult *error);
