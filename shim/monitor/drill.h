/* The outages that `pgheal-check --drill` stages. Outside a drill nothing here ever says yes. */
#pragma once

#include "monitor/monitor.h"

enum drill_cut {
    DRILL_NO_CUT,
    DRILL_CUT_BEFORE_SEND,
    DRILL_CUT_AFTER_SEND,
};

enum drill_cut drill_choose_cut(struct monitored *monitored);

/* For the start of each statement. An outage cuts each backend that is older than it, once. */
static inline enum drill_cut drill_cuts(struct monitored *monitored)
{
    return __builtin_expect(trial_joined != NULL, false) ? drill_choose_cut(monitored)
                                                         : DRILL_NO_CUT;
}

/* Whether every attempt to connect must fail now, as if the server were down. */
bool drill_hides_servers(void);

/* A connect of the program's has failed without waiting. */
void drill_note_failed_connect(void);
