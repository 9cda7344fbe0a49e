/* Seeded choices. Each thread has dice of its own, so its sequence does not depend on timing. */
#pragma once

#include <stdlib.h>

struct dice {
    unsigned short state[3];
};

static inline struct dice dice_seeded(unsigned seed, unsigned short stream)
{
    return (struct dice){{stream, (unsigned short)seed, (unsigned short)(seed >> 16U)}};
}

/* From 0 to sides - 1. */
static inline unsigned dice_roll(struct dice *dice, unsigned sides)
{
    return (unsigned)(erand48(dice->state) * sides);
}
