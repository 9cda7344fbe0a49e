#include "check/status.h"

#include "check/totals.h"
#include "policy/environment.h"

/* Enough of the process's policy for hints: the variables whose values are words. */
static struct policy policy_of(const struct board *board)
{
    struct policy policy = {0};
    for (size_t i = 0; i < POLICY_VARIABLE_COUNT; i++) {
        const struct policy_variable *variable = &policy_variables[i];
        if (variable->type == &policy_flag || variable->type == &policy_enumeration)
            variable->type->parse(variable, span_of(board->values[i].text), &policy,
                                  &(struct policy_text){0});
    }
    return policy;
}

static void print_policy(FILE *report, const struct board *board, bool with_defaults)
{
    fputs(with_defaults ? "Policy:\n" : "Policy: the defaults, but for any variable below\n",
          report);
    for (size_t i = 0; i < POLICY_VARIABLE_COUNT; i++) {
        const char *value = board->values[i].text[0] ? board->values[i].text : "none";
        if (board->bad[i])
            fprintf(report, "  %-24s BAD VALUE\n", policy_variables[i].name);
        else if (with_defaults || board->given[i])
            fprintf(report, "  %-24s %s%s\n", policy_variables[i].name, value,
                    board->given[i] ? "" : " (default)");
    }
}

void status_print(FILE *report, const struct process *process, bool with_defaults)
{
    const struct board *board = &process->board;
    const struct gauges *gauges = &board->gauges;
    fprintf(report, "Process %d (%s), pgheal %s\n", (int)process->pid, process->name,
            board->version);
    print_policy(report, board, with_defaults);
    if (!board->enabled) {
        fputs("pgheal is off in this process.\n", report);
        return;
    }

    struct policy policy = policy_of(board);
    fprintf(report, "Connections, of %lld opened so far:\n", (long long)board->totals.opened);
    totals_print_count(report, "protected", gauges->up[REASON_NONE]);
    totals_print_count(report, "unhealable", totals_sum(gauges->up + 1, REASON_PLACES - 1));
    totals_print_reasons(report, gauges->up, &policy);
    totals_print_count(report, "healing now", gauges->healing);
    totals_print_count(report, "lost, not yet closed", gauges->lost);
    totals_print_count(report, "left to libpq", gauges->unprotected);
    totals_print(report, &board->totals, &policy);
    totals_print_waiting(report, &board->totals);
}
