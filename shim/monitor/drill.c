#include "monitor/drill.h"

#include "base/clock.h"

enum drill_cut drill_choose_cut(struct monitored *monitored)
{
    struct drill *drill = &trial_joined->drill;
    uint32_t outage = drill->outage;
    if (monitored->state != MONITORED_UP || monitored->outage == outage)
        return DRILL_NO_CUT;
    monitored->outage = outage;

    /* The parities of successive numbers are evenly split in any short run, and never repeat. */
    bool is_sent = __builtin_parityll(drill->seed + (uint64_t)drill->cuts++);
    drill->cuts_in_flight += is_sent;
    return is_sent ? DRILL_CUT_AFTER_SEND : DRILL_CUT_BEFORE_SEND;
}

bool drill_hides_servers(void)
{
    trial_join();
    return trial_joined && clock_now() < trial_joined->drill.away_until;
}

void drill_note_failed_connect(void)
{
    if (drill_hides_servers())
        trial_joined->drill.failed_connects++;
}
