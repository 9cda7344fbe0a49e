#include "check/outages.h"

#include "base/clock.h"
#include "check/totals.h"

#include <stdlib.h>

enum {
    /* So that a short command meets an outage too. */
    LONGEST_FIRST_INTERVAL = 500, /* ms */
    /* The servers are back this soon after pgheal-check is gone, however long the outage. */
    LEASE = 2000, /* ms */
};

void outages_init(struct outages *outages, struct drill_plan plan, struct trial *trial)
{
    *outages = (struct outages){.plan = plan, .trial = trial, .random = plan.seed};
    trial->drill.seed = plan.seed;
}

/* From half of it to one and a half times, so that outages keep no step with the program's loop. */
static int64_t around(struct outages *outages, int64_t interval)
{
    return interval / 2 + interval * rand_r(&outages->random) / RAND_MAX;
}

static int64_t least(int64_t one, int64_t other)
{
    return one < other ? one : other;
}

void outages_advance(struct outages *outages)
{
    const struct drill_plan *plan = &outages->plan;
    struct drill *drill = &outages->trial->drill;
    if (outages->trial->totals.opened == 0)
        return;
    int64_t now = clock_now();
    if (!outages->next_at)
        outages->next_at = now + around(outages, least(plan->interval, LONGEST_FIRST_INTERVAL));

    bool begins = now >= outages->next_at;
    if (begins) {
        outages->ends_at = now + plan->length;
        outages->next_at = outages->ends_at + around(outages, plan->interval);
    }
    /* The servers go away first, so that no connection that is cut finds one. */
    drill->away_until = least(outages->ends_at, now + LEASE);
    if (begins)
        drill->outage++;
}

void outages_print(FILE *report, const struct outages *outages, const struct policy *policy)
{
    const struct drill_plan *plan = &outages->plan;
    const struct drill *drill = &outages->trial->drill;
    fprintf(report, "\nDrill, with --interval %.10gs --length %.10gs --seed %u:\n",
            (double)plan->interval / 1000, (double)plan->length / 1000, plan->seed);
    totals_print_count(report, "outages", drill->outage);
    totals_print_count(report, "cuts before a statement", drill->cuts - drill->cuts_in_flight);
    totals_print_count(report, "cuts with one in flight", drill->cuts_in_flight);
    const struct totals *totals = &outages->trial->totals;
    totals_print(report, totals, policy);
    if (drill->failed_connects) {
        fprintf(report, "  %-26s %9lld", "connects failed at once",
                (long long)drill->failed_connects);
        totals_print_remedy(report, policy->connect == CONNECT_ALWAYS ? NULL : "PGHEAL_CONNECT");
    }
    totals_print_waiting(report, totals);
    int64_t connects = drill->failed_connects + totals_sum(totals->connect_waits, REASON_PLACES);
    if (drill->cuts + connects == 0)
        fputs(
            "The drill shows nothing: no statement or connect met an outage. Run the command for\n"
            "longer, or give a shorter --interval.\n",
            report);
}
