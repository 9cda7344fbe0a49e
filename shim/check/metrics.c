#include "check/metrics.h"

#include "check/totals.h"

#include <string.h>

/* One metric of one process. */
struct series {
    FILE *report;
    const char *name;
    const struct process *process;
};

static void print_label_value(FILE *report, const char *value)
{
    fputs("=\"", report);
    for (; *value; value++) {
        if (*value == '"' || *value == '\\')
            fputc('\\', report);
        fputc(*value, report);
    }
    fputc('"', report);
}

static void start_sample(const struct series *series)
{
    fprintf(series->report, "%s{pid=\"%d\",program", series->name, (int)series->process->pid);
    print_label_value(series->report, series->process->name);
}

static void print_sample(const struct series *series, const char *label, const char *text,
                         double value)
{
    start_sample(series);
    fprintf(series->report, ",%s=\"%s\"} %.15g\n", label, text, value);
}

static void print_count(const struct series *series, const char *label, const char *text,
                        int64_t count)
{
    print_sample(series, label, text, (double)count);
}

/* Only the reasons that occurred: all of them, for each worker, would be thousands of series. */
static void print_by_reason(const struct series *series, const _Atomic int64_t *counts)
{
    for (enum reason reason = REASON_NONE + 1; (int)reason < REASON_PLACES; reason++) {
        if (counts[reason])
            print_count(series, "reason", reason_name(reason), counts[reason]);
    }
}

static void print_policy(const struct series *series, const struct board *board)
{
    start_sample(series);
    fputs(",version", series->report);
    print_label_value(series->report, board->version);
    for (size_t i = 0; i < POLICY_VARIABLE_COUNT; i++) {
        const char *suffix = strchr(policy_variables[i].name, '_');
        if (!suffix)
            continue; /* PGHEAL itself shows in pgheal_enabled */
        fputc(',', series->report);
        while (*++suffix)
            fputc(span_lower(*suffix), series->report);
        print_label_value(series->report, board->bad[i] ? "bad_value" : board->values[i].text);
    }
    fputs("} 1\n", series->report);
}

static void print_enabled(const struct series *series, const struct board *board)
{
    start_sample(series);
    fprintf(series->report, "} %d\n", board->enabled ? 1 : 0);
}

static void print_opened(const struct series *series, const struct board *board)
{
    start_sample(series);
    fprintf(series->report, "} %lld\n", (long long)board->totals.opened);
}

static void print_connections(const struct series *series, const struct board *board)
{
    const struct gauges *gauges = &board->gauges;
    print_count(series, "state", "protected", gauges->up[REASON_NONE]);
    print_count(series, "state", "unhealable", totals_sum(gauges->up + 1, REASON_PLACES - 1));
    print_count(series, "state", "healing", gauges->healing);
    print_count(series, "state", "lost", gauges->lost);
    print_count(series, "state", "unprotected", gauges->unprotected);
}

static void print_unhealable(const struct series *series, const struct board *board)
{
    print_by_reason(series, board->gauges.up);
}

static void print_losses(const struct series *series, const struct board *board)
{
    print_count(series, "outcome", "healed", totals_sum(board->totals.heals, HEAL_MOMENT_COUNT));
    print_count(series, "outcome", "refused", totals_sum(board->totals.refusals, REASON_PLACES));
}

static void print_heals(const struct series *series, const struct board *board)
{
    for (enum heal_moment moment = 0; moment < HEAL_MOMENT_COUNT; moment++)
        print_count(series, "reason", heal_moment_name(moment), board->totals.heals[moment]);
}

static void print_refusals(const struct series *series, const struct board *board)
{
    print_by_reason(series, board->totals.refusals);
}

static void print_connect_waits(const struct series *series, const struct board *board)
{
    const _Atomic int64_t *waits = board->totals.connect_waits;
    print_count(series, "outcome", "connected", waits[REASON_NONE]);
    print_count(series, "outcome", "gave_up", totals_sum(waits + 1, REASON_PLACES - 1));
}

static void print_connect_failures(const struct series *series, const struct board *board)
{
    print_by_reason(series, board->totals.connect_waits);
}

static void print_wait_time(const struct series *series, const struct board *board)
{
    print_sample(series, "during", "heal", (double)board->totals.heal_wait_ms / 1000);
    print_sample(series, "during", "connect", (double)board->totals.connect_wait_ms / 1000);
}

static const struct {
    const char *name;
    const char *type;
    const char *help;
    void (*print)(const struct series *series, const struct board *board);
} metrics[] = {
    {"pgheal_enabled", "gauge", "0 after PGHEAL=off or a bad value.", print_enabled},
    {"pgheal_policy_info", "gauge", "The version and the policy in effect.", print_policy},
    {"pgheal_connections", "gauge", "Open connections, by state.", print_connections},
    {"pgheal_unhealable_connections", "gauge",
     "Connections whose session could not be healed, by reason.", print_unhealable},
    {"pgheal_connections_opened_total", "counter", "Connections that pgheal took up.",
     print_opened},
    {"pgheal_losses_total", "counter", "Heals and refusals, whatever the reason.", print_losses},
    {"pgheal_heals_total", "counter", "Losses hidden from the program, by when they showed.",
     print_heals},
    {"pgheal_refusals_total", "counter", "Losses that the program saw, by reason.", print_refusals},
    {"pgheal_connect_waits_total", "counter", "Connects and resets that waited for a server.",
     print_connect_waits},
    {"pgheal_connect_failures_total", "counter",
     "Connects and resets that gave up waiting, by reason.", print_connect_failures},
    {"pgheal_wait_seconds_total", "counter", "Time spent waiting for a server.", print_wait_time},
};

void metrics_print(FILE *report, const struct processes *processes)
{
    for (size_t i = 0; i < sizeof metrics / sizeof *metrics; i++) {
        const char *name = metrics[i].name;
        fprintf(report, "# HELP %s %s\n# TYPE %s %s\n", name, metrics[i].help, name,
                metrics[i].type);
        for (size_t each = 0; each < processes->count; each++) {
            const struct process *process = &processes->each[each];
            metrics[i].print(&(struct series){report, name, process}, &process->board);
        }
    }
}
