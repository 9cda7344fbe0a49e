#include "chaos/report.h"

#include "support/process.h"

#include <stdio.h>
#include <string.h>

enum {
    MOST_REASONS = 32,
    MOST_QUOTED = 10
};

static const char *const violation_names[VIOLATION_KINDS] = {
    [DOUBLED_WRITE] = "write doubled",         [MISSING_WRITE] = "acknowledged write missing",
    [HALF_TRANSACTION] = "half a transaction", [ABANDONED_WRITE] = "rolled-back write present",
    [WRONG_SETTING] = "wrong setting",         [WRONG_REPLY] = "wrong tag or error",
};

double percent_unseen(const struct trial *trial)
{
    return 100.0 * trial->all.unseen / trial->all.injected;
}

/* One line. The cell's arguments may name the column's run as trial. */
#define ROW(indent, label, ...)                                                                    \
    do {                                                                                           \
        printf("%*s%-*s", indent, "", 34 - (indent), label);                                       \
        for (const struct trial *trial = trials; trial < trials + count; trial++)                  \
            printf("%18s", text_of(__VA_ARGS__).text);                                             \
        printf("\n");                                                                              \
    } while (0)

void report_trials(const struct trial *trials, size_t count)
{
    printf("\n");
    ROW(0, "", "%s", trial == trials ? "with pgheal" : "without pgheal");
    ROW(0, "Seconds", "%u", trial->seconds);
    ROW(0, "Transfers acknowledged", "%u", trial->audit.acknowledged);
    ROW(0, "Transfers left in doubt", "%u", trial->audit.in_doubt);
    ROW(0, "Faults injected", "%u", trial->all.injected);
    ROW(0, "Errors the program saw", "%u", trial->all.errors);
    ROW(2, "in reads and settings", "%u", trial->errors_outside_transfers);
    ROW(0, "Faults unseen", "%u (%.1f%%)", trial->all.unseen, percent_unseen(trial));
    for (size_t kind = 0; kind < FAULT_KINDS; kind++)
        ROW(2, fault_kinds[kind].name, "%u of %u", trial->by_kind[kind].unseen,
            trial->by_kind[kind].injected);
    ROW(0, "Violations", "%u", trial->violations);
    for (size_t kind = 0; kind < VIOLATION_KINDS; kind++)
        ROW(2, violation_names[kind], "%u", trial->audit.violations[kind]);
}

struct refusals {
    const char *reasons[MOST_REASONS];
    unsigned counts[MOST_REASONS];
    size_t kinds;
};

static void count_refusal(struct refusals *refusals, const char *reason)
{
    size_t kind = 0;
    while (kind < refusals->kinds && strcmp(refusals->reasons[kind], reason) != 0)
        kind++;
    REQUIRE(kind < MOST_REASONS);
    refusals->kinds += kind == refusals->kinds;
    refusals->reasons[kind] = reason;
    refusals->counts[kind]++;
}

void report_log(const char *log)
{
    static const char marker[] = "event=refused reason=";
    struct refusals refusals = {0};
    unsigned quoted = 0;
    char *text = file_read(log);
    printf("\n");
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) != NULL;) {
        char *refusal = strstr(line, marker);
        if (refusal != NULL) {
            char *reason = refusal + strlen(marker);
            count_refusal(&refusals, strsep(&reason, " "));
        } else if (strstr(line, "VIOLATION") != NULL && quoted++ < MOST_QUOTED) {
            printf("%s\n", line);
        }
    }
    for (size_t kind = 0; kind < refusals.kinds; kind++)
        printf("pgheal refused %u times: %s\n", refusals.counts[kind], refusals.reasons[kind]);
    free(text);
}
