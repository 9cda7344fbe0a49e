/* The short way for an ordinary statement. It needs no step before it, which can be told without
 * reading it, so it is sent first and read while the server works. If it then changes nothing that
 * a heal depends on, and succeeds, it needs no step after it either. */
#pragma once

#include "heal/link.h"

/* For a call that has its request and size. Polls the socket. Returns whether it took the call,
 * which is then at the statement's step. */
bool express_send(struct link *link);

/* As call_advance, for an attempt that is_ordinary. Returns false to leave the rest to the steps.
 */
bool express_advance(struct link *link, enum pace pace);
