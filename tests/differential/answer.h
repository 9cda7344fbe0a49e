/* Turns results into the text that runs are compared by. */
#pragma once

#include "differential/transcript.h"

#include <libpq-fe.h>

void answer_add(struct outcome *outcome, const char *text);
/* Escapes whatever is not printable ASCII. */
void answer_add_bytes(struct outcome *outcome, const char *bytes, size_t length);
void answer_add_result(struct outcome *outcome, const PGresult *result, bool has_position);
void answer_note_session(struct outcome *outcome, const PGconn *conn);

/* A cell's text. A binary integer is given in decimal, and any other binary value in hexadecimal.
 */
struct text cell_text(const PGresult *result, int row, int column);
