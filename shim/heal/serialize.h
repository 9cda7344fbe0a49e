/* PGHEAL_SERIALIZE: the advisory lock that a statement takes before it runs. */
#pragma once

#include "heal/link.h"

/* For a request of one statement. prepared is what a REQUEST_EXECUTE runs. Returns a request for
 * free(), or NULL if no rule matches. */
struct request *serialize_lock_for(struct link *link, const struct request *request,
                                   const struct plan *plan, const struct prepared *prepared);

/* For one statement of a string. Returns whether a rule matches. */
bool serialize_add_lock(struct link *link, struct sql_lexer statement, struct buffer *sql);
