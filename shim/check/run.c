#include "check/run.h"

#include <err.h>
#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

/* The terminal signals its whole foreground group, but tells only the session's leader of a
 * hangup. */
static bool reached_the_child_too(const siginfo_t *info)
{
    bool is_typed = info->si_signo == SIGINT || info->si_signo == SIGQUIT;
    return info->si_code == SI_KERNEL &&
           (is_typed || (info->si_signo == SIGHUP && getsid(0) != getpid()));
}

static int wait_for(pid_t child, const sigset_t *signals, void (*meanwhile)(void *), void *argument)
{
    static const struct timespec tick = {.tv_nsec = 10000000};
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
        if (meanwhile)
            meanwhile(argument);
        siginfo_t info;
        int number = sigtimedwait(signals, &info, meanwhile ? &tick : NULL);
        if (number > 0 && number != SIGCHLD && !reached_the_child_too(&info))
            kill(child, number);
    }
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

struct run_outcome run_command(char *const *command, void (*meanwhile)(void *), void *argument)
{
    static const int awaited[] = {SIGCHLD, SIGINT,  SIGQUIT, SIGTERM, SIGHUP,
                                  SIGUSR1, SIGUSR2, SIGALRM, SIGPIPE};
    sigset_t signals;
    sigset_t original;
    sigemptyset(&signals);
    for (size_t i = 0; i < sizeof awaited / sizeof *awaited; i++)
        sigaddset(&signals, awaited[i]);
    signal(SIGCHLD, SIG_DFL); /* if it came ignored, the child's status would be lost */
    sigprocmask(SIG_BLOCK, &signals, &original);

    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &original);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    pid_t child = 0;
    int error = posix_spawnp(&child, command[0], NULL, &attributes, command, environ);
    posix_spawnattr_destroy(&attributes);
    if (error) {
        errno = error;
        warn("cannot run %s", command[0]);
        return (struct run_outcome){.status = error == ENOENT ? 127 : 126};
    }
    return (struct run_outcome){.started = true,
                                .status = wait_for(child, &signals, meanwhile, argument)};
}
