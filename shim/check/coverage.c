#include "check/coverage.h"

#include "check/totals.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>

struct amount {
    int64_t statements;
    int64_t time;
};

struct row {
    enum reason reason;
    const char *variable; /* that would lift it, or NULL */
    struct amount amount;
    double weight;
};

void coverage_notice_deaths(struct trial *trial)
{
    for (size_t i = 0; i < TRIAL_STOPWATCHES; i++) {
        struct stopwatch *stopwatch = &trial->stopwatches[i];
        int32_t pid = stopwatch->pid;
        if (pid > 0 && kill(pid, 0) != 0 && errno == ESRCH && stopwatch->pid == pid) {
            stopwatch_switch(trial, stopwatch, NULL);
            stopwatch->pid = 0;
        }
    }
}

void coverage_stop(struct trial *trial)
{
    for (size_t i = 0; i < TRIAL_STOPWATCHES; i++)
        stopwatch_switch(trial, &trial->stopwatches[i], NULL);
}

static double share_of(int64_t part, int64_t whole)
{
    return whole > 0 ? (double)part / (double)whole : 0;
}

/* Rounding never makes a part look like nothing or like all. */
static void print_percent(FILE *report, int64_t part, int64_t whole)
{
    double percent = 100 * share_of(part, whole);
    if (part > 0 && percent < 0.1)
        fprintf(report, " %7s", "<0.1%");
    else if (part < whole && percent > 99.9)
        fprintf(report, " %7s", ">99.9%");
    else
        fprintf(report, " %6.1f%%", percent);
}

static void print_amount(FILE *report, const char *label, struct amount part, struct amount whole)
{
    fprintf(report, "  %-26s %9lld", label, (long long)part.statements);
    print_percent(report, part.statements, whole.statements);
    print_percent(report, part.time, whole.time);
}

static struct amount amount_of(const struct shares *shares, enum reason reason)
{
    return (struct amount){shares->statements[reason], shares->time_us[reason]};
}

static int heaviest_first(const void *left, const void *right)
{
    double difference = ((const struct row *)right)->weight - ((const struct row *)left)->weight;
    return (difference > 0) - (difference < 0);
}

static struct row row_of(enum reason reason, const char *variable, struct amount part,
                         struct amount whole)
{
    double weight = share_of(part.statements, whole.statements) + share_of(part.time, whole.time);
    return (struct row){reason, variable, part, weight};
}

/* A reason has two rows if exact with replay would lift only a part of it. */
static void print_reasons(FILE *report, const struct trial *trial, struct amount whole,
                          const struct policy *policy)
{
    struct row rows[2 * REASON_PLACES];
    size_t count = 0;
    for (enum reason reason = REASON_NONE + 1; (int)reason < REASON_PLACES; reason++) {
        struct amount all = amount_of(&trial->now, reason);
        struct amount left = amount_of(&trial->at_best, reason);
        struct amount lifted = {all.statements - left.statements, all.time - left.time};
        rows[count++] = row_of(reason, totals_lifter(reason, policy), lifted, whole);
        rows[count++] =
            row_of(reason, reason == REASON_LISTEN ? reason_variable(reason) : NULL, left, whole);
    }
    qsort(rows, count, sizeof *rows, heaviest_first);
    if (rows[0].weight > 0)
        fputs("The program would have seen the rest, because of:\n", report);
    for (size_t i = 0; i < count && rows[i].weight > 0; i++) {
        print_amount(report, reason_name(rows[i].reason), rows[i].amount, whole);
        totals_print_remedy(report, rows[i].variable);
    }
}

static void print_assumptions(FILE *report, const struct trial *trial)
{
    fputs("These shares assume the best. Only a heal can tell, and --drill tries it:\n"
          "  whether a server returns in time, and with every commit;\n"
          "  whether a trigger or a function has left session state;\n"
          "  whether a replay comes out the same;\n",
          report);
    fprintf(
        report,
        "  whether a read reaches a volatile function (%lld of the hidden ones call a function).\n",
        (long long)trial->reads_with_calls);
}

void coverage_print(FILE *report, const struct trial *trial, const struct policy *policy)
{
    struct amount whole = {0};
    for (enum reason reason = REASON_NONE; (int)reason < REASON_PLACES; reason++) {
        whole.statements += trial->now.statements[reason];
        whole.time += trial->now.time_us[reason];
    }
    if (whole.statements == 0)
        return;

    fprintf(report, "\nCoverage of %lld statement%s and %.2f s of open connections\n",
            (long long)whole.statements, whole.statements == 1 ? "" : "s",
            (double)whole.time / 1e6);
    fprintf(report, "%-30s %15s %7s\n", "A loss would have been hidden:", "statements", "time");
    print_amount(report, "under this policy", amount_of(&trial->now, REASON_NONE), whole);
    fputc('\n', report);
    print_amount(report, "under exact with replay", amount_of(&trial->at_best, REASON_NONE), whole);
    fputc('\n', report);
    print_reasons(report, trial, whole, policy);
    print_assumptions(report, trial);
}
