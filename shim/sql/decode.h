/* More of what tokens stand for than lexer.h tells. */
#pragma once

#include "sql/lexer.h"

/* Whether sql_string_of succeeds, given room. */
bool sql_string_is_known(struct sql_token token, struct sql_dialect dialect);

/* Points text at a string's value, where that stands in the token just as it is. */
bool sql_string_in_place(struct sql_token token, struct sql_dialect dialect,
                         struct sql_lexer *text);

/* The n of $n, or UINT_MAX where it is larger than any statement has parameters. */
unsigned sql_parameter_number(struct sql_token token);

void sql_fold_case(char *text, enum sql_encoding encoding);
