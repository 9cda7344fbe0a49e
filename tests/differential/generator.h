/* Writes a random program. The same seed and policy always give the same one. */
#pragma once

#include "differential/script.h"

/* Under POLICY_ALWAYS it keeps that policy's condition: no write does more if it runs twice. */
void generate(struct script *script, unsigned seed, enum policy policy);
