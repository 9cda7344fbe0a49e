#include "bench/entrant.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static const struct {
    const char *name;
    const char *policy; /* NULL: not preloaded */
    const char *more_policy;
} contenders[CONTENDERS] = {
    [BARE] = {"bare libpq", .policy = NULL},
    [CONTROL] = {"A/A", .policy = NULL},
    [SAFE] = {"`safe`", .policy = "PGHEAL_RETRY=safe"},
    [EXACT] = {"`exact`", .policy = "PGHEAL_RETRY=exact"},
    [REPLAY] = {"`exact` and `replay`", .policy = "PGHEAL_RETRY=exact",
                "PGHEAL_TRANSACTIONS=replay"},
    [PING] = {"ping", .policy = NULL},
    [POOLER] = {"PgBouncer", .policy = NULL},
};

const char *contender_name(enum contender contender)
{
    return contenders[contender].name;
}

bool contender_heals(enum contender contender)
{
    return contenders[contender].policy != NULL;
}

const char *contender_conninfo(enum contender contender, const struct stage *stage)
{
    return contender == POOLER ? stage->pooled_conninfo.text : stage->server->conninfo;
}

char *const *contender_environment(enum contender contender)
{
    static struct text preload;
    static const char *environment[5];
    const char *library = getenv("LIBPGHEAL");
    REQUIRE(library != NULL && access(library, R_OK) == 0);
    preload = text_of("LD_PRELOAD=%s", library);
    /* The line for a heal is still written, as it is in production. */
    environment[0] = "PGHEAL_LOG=/dev/null";
    environment[1] = contenders[contender].policy;
    environment[2] = preload.text;
    environment[3] = contenders[contender].more_policy;
    return (char *const *)environment;
}

void entrant_start(struct entrant *entrant, const char *const *arguments)
{
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
    char *const *environment = contender_environment(entrant->contender);
    entrant->pid = fork();
    REQUIRE(entrant->pid >= 0);
    if (entrant->pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(ends[1], STDIN_FILENO);
        dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
        execve(arguments[0], (char *const *)arguments, environment);
        _exit(EXIT_FAILURE);
    }
    close(ends[1]);
    entrant->socket = ends[0];
}

void entrant_finish(struct entrant *entrant)
{
    int status = 0;
    close(entrant->socket);
    REQUIRE(waitpid(entrant->pid, &status, 0) == entrant->pid);
    if (status != 0)
        FAIL("%s failed at %s", contender_name(entrant->contender), entrant->work);
}
