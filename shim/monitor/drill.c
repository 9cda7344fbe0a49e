#include "monitor/drill.h"

#include "base/clock.h"

enum drill_cut drill_choose_cut(struct monitored *monitored)
{
    struct drill *drill = &trial_joined->drill;
    uint32_t outage = drill->outage;
    if (monitored->state != MONITORED_UP || monitored->outage == outage)
        return DRILL_NO_CUT;
    monitored->outage = outage;

    /* A coin that depends on nothing but the seed, the outage and the connection. */
    uint64_t draw = drill->seed ^ (uint64_t)outage << 32 ^ (uint64_t)monitored->number << 48;
    bool is_sent = __builtin_parityll(draw * UINT64_C(0x9e3779b97f4a7c15));
    ++*(is_sent ? &drill->cuts_in_flight : &drill->cuts_before_send);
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
