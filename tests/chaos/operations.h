/* What tellers do: transfers in several styles, reads, and changes of settings. */
#pragma once

#include "chaos/teller.h"

/* Runs one operation: whatever the session still lacks, or else one chosen by the dice. */
void operate(struct teller *teller);
