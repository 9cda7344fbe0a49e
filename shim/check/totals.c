#include "check/totals.h"

#include "monitor/hint.h"

#include <string.h>

int64_t totals_sum(const _Atomic int64_t *counts, size_t length)
{
    int64_t sum = 0;
    for (size_t i = 0; i < length; i++)
        sum += counts[i];
    return sum;
}

static const char *value_that_lifts(const char *variable)
{
    static const char *const settings[][2] = {{"PGHEAL_RETRY", "=exact"},
                                              {"PGHEAL_TRANSACTIONS", "=replay"},
                                              {"PGHEAL_LISTEN", "=resume"},
                                              {"PGHEAL_CONNECT", "=always"}};
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++) {
        if (strcmp(variable, settings[i][0]) == 0)
            return settings[i][1];
    }
    return "";
}

void totals_print_remedy(FILE *report, const char *variable)
{
    if (variable)
        fprintf(report, "  %s%s\n", variable, value_that_lifts(variable));
    else
        fputs("  no safe setting lifts this\n", report);
}

const char *totals_lifter(enum reason reason, const struct policy *policy)
{
    /* Where the reason's own variable is set already, as for a COPY under exact, replay is left. */
    const char *variable = hint_for(reason, policy);
    return variable ? variable : hint_for(REASON_TRANSACTION_LOST, policy);
}

static void print_reason(FILE *report, enum reason reason, int64_t count, const char *variable)
{
    if (count <= 0)
        return;
    fprintf(report, "    %-24s %9lld", reason_name(reason), (long long)count);
    totals_print_remedy(report, variable);
}

void totals_print_reasons(FILE *report, const _Atomic int64_t counts[REASON_PLACES],
                          const struct policy *policy)
{
    for (enum reason reason = REASON_NONE + 1; (int)reason < REASON_PLACES; reason++)
        print_reason(report, reason, counts[reason], hint_without_standby(reason, policy));
}

static void print_refusals(FILE *report, const struct totals *totals, const struct policy *policy)
{
    for (enum reason reason = REASON_NONE + 1; (int)reason < REASON_PLACES; reason++) {
        int64_t unliftable = totals->unliftable[reason];
        print_reason(report, reason, totals->refusals[reason] - unliftable,
                     totals_lifter(reason, policy));
        print_reason(report, reason, unliftable, NULL);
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
    print_refusals(report, totals, policy);
    totals_print_count(report, "connects that gave up",
                       totals_sum(totals->connect_waits + 1, REASON_PLACES - 1));
    totals_print_reasons(report, totals->connect_waits, policy);
}

void totals_print_waiting(FILE *report, const struct totals *totals)
{
    fprintf(report, "Time spent waiting: %.2f s in heals, %.2f s in connects\n",
            (double)totals->heal_wait_ms / 1000, (double)totals->connect_wait_ms / 1000);
}
