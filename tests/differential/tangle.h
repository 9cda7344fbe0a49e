/* Short pipelines whose requests change what the later ones mean. Few random programs hold one. */
#pragma once

#include "differential/script.h"

void tangle_generate(struct script *script, unsigned seed, enum policy policy);
