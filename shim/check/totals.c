#include "check/totals.h"

#include "monitor/hint.h"

int64_t totals_sum(const _Atomic int64_t *counts, size_t length)
{
    int64_t sum = 0;
    for (size_t i = 0; i < length; i++)
        sum += counts[i];
    return sum;
}

static const char *value_that_lifts(enum reason reason)
{
    switch (reason) {
    case REASON_ALREADY_SENT:
        return "=safe";
    case REASON_WRITE_IN_FLIGHT:
    case REASON_COMMIT_IN_FLIGHT:
    case REASON_UNPROVEN_READ:
        return "=exact";
    case REASON_TRANSACTION_LOST:
        return "=replay";
    case REASON_LISTEN:
        return "=resume";
    default:
        return "";
    }
}

void totals_print_remedy(FILE *report, enum reason reason, const struct policy *policy)
{
    const char *variable = hint_for(reason, policy);
    if (variable)
        fprintf(report, "  %s%s\n", variable, value_that_lifts(reason));
    else
        fputs("  no variable lifts this\n", report);
}

void totals_print_reasons(FILE *report, const _Atomic int64_t counts[REASON_PLACES],
                          const struct policy *policy)
{
    for (enum reason reason = REASON_NONE + 1; (int)reason < REASON_PLACES; reason++) {
        if (counts[reason] == 0)
            continue;
        fprintf(report, "    %-24s %9lld", reason_name(reason), (long long)counts[reason]);
        totals_print_remedy(report, reason, policy);
    }
}

void totals_print_count(FILE *report, const char *label, int64_t count)
{
    fprintf(report, "  %-26s %9lld\n", label, (long long)count);
}

void totals_print(FILE *report, const struct totals *totals, const struct policy *policy)
{
    fputs("Hidden from the program:\n", report);
    totals_print_count(report, "heals", totals_sum(totals->heals, HEAL_MOMENT_COUNT));
    for (enum heal_moment moment = 0; moment < HEAL_MOMENT_COUNT; moment++) {
        if (totals->heals[moment])
            fprintf(report, "    %-24s %9lld\n", heal_moment_name(moment),
                    (long long)totals->heals[moment]);
    }
    totals_print_count(report, "connects that waited", totals->connect_waits[REASON_NONE]);

    fputs("Seen by the program:\n", report);
    totals_print_count(report, "refusals", totals_sum(totals->refusals, REASON_PLACES));
    totals_print_reasons(report, totals->refusals, policy);
    totals_print_count(report, "connects that gave up",
                       totals_sum(totals->connect_waits + 1, REASON_PLACES - 1));
    totals_print_reasons(report, totals->connect_waits, policy);

    fprintf(report, "Time spent waiting: %.1f s in heals, %.1f s in connects\n",
            (double)totals->heal_wait_ms / 1000, (double)totals->connect_wait_ms / 1000);
}
