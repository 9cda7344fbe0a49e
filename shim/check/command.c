#include "check/command.h"

#include "check/coverage.h"
#include "check/outages.h"
#include "check/program.h"
#include "check/run.h"
#include "check/scratch.h"
#include "check/tally.h"
#include "policy/environment.h"

#include <err.h>
#include <stdlib.h>

static const char *const obstacles[] = {
    [PROGRAM_DYNAMIC] = "made no connection through a shared libpq. Does it connect, and use one?",
    [PROGRAM_LINKS_LIBPQ] = "links libpq, but made no connection.",
    [PROGRAM_STATIC] = "is a static program, so nothing can be preloaded into it.",
    [PROGRAM_SETUID] =
        "is setuid or setgid, or has capabilities, so the loader ignores LD_PRELOAD.",
    [PROGRAM_FOREIGN] = "is built for another architecture than this pgheal.",
};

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
        fputs("A process is not counted if it outlives the command, or does not inherit its "
              "environment.\n",
              stderr);
}

struct supervision {
    struct trial *trial;
    struct outages *outages; /* NULL outside a drill */
};

static void supervise(void *argument)
{
    const struct supervision *supervision = argument;
    coverage_notice_deaths(supervision->trial);
    if (supervision->outages)
        outages_advance(supervision->outages);
}

static bool set_environment(const struct scratch *scratch, const struct library *library,
                            bool loadable)
{
    return (loadable ? library_preload(library) : unsetenv("LD_PRELOAD") == 0) &&
           setenv("PGHEAL_LOG", scratch->log_path, 1) == 0 &&
           setenv("PGHEAL_LOG_LEVEL", "info", 1) == 0 &&
           setenv(POLICY_TRIAL_VARIABLE, scratch->trial_path, 1) == 0;
}

int command_check(const struct options *options, const struct library *library,
                  const struct policy *policy)
{
    const char *name = options->command[0];
    struct program program;
    program_inspect(name, &program);
    struct scratch scratch;
    scratch_create(&scratch);
    bool loadable = program.kind != PROGRAM_FOREIGN;
    if (!set_environment(&scratch, library, loadable)) {
        scratch_remove(&scratch);
        err(EXIT_OWN_FAILURE, "cannot set the environment");
    }

    struct trial *trial = scratch.trial;
    struct outages outages;
    outages_init(&outages, options->drill, trial);
    struct supervision supervision = {trial, options->drills ? &outages : NULL};
    struct run_outcome outcome = run_command(options->command, supervise, &supervision);
    trial->drill.away_until = 0;
    coverage_stop(trial);

    struct tally tally = tally_log(scratch.log, stderr);
    scratch_remove(&scratch);
    fclose(scratch.log);
    if ((outcome.started || !loadable) && tally.connections == 0 && trial->totals.opened == 0)
        explain_no_connection(name, &program, &tally);
    coverage_print(stderr, trial, policy);
    if (options->drills && trial->totals.opened > 0)
        outages_print(stderr, &outages, policy);
    return outcome.status;
}
