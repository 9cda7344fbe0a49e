#include "check/scratch.h"

#include "check/options.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static _Noreturn void give_up(const struct scratch *scratch)
{
    warn("cannot create files in %s", scratch->directory);
    scratch_remove(scratch);
    exit(EXIT_OWN_FAILURE);
}

/* Open to a command that changes user, under a name that only its environment tells. */
static int create_file(const struct scratch *scratch, char path[PATH_MAX], mode_t mode)
{
    snprintf(path, PATH_MAX, "%s/XXXXXX", scratch->directory);
    int file = mkostemp(path, O_CLOEXEC);
    if (file < 0 || fchmod(file, mode) != 0)
        give_up(scratch);
    return file;
}

static struct trial *create_trial(struct scratch *scratch)
{
    int file = create_file(scratch, scratch->trial_path, 0666);
    /* With holes in the file, a full disk would end the command by SIGBUS. */
    errno = posix_fallocate(file, 0, sizeof(struct trial));
    if (errno)
        give_up(scratch);
    struct trial *trial = mmap(NULL, sizeof *trial, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (trial == MAP_FAILED)
        give_up(scratch);
    close(file);
    memcpy(trial->mark, TRIAL_MARK, sizeof TRIAL_MARK);
    trial->began_us = trial_now_us();
    return trial;
}

void scratch_create(struct scratch *scratch)
{
    const char *parent = getenv("TMPDIR");
    *scratch = (struct scratch){0};
    snprintf(scratch->directory, sizeof scratch->directory, "%s/pgheal-check.XXXXXX",
             parent && parent[0] == '/' ? parent : "/tmp");
    if (!mkdtemp(scratch->directory) || chmod(scratch->directory, 0711) != 0)
        err(EXIT_OWN_FAILURE, "cannot create %s", scratch->directory);
    scratch->log = fdopen(create_file(scratch, scratch->log_path, 0622), "r");
    if (!scratch->log)
        give_up(scratch);
    scratch->trial = create_trial(scratch);
}

void scratch_remove(const struct scratch *scratch)
{
    unlink(scratch->log_path);
    unlink(scratch->trial_path);
    rmdir(scratch->directory);
}
