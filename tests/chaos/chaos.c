/* The command line of scripts/chaos. */
#include "chaos/report.h"
#include "support/process.h"

#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    DEFAULT_SECONDS = 30,
    EXIT_USAGE = 2,
    EXIT_VIOLATION = 3,
    EXIT_TOO_MANY_SEEN = 4
};

static const char log_name[] = "chaos.log";
static pid_t main_process;

static const char usage[] =
    "usage: scripts/chaos [OPTION...] [SECONDS [SEED]]\n"
    "Runs a bank's transfers through faults with pgheal, then through the same faults without,\n"
    "and audits both. SECONDS is 30 unless --faults is given. SEED is 1.\n"
    "  --policy=NAME     safe (the default), exact+replay, unsent, exact, or always,\n"
    "                    which is wrong for this workload and so must fail the audit\n"
    "  --asynchronous    replicate so, and add failovers that lose commits and a deposed primary\n"
    "  --faults=N        stop after N faults\n"
    "  --seed=N          the same as SEED\n"
    "  --jobs=N          with --faults, run N rounds of 250 at once, each with its own seed (1)\n"
    "  --tellers=N       how many connections the bank has, from 2 to 6 (6)\n"
    "  --orm=N           how many of them work as an ORM does (a third, rounded up)\n"
    "  --unseen=PERCENT  fail unless the program saw no error in this share of the faults\n"
    "  --alone           leave out the run without pgheal\n"
    "  --log=FILE        keep the log of faults, errors and pgheal's own lines\n"
    "Exit status: 0 passed, 1 could not finish, 2 usage, 3 violation, 4 too few faults unseen.\n";

static const struct policy {
    const char *name, *retry, *transactions;
} policies[] = {
    {"safe", "safe", "abort"},   {"exact+replay", "exact", "replay"}, {"unsent", "unsent", "abort"},
    {"exact", "exact", "abort"}, {"always", "always", "abort"},
};

struct options {
    struct plan plan;
    const struct policy *policy;
    const char *kept_log;
    unsigned percent_unseen;
    bool alone;
};

static _Noreturn void refuse(const char *problem)
{
    fprintf(stderr, "chaos: %s\n%s", problem, usage);
    exit(EXIT_USAGE);
}

static unsigned parse_number(const char *name, const char *text, unsigned least, unsigned most)
{
    char *end = NULL;
    long long number = strtoll(text, &end, 10);
    if (end == text || *end != '\0' || number < least || number > most)
        refuse(text_of("%s must be a whole number from %u to %u", name, least, most).text);
    return (unsigned)number;
}

static const struct policy *parse_policy(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(policies); i++)
        if (strcmp(policies[i].name, name) == 0)
            return &policies[i];
    refuse("unknown policy");
}

static struct options parse_options(int argc, char **argv)
{
    static const struct option names[] = {
        {"policy", required_argument, NULL, 'p'},  {"faults", required_argument, NULL, 'f'},
        {"seed", required_argument, NULL, 's'},    {"jobs", required_argument, NULL, 'j'},
        {"tellers", required_argument, NULL, 't'}, {"orm", required_argument, NULL, 'o'},
        {"unseen", required_argument, NULL, 'u'},  {"log", required_argument, NULL, 'l'},
        {"asynchronous", no_argument, NULL, 'y'},  {"alone", no_argument, NULL, 'a'},
        {"help", no_argument, NULL, 'h'},          {0},
    };
    struct options options = {
        .plan = {.with_pgheal = true,
                 .tellers = MOST_TELLERS,
                 .jobs = 1,
                 .seed = 1,
                 .seconds = DEFAULT_SECONDS,
                 .faults = UINT_MAX},
        .policy = &policies[0],
    };
    const char *orm_tellers = NULL;
    for (int option; (option = getopt_long(argc, argv, "h", names, NULL)) != -1;) {
        switch (option) {
        case 'p':
            options.policy = parse_policy(optarg);
            break;
        case 'f':
            options.plan.faults = parse_number("--faults", optarg, 1, UINT_MAX);
            options.plan.seconds = UINT_MAX;
            break;
        case 'o':
            orm_tellers = optarg;
            break;
        case 's':
            options.plan.seed = parse_number("--seed", optarg, 0, UINT_MAX);
            break;
        case 'j':
            options.plan.jobs = parse_number("--jobs", optarg, 1, MOST_JOBS);
            break;
        case 't':
            options.plan.tellers = parse_number("--tellers", optarg, 2, MOST_TELLERS);
            break;
        case 'u':
            options.percent_unseen = parse_number("--unseen", optarg, 0, 100);
            break;
        case 'l':
            options.kept_log = optarg;
            break;
        case 'a':
            options.alone = true;
            break;
        case 'y':
            options.plan.replication = ASYNCHRONOUS;
            break;
        case 'h':
            fputs(usage, stdout);
            exit(EXIT_SUCCESS);
        default:
            refuse("bad option");
        }
    }
    if (optind < argc)
        options.plan.seconds = parse_number("SECONDS", argv[optind++], 1, UINT_MAX);
    if (optind < argc)
        options.plan.seed = parse_number("SEED", argv[optind++], 0, UINT_MAX);
    if (optind < argc)
        refuse("too many arguments");
    if (options.plan.jobs > 1 && options.plan.seconds != UINT_MAX)
        refuse("--jobs needs --faults, and no SECONDS");
    unsigned tellers = options.plan.tellers;
    options.plan.orm_tellers =
        orm_tellers ? parse_number("--orm", orm_tellers, 0, tellers - 1) : (tellers + 2) / 3;
    return options;
}

static void copy_log(int status, void *copy)
{
    (void)status;
    if (getpid() != main_process)
        return;
    char *text = file_read(scratch_path(log_name).text);
    fputs(text, copy);
    free(text);
}

/* The log matters most when the run could not finish. */
static void keep_log_at_exit(const char *path)
{
    FILE *copy = fopen(path, "we");
    if (copy == NULL)
        refuse(text_of("cannot write %s: %m", path).text);
    main_process = getpid();
    REQUIRE(on_exit(copy_log, copy) == 0);
}

int main(int argc, char **argv)
{
    struct options options = parse_options(argc, argv);
    struct plan plan = options.plan;
    struct text log = scratch_path(log_name);
    plan.log = log.text;
    file_write(plan.log, "w", "");
    if (options.kept_log != NULL)
        keep_log_at_exit(options.kept_log);
    setenv("PGHEAL_RETRY", options.policy->retry, 1);
    setenv("PGHEAL_TRANSACTIONS", options.policy->transactions, 1);

    struct trial trials[2] = {trial_run(plan)};
    if (!options.alone) {
        plan.with_pgheal = false;
        plan.faults = trials[0].all.injected;
        plan.seconds = UINT_MAX;
        trials[1] = trial_run(plan);
    }
    printf("Policy %s, seed %u, %u tellers, PostgreSQL %d with %s standby\n", options.policy->name,
           plan.seed, plan.tellers, trials[0].server_version,
           plan.replication == SYNCHRONOUS ? "a synchronous" : "an asynchronous");
    report_trials(trials, options.alone ? 1 : 2);
    report_log(plan.log);

    if (trials[0].violations + trials[1].violations > 0) {
        printf("FAILED: the audit found violations\n");
        return EXIT_VIOLATION;
    }
    if (percent_unseen(&trials[0]) < options.percent_unseen) {
        printf("FAILED: fewer than %u%% of the faults went unseen\n", options.percent_unseen);
        return EXIT_TOO_MANY_SEEN;
    }
    printf("Passed: no violation\n");
    return EXIT_SUCCESS;
}
