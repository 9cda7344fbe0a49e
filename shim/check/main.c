/* pgheal-check answers "will this work here?". */
#include "base/version.h"
#include "check/library.h"
#include "check/program.h"
#include "check/run.h"
#include "check/tally.h"
#include "policy/environment.h"

#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    EXIT_USAGE = 2,
    EXIT_OWN_FAILURE = 125, /* as env and timeout give, apart from the command's statuses */
};

static const char usage[] =
    "usage: pgheal-check [--] [COMMAND [ARGUMENT...]]\n"
    "       pgheal-check --help | --version\n"
    "Prints pgheal's version and the policy in effect, or what is wrong with it.\n"
    "Given a command, runs it under pgheal and reports which connections were protected.\n";

static const char *const obstacles[] = {
    [PROGRAM_DYNAMIC] = "made no connection through a shared libpq. Does it connect, and use one?",
    [PROGRAM_LINKS_LIBPQ] = "links libpq, but made no connection.",
    [PROGRAM_STATIC] = "is a static program, so nothing can be preloaded into it.",
    [PROGRAM_SETUID] =
        "is setuid or setgid, or has capabilities, so the loader ignores LD_PRELOAD.",
    [PROGRAM_MUSL] = "is built for musl. It does not start under pgheal, so it ran without.",
    [PROGRAM_FOREIGN] = "is built for another architecture than this pgheal.",
};

static void print_variable(FILE *report, const struct policy_reading *reading, size_t index)
{
    const struct policy_variable *variable = &policy_variables[index];
    const struct policy_finding *finding = &reading->findings[index];
    fprintf(report, "  %-24s ", variable->name);
    if (finding->bad) {
        fprintf(report, "BAD VALUE: %s%saccepts %s\n", finding->problem.text,
                finding->problem.text[0] ? "; " : "", policy_accepts(variable).text);
        return;
    }
    struct policy shown = reading->policy;
    shown.enabled = !reading->switched_off;
    struct policy_text value = policy_show(variable, &shown);
    fprintf(report, "%s%s\n", value.text[0] ? value.text : "none",
            finding->given ? "" : " (default)");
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
        fprintf(report, "pgheal is off, because of %s.\n", good ? "PGHEAL=off" : "a bad value");
    return good;
}

/* Writable by a command that changes user, under a name that only its environment tells. */
static FILE *create_log(char path[PATH_MAX])
{
    const char *parent = getenv("TMPDIR");
    char directory[PATH_MAX / 2];
    snprintf(directory, sizeof directory, "%s/pgheal-check.XXXXXX",
             parent && parent[0] == '/' ? parent : "/tmp");
    if (!mkdtemp(directory) || chmod(directory, 0711) != 0)
        err(EXIT_OWN_FAILURE, "cannot create %s", directory);
    snprintf(path, PATH_MAX, "%s/XXXXXX", directory);
    int file = mkostemp(path, O_CLOEXEC);
    FILE *log = file >= 0 && fchmod(file, 0622) == 0 ? fdopen(file, "r") : NULL;
    if (!log)
        err(EXIT_OWN_FAILURE, "cannot create %s", path);
    return log;
}

static void remove_log(FILE *log, char path[PATH_MAX])
{
    fclose(log);
    unlink(path);
    *strrchr(path, '/') = '\0';
    rmdir(path);
}

static void explain_no_connection(const char *command, const struct program *program,
                                  const struct tally *tally)
{
    fputs("No connection was protected: ", stderr);
    if (tally->last_libpq[0]) {
        fprintf(stderr, "%s reached %s, but no connection succeeded.\n", command,
                tally->last_libpq);
        return;
    }
    /* An interpreter is named only where it is the obstacle. */
    fprintf(stderr, "%s %s\n", program->kind == PROGRAM_DYNAMIC ? command : program->path,
            obstacles[program->kind]);
    if (program->kind == PROGRAM_DYNAMIC || program->kind == PROGRAM_LINKS_LIBPQ)
        fputs("A process is not counted if it outlives the command, loses LD_PRELOAD, or sets its "
              "own PGHEAL_LOG or PGHEAL_LOG_LEVEL.\n",
              stderr);
}

static int check_command(char *const *command, const struct library *library)
{
    struct program program;
    program_inspect(command[0], &program);
    char log_path[PATH_MAX];
    FILE *log = create_log(log_path);

    /* musl's loader would refuse to start the program. */
    bool loadable = program.kind != PROGRAM_MUSL && program.kind != PROGRAM_FOREIGN;
    bool ready = loadable ? library_preload(library) : unsetenv("LD_PRELOAD") == 0;
    if (!ready || setenv("PGHEAL_LOG", log_path, 1) != 0 ||
        setenv("PGHEAL_LOG_LEVEL", "info", 1) != 0)
        err(EXIT_OWN_FAILURE, "cannot set the environment");

    struct run_outcome outcome = run_command(command);
    struct tally tally = tally_log(log, stderr);
    if ((outcome.started || !loadable) && tally.connections == 0)
        explain_no_connection(command[0], &program, &tally);
    remove_log(log, log_path);
    return outcome.status;
}

static const char *describe_preload(const struct library *library, bool for_command)
{
    if (library->preloaded)
        return " (preloaded)";
    return for_command ? " (not preloaded, except for this run: name it in LD_PRELOAD)"
                       : " (not preloaded: name it in LD_PRELOAD)";
}

static int check(char *const *command)
{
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
    bool enabled = reading.policy.enabled;
    policy_free(&reading.policy);

    if (!*command)
        return loads && good ? EXIT_SUCCESS : EXIT_FAILURE;
    if (!loads)
        return EXIT_OWN_FAILURE;
    if (enabled)
        return check_command(command, &library);
    int status = run_command(command).status;
    fputs("No connection was protected: pgheal is off.\n", stderr);
    return status;
}

int main(int argc, char **argv)
{
    if (argc < 2 || argv[1][0] != '-')
        return check(argv + 1);
    if (strcmp(argv[1], "--") == 0)
        return check(argv + 2);
    if (strcmp(argv[1], "--version") == 0)
        return printf("pgheal %s\n", PGHEAL_VERSION) < 0;
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)
        return fputs(usage, stdout) < 0;
    fprintf(stderr, "pgheal-check: unknown option %s\n%s", argv[1], usage);
    return EXIT_USAGE;
}
