/* Tells a session what a server would have told it, with no server. */
#pragma once

#include "session/session.h"

/* Runs each line as a simple query. In a line that starts with a digit, that many statements
 * complete and the next one fails. session_free releases the session. */
void story_tell(struct session *session, const char *lines);
/* The same for a new session. */
void story_begin(struct session *session, const char *lines);
