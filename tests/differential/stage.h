/* The server, the relay, and a player for each policy and for bare libpq. */
#pragma once

#include "differential/transcript.h"

struct stage_options {
    bool has_fresh_backends;
    int patience_ms; /* a run that takes longer has hung */
};

extern struct stage_options stage_options;

/* Starts the server. The board is where scripts go and transcripts come from. */
struct board *stage_open(void);

/* Plays the board's script, starting from the usual rows. A crash or a hang is a complaint. */
const struct transcript *stage_run(enum run run);

/* The body of a player's process. */
int stage_be_player(char **arguments);
