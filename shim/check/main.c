/* pgheal-check answers "will this work here?". */
#include "base/version.h"
#include "check/command.h"
#include "check/metrics.h"
#include "check/run.h"
#include "check/status.h"
#include "policy/environment.h"

#include <stdlib.h>
#include <unistd.h>

static void print_variable(FILE *report, const struct policy_reading *reading, size_t index)
{
    const struct policy_variable *variable = &policy_variables[index];
    const struct policy_finding *finding = &reading->findings[index];
    fprintf(report, "  %-24s ", variable->name);
    if (finding->bad) {
        fprintf(report, "BAD VALUE%s: %s%saccepts %s\n",
                variable->is_only_for_logging ? ", ignored" : "", finding->problem.text,
                finding->problem.text[0] ? "; " : "", policy_accepts(variable).text);
        return;
    }
    struct policy_text value = policy_show_reading(reading, index);
    fprintf(report, "%s%s\n", value.text[0] ? value.text : "none",
            finding->given ? "" : " (default)");
    if (finding->problem.text[0])
        fprintf(report, "  %-24s WARNING: %s\n", "", finding->problem.text);
}

/* Returns whether every value is good. */
static bool print_policy(FILE *report, const struct policy_reading *reading, bool with_defaults)
{
    bool good = true;
    for (size_t i = 0; i < POLICY_VARIABLE_COUNT; i++) {
        if (with_defaults || reading->findings[i].given)
            print_variable(report, reading, i);
        good &= !reading->findings[i].bad;
    }
    struct policy_text name;
    for (char **assignment = environ; *assignment; assignment++) {
        if (policy_is_unknown(*assignment, &name))
            fprintf(report, "  %-24s unknown name, ignored\n", name.text);
    }
    if (!reading->policy.enabled)
        fprintf(report, "pgheal is off, because of %s.\n",
                reading->switched_off ? "PGHEAL=off" : "a bad value");
    return good;
}

static const char *describe_preload(const struct library *library, bool for_command)
{
    if (library->preloaded)
        return " (preloaded)";
    return for_command ? " (not preloaded, except for this run: name it in LD_PRELOAD)"
                       : " (not preloaded: name it in LD_PRELOAD)";
}

static int check(const struct options *options)
{
    char *const *command = options->command;
    FILE *report = *command ? stderr : stdout;
    fprintf(report, "pgheal %s\n", PGHEAL_VERSION);
    fflush(report); /* ahead of any complaint on stderr */
    struct library library;
    bool loads = library_find(&library);
    if (loads)
        fprintf(report, "library %s%s\n", library.path, describe_preload(&library, *command));

    struct policy_reading reading;
    policy_read((struct policy_sources){.current = environ}, &reading);
    bool good = print_policy(report, &reading, !*command);

    int status = EXIT_OWN_FAILURE;
    if (!*command) {
        status = loads && good ? EXIT_SUCCESS : EXIT_FAILURE;
    } else if (loads && reading.policy.enabled) {
        status = command_check(options, &library, &reading.policy);
    } else if (loads && options->drills) {
        fputs("There can be no drill while pgheal is off.\n", stderr);
    } else if (loads) {
        status = run_command(command, NULL, NULL).status;
        fputs("No connection was protected: pgheal is off.\n", stderr);
    }
    policy_free(&reading.policy);
    return status;
}

static int ask(const struct options *options)
{
    struct processes found = processes_find(options->pid);
    if (options->pid && found.count == 0) {
        if (!found.of_other_versions)
            processes_explain_absence(options->pid);
        return EXIT_FAILURE;
    }
    if (options->prometheus) {
        metrics_print(stdout, &found);
    } else if (found.count == 0) {
        puts("No process that this user may ask has made a connection under pgheal.");
    } else {
        for (size_t i = 0; i < found.count; i++) {
            fputs(i > 0 ? "\n" : "", stdout);
            status_print(stdout, &found.each[i], options->pid != 0);
        }
    }
    free(found.each);
    return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    struct options options = options_read(argc, argv);
    return options.asks ? ask(&options) : check(&options);
}
