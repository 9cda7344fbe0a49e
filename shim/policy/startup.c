#include "policy/startup.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char **kept;

static bool is_ours(const char *assignment)
{
    return assignment[0] == 'P' && strncmp(assignment, "PGHEAL", strlen("PGHEAL")) == 0;
}

/* This runs in every process, so it makes no system call unless there is something to keep. */
__attribute__((constructor)) static void keep_environment(void)
{
    size_t count = 0;
    size_t size = 0;
    for (char **each = environ; each && *each; each++) {
        if (is_ours(*each)) {
            count++;
            size += strlen(*each) + 1;
        }
    }
    if (count == 0)
        return;

    /* One block: the pointers, then the text that they point into. */
    int saved_errno = errno;
    kept = (char **)calloc(1, (count + 1) * sizeof *kept + size);
    errno = saved_errno;
    if (!kept)
        return;
    char **next = kept;
    char *text = (char *)(kept + count + 1);
    for (char **each = environ; *each; each++) {
        if (is_ours(*each)) {
            *next++ = text;
            text = stpcpy(text, *each) + 1;
        }
    }
}

char *const *startup_environment(void)
{
    return kept;
}
