/* What a loss would come to, under the policy in effect and under others. This is for reports: no
 * heal depends on it. It assumes the best of all that only a heal can find out. */
#pragma once

#include "engine/connection.h"

/* For a loss while nothing runs. */
struct outlook outlook_when_idle(struct connection *connection);

/* For a loss while the request in hand runs. */
struct outlook outlook_in_flight(struct connection *connection);

/* Whether that request is a read whose outlook depends on the functions that it calls. */
bool outlook_rests_on_functions(const struct connection *connection);

/* What keeps the session from being healed, whatever it is doing. */
enum reason outlook_session_obstacle(const struct connection *connection);

struct explanation {
    enum reason reason; /* one that no variable would lift, if there is one */
    const char *hint;   /* a variable that would change the outcome, or NULL */
};

/* For a refusal, while the batch and the transaction are still at hand. */
struct explanation outlook_explain(struct connection *connection, enum reason reason);
