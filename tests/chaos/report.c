#include "chaos/report.h"

#include "support/process.h"

#include <stdio.h>
#include <string.h>

enum {
    MOST_REASONS = 128,
    MOST_QUOTED = 10
};

static const char *const violation_names[VIOLATION_KINDS] = {
    [DOUBLED_WRITE] = "write doubled",
    [MISSING_WRITE] = "acknowledged write missing",
    [HALF_TRANSACTION] = "half a transaction",
    [ABANDONED_WRITE] = "rolled-back write present",
    [WRONG_SETTING] = "wrong setting",
    [WRONG_REPLY] = "wrong tag, rows or error",
    [WRONG_ID] = "id names another row",
    [DUPLICATE_KEY] = "duplicate key",
    [UNWARNED_LOSS] = "went on without its commit",
    [DEPOSED_PRIMARY] = "went back to a deposed primary",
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
    ROW(0, "Rounds, each with its own seed", "%u", trial->rounds);
    ROW(0, "Transfers acknowledged", "%u", trial->audit.acknowledged);
    ROW(0, "Transfers left in doubt", "%u", trial->audit.in_doubt);
    ROW(0, "Transfers lost in a failover", "%u", trial->audit.lost_in_failover);
    ROW(0, "Faults injected", "%u", trial->all.injected);
    ROW(0, "Errors the program saw", "%u", trial->all.errors);
    ROW(2, "in reads and settings", "%u", trial->errors_outside_transfers);
    ROW(0, "Faults unseen", "%u (%.1f%%)", trial->all.unseen, percent_unseen(trial));
    for (size_t kind = 0; kind < FAULT_KINDS; kind++)
        if (trials->by_kind[kind].injected > 0)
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

static void print_refusals(const char *label, const struct refusals *refusals)
{
    if (refusals->kinds == 0)
        return;
    printf("  %s:", label);
    for (size_t i = 0; i < refusals->kinds; i++)
        printf("%s %s %u", i > 0 ? "," : "", refusals->reasons[i], refusals->counts[i]);
    printf("\n");
}

/* For the line "fault N: NAME". */
static size_t kind_of_fault(const char *line)
{
    for (size_t kind = 0; kind < FAULT_KINDS; kind++)
        if (strcmp(fault_kinds[kind].name, strchr(line, ':') + 2) == 0)
            return kind;
    FAIL("no such fault: %s", line);
}

void report_log(const char *log)
{
    static const char marker[] = "event=refused reason=";
    static struct refusals all, by_fault[FAULT_KINDS];
    size_t fault = 0;
    unsigned quoted = 0;
    char *text = file_read(log);
    printf("\n");
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) != NULL;) {
        char *refusal = strstr(line, marker);
        if (refusal != NULL) {
            char *fields = refusal + strlen(marker);
            const char *reason = strsep(&fields, " ");
            count_refusal(&all, reason);
            count_refusal(&by_fault[fault], reason);
        } else if (strstr(line, "fault ") == line) {
            fault = kind_of_fault(line);
        } else if (strstr(line, "VIOLATION") != NULL && quoted++ < MOST_QUOTED) {
            printf("%s\n", line);
        }
    }
    for (size_t i = 0; i < all.kinds; i++)
        printf("pgheal refused %u times: %s\n", all.counts[i], all.reasons[i]);
    if (all.kinds > 0)
        printf("By kind of fault:\n");
    for (size_t kind = 0; kind < FAULT_KINDS; kind++)
        print_refusals(fault_kinds[kind].name, &by_fault[kind]);
    free(text);
}
