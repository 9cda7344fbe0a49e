/* The stages that ask the catalog what the session may have done, and restore what it held. */
#pragma once

#include "query/restore.h"
#include "reconnect/candidate.h"

struct session_checks {
    struct catalog_lookup lookup;
    struct script script;
    bool restores_roles_first;
};

/* catalog_checks.c */
bool ask_about_journal(struct candidate *candidate);
bool ask_about_tally(struct candidate *candidate);
void take_tally(struct candidate *candidate, const PGresult *answer);
bool ask_about_routines(struct candidate *candidate);
bool ask_about_work(struct candidate *candidate);
void take_catalog_answer(struct candidate *candidate, const PGresult *answer);

/* restore_session.c */
bool ask_to_restore(struct candidate *candidate);
void take_restoration(struct candidate *candidate, const PGresult *answer);
void session_checks_free(struct session_checks *checks);
