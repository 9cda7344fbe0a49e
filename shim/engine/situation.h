/* What a loss would mean at this moment: the input to the decision. */
#pragma once

#include "engine/connection.h"

/* Whether any of the program's unfinished work has gone out. */
bool situation_is_sent(const struct connection *connection);

/* sent says whether to judge the work as it is once it has gone out. */
struct situation situation_of(struct connection *connection, bool sent);

/* What would keep a new backend from being given the session. */
enum reason situation_obstacle(const struct connection *connection, struct decision decision);

bool situation_would_heal(struct connection *connection, bool sent);

/* Whether the request in hand is a ROLLBACK, so that the transaction's work is not wanted. */
bool situation_rolls_back(const struct connection *connection);

bool situation_accepts_standby(const struct connection *connection);

/* Whether the work may only run again if the server has restarted. Otherwise somebody stopped it on
 * purpose. */
bool situation_needs_restart(const struct connection *connection,
                             const struct situation *situation);

/* Whether the server's last words show that the statement committed. */
bool situation_shows_commit(const struct connection *connection);

/* Whether the request may read a sequence's value that only this backend has. It may be NULL. */
bool situation_needs_currval(const struct connection *connection, const struct request *request);

/* Whether the statement in hand only asks for a number that pgheal remembers. */
bool situation_knows_currval(struct connection *connection);

/* Whether the next backend must open a transaction with the modes of an earlier one. */
bool situation_chains(struct connection *connection, const struct situation *situation);
