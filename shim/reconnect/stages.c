#include "reconnect/stages.h"

#include "reconnect/server_checks.h"
#include "reconnect/session_checks.h"

/* The catalog is read before the session's role and settings can get in the way. */
const struct stage stages[] = {
    {STAGE_IDENTIFIES, ask_identity, take_identity},
    {STAGE_SETTLES, ask_to_terminate, take_termination},
    {STAGE_SETTLES, ask_outcome, take_outcome},
    {STAGE_SETTLES, ask_about_journal, take_catalog_answer},
    {STAGE_RESTORES, ask_about_history, take_history},
    {STAGE_RESTORES, ask_about_siblings, take_siblings},
    {STAGE_RESTORES, ask_about_tally, take_tally},
    {STAGE_RESTORES, ask_about_routines, take_catalog_answer},
    {STAGE_RESTORES, ask_about_work, take_catalog_answer},
    {STAGE_RESTORES, ask_to_restore, take_restoration},
    {STAGE_READY, NULL, NULL},
};
