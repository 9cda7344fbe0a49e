/* Makes a script with a finding as short as it can be. */
#pragma once

#include "differential/oracle.h"

/* Leaves the board as it was when the shortest script showed the finding. */
struct verdict shrink(struct board *board, struct verdict verdict);
