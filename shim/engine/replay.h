/* Gives a backend the program's open transaction and held cursors, by the replay's script. Its
 * steps are in steps.h. */
#pragma once

#include "engine/connection.h"

/* Whether the command is a replayed COPY TO, whose rows come before its next result. */
bool replay_awaits_copy_rows(const struct connection *connection, const struct command *command);

/* False if it has to wait. */
bool replay_read_copy_row(struct connection *connection, struct command *command);

/* Before the end of a COPY FROM STDIN is sent. False if the link has been given up instead. */
bool replay_admit_copy(struct connection *connection, const struct copied *copied);
