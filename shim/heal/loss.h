/* From a lost connection to either a replacement or an honest error. */
#pragma once

#include "heal/link.h"
#include "reconnect/search.h"

/* By the connection's state and the severity, never by the text or the SQLSTATE alone. */
bool loss_shows_in(const struct link *link, const PGresult *result);

/* After a failed read: keeps libpq's message, to which later calls add "invalid socket". */
void loss_keep_wording(struct link *link);

/* Closes the live connection and keeps its errors, starting with this one, which may be NULL. */
void loss_collect(struct link *link, PGresult *first);

/* Restarts or ends the active call. */
void loss_handle(struct link *link);

/* The part of the needs that every search shares. */
struct search_needs loss_needs(struct link *link, enum search_goal goal);

/* Blocks until the search is over. */
enum reason loss_await(struct link *link, struct search *search);

/* Ends the active call with the errors of the loss. search may be NULL. */
void loss_report(struct link *link, enum reason reason, const struct search *search);
void loss_note_refusal(struct link *link, enum reason reason, const struct search *search);

/* The program now knows. */
void loss_tell(struct link *link);
void loss_forget(struct link *link);

/* situation.c: what a loss would mean at this moment, before or after the statement is sent. */
struct situation loss_situation(const struct link *link, bool sent);
enum reason loss_obstacle(const struct link *link, struct decision decision);
bool loss_would_heal(const struct link *link, bool sent);
bool loss_rolls_back(const struct link *link);
bool loss_accepts_standby(const struct link *link);
