/* The program under test: a process that plays the board's script whenever the stage asks. */
#pragma once

#include "differential/transcript.h"

/* What a player says. It waits for a byte before each run, and after PLAYER_PAUSES. */
enum {
    PLAYER_PAUSES = 'p', /* at a fault's step, or after PQfinish */
    PLAYER_DONE = 'd',
};

/* Returns when the stage closes the channel. */
void player_serve(struct board *board, int channel, const char *conninfo);
