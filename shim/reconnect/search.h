/* Waits for a replacement: pass after pass, within the timeout, and in turn with the process's
 * other connections. */
#pragma once

#include "reconnect/attempt.h"

/* Brings the dial to its quest's goal, starting from the candidate that it has, if any. The time
 * is charged to the link's call. */
enum reason search_server(struct dial *dial);

/* A single pass, whatever the other connections have found. */
enum reason search_once(struct dial *dial);

/* Clears up after a signal handler that jumped out of search_server. */
void search_abandon(struct link *link);
