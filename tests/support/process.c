#include "support/process.h"

#include "support/wire.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <grp.h>
#include <pthread.h>
#include <pwd.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static struct {
    struct text directory;
    uid_t user; /* of the servers, which refuse to run as root */
    gid_t group;
    pid_t owner;
    pid_t janitor;
    int lifeline;
} scratch;

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    remove(path);
    return 0;
}

static void end_process(pid_t pid)
{
    kill(pid, SIGQUIT);
    kill(pid, SIGCONT);
    for (int64_t give_up = now_ms() + PATIENCE_MS; process_is_alive(pid); sleep_ms(2))
        if (now_ms() > give_up)
            kill(pid, SIGKILL);
}

/* The pipe ends when its owner does, even by SIGKILL. Each process to end has a file "pid.N". */
static _Noreturn void be_janitor(int lifeline)
{
    setsid();
    dup2(lifeline, STDIN_FILENO);
    closefrom(STDOUT_FILENO);
    char word;
    while (read(STDIN_FILENO, &word, 1) < 0 && errno == EINTR)
        continue;
    glob_t files;
    if (glob(text_of("%s/pid.*", scratch.directory.text).text, 0, NULL, &files) == 0)
        for (size_t i = 0; i < files.gl_pathc; i++)
            end_process((pid_t)strtol(strrchr(files.gl_pathv[i], '.') + 1, NULL, 10));
    nftw(scratch.directory.text, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    _exit(EXIT_SUCCESS);
}

static void await_janitor(void)
{
    if (getpid() == scratch.owner && write(scratch.lifeline, "", 1) == 1)
        waitpid(scratch.janitor, NULL, 0);
}

static void make_scratch(void)
{
    const struct passwd *account = geteuid() == 0 ? getpwnam("nobody") : NULL;
    REQUIRE(account || geteuid() != 0);
    scratch.user = account ? account->pw_uid : geteuid();
    scratch.group = account ? account->pw_gid : getegid();
    /* Not $TMPDIR: a socket's path must be short, and the servers' user must reach it. */
    scratch.directory = text_of("/tmp/pgheal-test.XXXXXX");
    REQUIRE(mkdtemp(scratch.directory.text));
    REQUIRE(chown(scratch.directory.text, scratch.user, scratch.group) == 0);

    int ends[2];
    REQUIRE(pipe2(ends, O_CLOEXEC) == 0);
    scratch.owner = getpid();
    scratch.janitor = fork();
    REQUIRE(scratch.janitor >= 0);
    if (scratch.janitor == 0)
        be_janitor(ends[0]);
    close(ends[0]);
    scratch.lifeline = ends[1];
    REQUIRE(atexit(await_janitor) == 0);
}

struct text scratch_path(const char *name)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_scratch);
    return text_of("%s/%s", scratch.directory.text, name);
}

static int open_for_servers(const char *path, int flags)
{
    scratch_path("");
    int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0600);
    if (file < 0 || fchown(file, scratch.user, scratch.group) != 0)
        FAIL("cannot write %s: %m", path);
    return file;
}

void file_write(const char *path, const char *mode, const char *content)
{
    int file = open_for_servers(path, mode[0] == 'a' ? O_APPEND : O_TRUNC);
    REQUIRE(write(file, content, strlen(content)) == (ssize_t)strlen(content));
    close(file);
}

char *file_read(const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file)
        FAIL("cannot read %s: %m", path);
    char *content = NULL;
    size_t size = 0;
    FILE *copy = open_memstream(&content, &size);
    REQUIRE(copy);
    char block[4096];
    for (size_t got; (got = fread(block, 1, sizeof block, file)) > 0;)
        fwrite(block, 1, got, copy);
    fclose(file);
    REQUIRE(fclose(copy) == 0);
    return content;
}

int port_reserve(void)
{
    int port;
    int holder = wire_bind(&port);
    REQUIRE(setsockopt(holder, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0);
    return port;
}

static struct text pid_file(pid_t pid)
{
    return scratch_path(text_of("pid.%d", pid).text);
}

static _Noreturn void become(struct command command, int output)
{
    /* Recorded by the child, which holds the lifeline until exec, so the janitor cannot miss it. */
    file_write(pid_file(getpid()).text, "w", "");
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGQUIT, SIG_DFL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    if (output >= 0)
        REQUIRE(dup2(output, STDOUT_FILENO) >= 0 && dup2(output, STDERR_FILENO) >= 0);
    if (command.network_namespace)
        REQUIRE(setns(open(command.network_namespace, O_RDONLY | O_CLOEXEC), CLONE_NEWNET) == 0);
    if (command.unprivileged) {
        REQUIRE(chdir(scratch.directory.text) == 0);
        if (geteuid() == 0)
            REQUIRE(!setgroups(0, NULL) && !setgid(scratch.group) && !setuid(scratch.user));
    }
    const char *library = getenv("LIBPGHEAL");
    if (!command.preloaded)
        unsetenv("LD_PRELOAD");
    else if (library)
        setenv("LD_PRELOAD", library, 1);
    else
        FAIL("LIBPGHEAL must hold the path of libpgheal.so");
    execvp(command.arguments[0], (char *const *)command.arguments);
    FAIL("cannot run %s: %m", command.arguments[0]);
}

pid_t process_start(struct command command)
{
    scratch_path("");
    int output = command.output ? open_for_servers(command.output, O_APPEND) : -1;
    fflush(stdout);
    pid_t pid = fork();
    REQUIRE(pid >= 0);
    if (pid == 0)
        become(command, output);
    if (output >= 0)
        close(output);
    return pid;
}

int process_wait(pid_t pid)
{
    int status;
    while (waitpid(pid, &status, 0) < 0)
        REQUIRE(errno == EINTR);
    unlink(pid_file(pid).text);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void process_run(struct command command)
{
    struct text output = scratch_path(text_of("output.%d", gettid()).text);
    if (!command.output) {
        unlink(output.text);
        command.output = output.text;
    }
    int status = process_wait(process_start(command));
    if (status != 0)
        FAIL("%s ended with status %d:\n%s", command.arguments[0], status,
             file_read(command.output));
}

bool process_is_alive(pid_t pid)
{
    char status[128] = "";
    int file = open(text_of("/proc/%d/stat", pid).text, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    bool is_readable = read(file, status, sizeof status - 1) > 0;
    close(file);
    return is_readable && !strstr(status, ") Z ");
}
