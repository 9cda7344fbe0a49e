/* When a connection's reading of its identity also surveys the catalog for the process, and which
 * survey its session goes by. */
#pragma once

#include "query/identity_state.h"

/* Whether the process had a survey, or had asked for one, by the last reading. */
bool identity_has_survey(const struct identity *identity);

/* Given that: whether the first survey came only after the backend's first statement, and what
 * that ran may have been dropped by then. */
bool identity_ran_unsurveyed(const struct identity *identity);

/* A replacement goes on with the lost backend's survey, or makes the one that it was making. */
void identity_take_over_survey(struct identity *identity, const struct identity *lost,
                               enum identity_policy level);

/* The rest is for identity.c. */

/* Adds a survey to the facts that are wanted, if one is due and no other connection makes it. */
void identity_claim_survey(struct identity *identity);
void identity_release_survey(const struct identity *identity);

/* While the process has no survey: when this connection may make one. Otherwise 0. */
int64_t identity_next_survey_at(const struct identity *identity, int64_t now);

/* For FACT_SURVEY, FACT_TALLY and FACT_GLANCE. */
void identity_take_survey(struct identity *identity, enum fact fact, const char *value);

/* Once the first reading has told which database this is. It may want a survey after all. */
void identity_recall_survey(struct identity *identity);

/* Returns whether the error may be a survey's. The rest is then to be asked without it. */
bool identity_drop_failed_survey(struct identity *identity, const struct libpq *pq,
                                 const PGresult *error);

void identity_carry_survey_on(struct identity *identity, const struct identity *lost);
