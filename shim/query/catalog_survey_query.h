/* The SQL of a survey. */
#pragma once

#include "query/catalog_survey.h"

/* Goes ahead of the survey, in its transaction. The program's statement may need none of the
 * catalogs that are locked. Compiling the query would take a second. */
#define SURVEY_SETTINGS "SET LOCAL lock_timeout = 10; SET LOCAL jit = off; "

/* Adds one expression, in which no name depends on the search path. survey may be NULL.
 *
 * Its value has a line for each struct sighting: its kind and id; unless it is a relation or a
 * domain, its version; unless it is one of those or a function, its owner, fires and does; its
 * traits; its name; and perhaps its definition. The last two come after their lengths. */
void survey_query_add(struct buffer *sql, const struct survey *survey);
