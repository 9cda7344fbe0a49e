/* The stages that ask which server a candidate has reached, and what became of the lost backend. */
#pragma once

#include "query/terminate.h"
#include "reconnect/candidate.h"
#include "reconnect/lock_holders.h"

struct server_checks {
    unsigned failures; /* of the questions about its identity */
    struct termination termination;
    enum outcome outcome; /* as far as it is known */
    struct sibling_locks siblings;
    bool are_siblings_intact;
};

/* verify.c */
bool ask_identity(struct candidate *candidate);
void take_identity(struct candidate *candidate, const PGresult *answer);

/* Makes an accepted candidate's identity carry on the lost backend's. */
void carry_identity_on(struct candidate *candidate);

void server_checks_free(struct server_checks *checks);

/* old_backend.c */
bool ask_to_terminate(struct candidate *candidate);
void take_termination(struct candidate *candidate, const PGresult *answer);
bool ask_outcome(struct candidate *candidate);
void take_outcome(struct candidate *candidate, const PGresult *answer);

/* continuity.c */
bool ask_about_history(struct candidate *candidate);
void take_history(struct candidate *candidate, const PGresult *answer);
bool ask_about_siblings(struct candidate *candidate);
void take_siblings(struct candidate *candidate, const PGresult *answer);
