/* Where a process keeps its counts for `pgheal-check --pid`: a System V shared memory segment that
 * is marked for removal as soon as it is made. It takes no descriptor, ends with the process, and
 * only its user can attach it. Reading the process's own memory would need the right to trace it,
 * which containers and Ubuntu deny. */
#pragma once

#include "monitor/counts.h"
#include "policy/variables.h"

#define BOARD_MARK "pgheal board"

enum {
    BOARD_SIZE = 16381 /* in every version, and odd, to tell it from other programs' segments */
};

struct board {
    char mark[16]; /* written last */
    char version[32];
    uint32_t size; /* of this struct. The layout may differ between versions from here on. */
    bool enabled;
    bool given[POLICY_VARIABLE_COUNT];
    bool bad[POLICY_VARIABLE_COUNT];
    struct totals totals;
    struct gauges gauges;
    struct policy_text values[POLICY_VARIABLE_COUNT];
};

_Static_assert(sizeof(struct board) <= BOARD_SIZE, "the board fits its segment");

/* Made at the first call in each process; a forked child starts from zero. Where there is no
 * segment to be had, the counts go where nobody reads them. Keeps errno. */
struct board *board_get(void);

/* Differs between a process and its forked child, once board_get has been called. */
extern unsigned board_generation;
