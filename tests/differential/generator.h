/* Writes a random program. The same seed and policy always give the same one. */
#pragma once

#include "differential/script.h"

enum mix {
    MIX_USUAL, /* mostly reads, writes and settings */
    MIX_ODD,   /* a few topics, the rare as likely as the common */
};

/* Under POLICY_ALWAYS it keeps that policy's condition: no write does more if it runs twice. */
void generate(struct script *script, unsigned seed, enum policy policy, enum mix mix);
