/* Carries a player's links to the server and strikes its faults, on the stage's one thread. Unlike
 * the live tests' proxy it ends a link's work before the client sees the cut, so that a script
 * nearly always does the same. */
#pragma once

#include "differential/script.h"

/* Starts to listen on loopback, and returns the port. restart returns when the server is back. */
int relay_start(void (*restart)(bool by_crash));

/* Forgets the faults. Each strike is counted in *strikes before the client can see it. */
void relay_begin_run(unsigned *strikes);
/* One that waits for a message starts to count when those before it have struck. */
void relay_arm(struct planned_fault fault);

/* Carries messages until the channel is readable. False if the time runs out first. */
bool relay_until_readable(int channel, int patience_ms);
/* Carries what is in flight, and the answers to it. */
void relay_settle(void);
/* Waits for the clients to close their links, and closes the rest. False if there were any. */
bool relay_end_run(int patience_ms);
