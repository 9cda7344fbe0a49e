/* Tells from a request's error how far the server got with it. */
#pragma once

#include "engine/connection.h"

enum parse_outcome {
    PARSE_PASSED,
    PARSE_FAILED,
    PARSE_IN_DOUBT,
};

/* For a request with parameters, which leaves its text as the unnamed statement once it is parsed.
 */
enum parse_outcome failure_parse_outcome(const struct libpq *pq, const struct plan *plan,
                                         const PGresult *error);

/* A string commits before its last tag. If that fails, a PREPARE or DEALLOCATE has lasted. */
bool failure_may_be_in_commit(const struct connection *connection, const struct command *command,
                              const struct plan *plan, const PGresult *error);

/* A commit that fails ends its block, unless it never ran. In doubt the block stays aborted. */
bool failure_ends_block(const struct connection *connection, const struct command *command,
                        const struct plan *plan);
