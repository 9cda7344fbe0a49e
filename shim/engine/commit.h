/* Holds work open until its transaction has been probed, and then commits it. */
#pragma once

#include "engine/connection.h"

/* How the text of the request in hand allows it to be held. A pipeline's writes are held at its
 * Sync, and not here. */
enum hold commit_possible_hold(const struct connection *connection, bool replays);

/* Decides how the request in hand is held, if at all. */
void commit_choose_hold(struct connection *connection);

/* Whether a transaction that pgheal opens around the statement needs COMMIT_BOUND. */
bool commit_needs_bound(struct connection *connection);

/* Whether the bound may have struck while the program was away. The results that have come are
 * then of work that is undone, and must not be handed over. */
bool commit_has_expired(const struct connection *connection);

/* These two are for just before and just behind the statement. */
void commit_send_before(struct connection *connection);
void commit_send_probe_along(struct connection *connection);

/* If the request in hand is a pipeline's COMMIT, sends its probe behind the unanswered work. */
void commit_send_early_probe(struct connection *connection);

/* For just before a Sync of the program's. Returns whether the probe is to go ahead of it. */
bool commit_hold_pipeline(struct connection *connection);

/* Takes the result of a query of pgheal's within a held string. */
void commit_take_probe(struct connection *connection, const PGresult *result);

/* Lets the work commit with no wait for the probe, since the program is reading its rows. */
void commit_let_go(struct connection *connection);
