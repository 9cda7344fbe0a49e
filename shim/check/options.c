#include "check/options.h"

#include "base/version.h"
#include "policy/variables.h"

#include <err.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

static const char usage[] =
    "usage: pgheal-check\n"
    "       pgheal-check [--] COMMAND [ARGUMENT...]\n"
    "       pgheal-check --drill [--interval 5s] [--length 1s] [--seed 1] COMMAND [ARGUMENT...]\n"
    "       pgheal-check --pid PID | --all [--prometheus]\n"
    "       pgheal-check --help | --version\n"
    "Alone, prints pgheal's version and the policy in effect, or what is wrong with it.\n"
    "Given a command, runs it under pgheal and reports how much of its work a loss would spare.\n"
    "--drill also cuts its connections, and makes its servers seem away for a while.\n"
    "--pid and --all show what pgheal protects, and has done, in running processes.\n";

static int64_t duration_of(const char *option)
{
    int64_t milliseconds = 0;
    struct policy_text problem = {0};
    struct span typed = span_trimmed(span_of(optarg));
    if (span_length(typed) == 0 || !policy_read_duration(typed, &milliseconds, &problem))
        errx(EXIT_USAGE, "%s takes %s", option, policy_duration.accepts);
    if (problem.text[0])
        warnx("%s: %s", option, problem.text);
    return milliseconds;
}

static uint32_t number_of(const char *option, uint32_t least)
{
    uint32_t number = 0;
    if (!span_to_number(span_trimmed(span_of(optarg)), INT32_MAX, &number) || number < least)
        errx(EXIT_USAGE, "%s takes one whole number from %u to %d", option, least, INT32_MAX);
    return number;
}

static void take_option(struct options *options, int option)
{
    if ((option == 'p' || option == 'a') && options->asks)
        errx(EXIT_USAGE, "give one --pid, or --all");
    switch (option) {
    case 'p':
        options->pid = (pid_t)number_of("--pid", 1);
        options->asks = true;
        break;
    case 'a':
        options->asks = true;
        break;
    case 'm':
        options->prometheus = true;
        break;
    case 'd':
        options->drills = true;
        break;
    case 'i':
        options->drill.interval = duration_of("--interval");
        break;
    case 'l':
        options->drill.length = duration_of("--length");
        break;
    case 's':
        options->drill.seed = number_of("--seed", 0);
        break;
    case 'v':
        exit(printf("pgheal %s\n", PGHEAL_VERSION) < 0);
    case 'h':
        exit(fputs(usage, stdout) < 0);
    default:
        fputs(usage, stderr);
        exit(EXIT_USAGE);
    }
}

struct options options_read(int argc, char **argv)
{
    static const struct option known[] = {
        {"pid", required_argument, NULL, 'p'},      {"all", no_argument, NULL, 'a'},
        {"prometheus", no_argument, NULL, 'm'},     {"drill", no_argument, NULL, 'd'},
        {"interval", required_argument, NULL, 'i'}, {"length", required_argument, NULL, 'l'},
        {"seed", required_argument, NULL, 's'},     {"version", no_argument, NULL, 'v'},
        {"help", no_argument, NULL, 'h'},           {0},
    };
    struct options options = {.drill = {.interval = 5000, .length = 1000, .seed = 1}};
    bool tunes_drill = false;
    for (int option; (option = getopt_long(argc, argv, "+h", known, NULL)) != -1;) {
        take_option(&options, option);
        tunes_drill |= option == 'i' || option == 'l' || option == 's';
    }
    options.command = argv + optind;
    options.asks |= options.prometheus;

    if (options.asks && (options.drills || *options.command))
        errx(EXIT_USAGE,
             "--pid, --all and --prometheus ask running processes, and take no command");
    if (tunes_drill && !options.drills)
        errx(EXIT_USAGE, "--interval, --length and --seed need --drill");
    if (options.drills && !*options.command)
        errx(EXIT_USAGE, "--drill needs a command");
    if (options.drill.interval == 0)
        errx(EXIT_USAGE, "--interval must be above 0");
    return options;
}
