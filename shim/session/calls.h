/* Accounts for finished calls of routines, from their profiles. */
#pragma once

#include "base/reason.h"
#include "session/names.h"
#include "session/settings.h"

struct call_effects {
    unsigned acquired; /* enum sql_state, all of which the server can be asked about */
    unsigned released;
    bool creates;
    bool sets_path;
    enum reason failure;
};

/* Doubts the settings that the queued routines and their callees make, and takes their mentions
 * into names. Those that have no profile stay in the queue. */
struct call_effects calls_settle(struct routines *routines, struct names *names,
                                 struct settings *settings);
