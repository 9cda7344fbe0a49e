/* The stages that ask which server a candidate has reached, and what became of the lost backend. */
#pragma once

#include "reconnect/candidate.h"

struct server_checks {
    enum outcome outcome; /* as far as it is known */
};

/* verify.c */
bool ask_identity(struct candidate *candidate);
void take_identity(struct candidate *candidate, const PGresult *answer);

/* Makes an accepted candidate's identity carry on the lost backend's. */
void carry_identity_on(struct candidate *candidate);

void server_checks_free(struct server_checks *checks);

/* old_backend.c */
bool ask_to_terminate(struct candidate *candidate);
bool ask_outcome(struct candidate *candidate);
void take_outcome(struct candidate *candidate, const PGresult *answer);
