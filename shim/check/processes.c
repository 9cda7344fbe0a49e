#include "check/processes.h"

#include "base/version.h"
#include "check/options.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

/* The first columns of /proc/sysvipc/shm. The kernel vouches for them. */
enum column {
    COLUMN_KEY,
    COLUMN_ID,
    COLUMN_MODE,
    COLUMN_SIZE,
    COLUMN_CREATOR,
    COLUMN_LAST_PID,
    COLUMN_ATTACHED,
    COLUMN_OWNER,
    COLUMN_COUNT,
};

/* Any user can make a board, and root may print it. */
static void make_printable(char *text, size_t size)
{
    text[size - 1] = '\0';
    for (; *text; text++) {
        if ((unsigned char)*text < ' ' || (unsigned char)*text > '~')
            *text = '?';
    }
}

static void read_name(struct process *process)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/comm", (int)process->pid);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = read(file, process->name, sizeof process->name);
    process->name[length > 0 ? length - 1 : 0] = '\0';
    close(file);
    make_printable(process->name, sizeof process->name);
}

static bool copy_board(int segment, uid_t owner, struct board *board)
{
    /* In a container root may not pass over a segment's mode, but it may become the owner. */
    bool became_owner = geteuid() == 0 && seteuid(owner) == 0;
    const void *memory = shmat(segment, NULL, SHM_RDONLY);
    if (became_owner && seteuid(0) != 0)
        err(EXIT_FAILURE, "cannot become root again");
    if ((intptr_t)memory == -1)
        return false;
    memcpy(board, memory, sizeof *board);
    shmdt(memory);
    return memcmp(board->mark, BOARD_MARK, sizeof BOARD_MARK) == 0;
}

static bool is_alive(pid_t pid)
{
    return pid > 0 && (kill(pid, 0) == 0 || errno == EPERM);
}

static void add_process(struct processes *found, const long long columns[COLUMN_COUNT])
{
    struct process process = {.pid = (pid_t)columns[COLUMN_CREATOR]};
    struct board *board = &process.board;
    if (!is_alive(process.pid) ||
        !copy_board((int)columns[COLUMN_ID], (uid_t)columns[COLUMN_OWNER], board))
        return;
    make_printable(board->version, sizeof board->version);
    if (board->size != sizeof *board || strcmp(board->version, PGHEAL_VERSION) != 0) {
        warnx("process %d runs pgheal %s: ask it with the pgheal-check that came with that library",
              (int)process.pid, board->version);
        found->of_other_versions++;
        return;
    }
    for (size_t i = 0; i < POLICY_VARIABLE_COUNT; i++)
        make_printable(board->values[i].text, sizeof board->values[i].text);
    read_name(&process);

    found->each = realloc(found->each, (found->count + 1) * sizeof process);
    if (!found->each)
        err(EXIT_FAILURE, "cannot list the processes");
    found->each[found->count++] = process;
}

static void search_this_namespace(struct processes *found, pid_t pid)
{
    FILE *list = fopen("/proc/sysvipc/shm", "re");
    if (!list)
        err(EXIT_FAILURE, "cannot read /proc/sysvipc/shm");
    for (char line[512]; fgets(line, sizeof line, list);) {
        long long columns[COLUMN_COUNT];
        char *rest = line;
        for (int i = 0; i < COLUMN_COUNT; i++)
            columns[i] = strtoll(rest, &rest, i == COLUMN_MODE ? 8 : 10);
        if (columns[COLUMN_SIZE] == BOARD_SIZE && columns[COLUMN_MODE] == (SHM_DEST | 0600) &&
            (!pid || columns[COLUMN_CREATOR] == pid))
            add_process(found, columns);
    }
    fclose(list);
}

/* Notes the namespace in seen, which has room for it. */
static bool is_new_namespace(const char *path, ino_t *seen)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return false;
    while (*seen && *seen != status.st_ino)
        seen++;
    bool is_new = !*seen;
    *seen = status.st_ino;
    return is_new;
}

/* A container, or a service with PrivateIPC, has segments of its own. */
static void search_other_namespaces(struct processes *found, pid_t pid)
{
    char pattern[64] = "/proc/[0-9]*/ns/ipc";
    if (pid)
        snprintf(pattern, sizeof pattern, "/proc/%d/ns/ipc", (int)pid);
    glob_t paths;
    if (glob(pattern, GLOB_NOSORT, NULL, &paths) != 0)
        return;
    ino_t *seen = calloc(paths.gl_pathc + 1, sizeof *seen);
    if (!seen)
        err(EXIT_FAILURE, "cannot list the processes");
    is_new_namespace("/proc/self/ns/ipc", seen);
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        if (!is_new_namespace(paths.gl_pathv[i], seen))
            continue;
        int namespace = open(paths.gl_pathv[i], O_RDONLY | O_CLOEXEC);
        if (setns(namespace, CLONE_NEWIPC) == 0)
            search_this_namespace(found, pid);
        close(namespace);
    }
    free(seen);
    globfree(&paths);
}

static int by_pid(const void *left, const void *right)
{
    return ((const struct process *)left)->pid - ((const struct process *)right)->pid;
}

struct processes processes_find(pid_t pid)
{
    struct processes found = {0};
    search_this_namespace(&found, pid);
    search_other_namespaces(&found, pid);
    if (found.count > 0)
        qsort(found.each, found.count, sizeof *found.each, by_pid);
    return found;
}

static bool lacks_library(pid_t pid)
{
    char line[1024];
    snprintf(line, sizeof line, "/proc/%d/maps", (int)pid);
    FILE *maps = fopen(line, "re");
    if (!maps)
        return false;
    bool is_mapped = false;
    while (!is_mapped && fgets(line, sizeof line, maps))
        is_mapped = strstr(line, "/libpgheal") != NULL;
    fclose(maps);
    return !is_mapped;
}

void processes_explain_absence(pid_t pid)
{
    if (kill(pid, 0) != 0)
        warnx(errno == ESRCH ? "there is no process %d"
                             : "process %d belongs to another user: ask as that user, or as root",
              (int)pid);
    else if (lacks_library(pid))
        warnx("process %d does not run under pgheal", (int)pid);
    else
        warnx("process %d shows no connection made under pgheal. If its workers connect, ask them, "
              "or use --all",
              (int)pid);
}
