/* Scratch files, ports and helper processes. All are gone when this process ends, however it ends.
 */
#pragma once

#include "support/check.h"

#include <sys/types.h>

/* A path in this process's temporary directory, in which unprivileged processes can write too. */
struct text scratch_path(const char *name);

/* A new file is private to the owner of the servers. mode is that of fopen: "w" or "a". */
void file_write(const char *path, const char *mode, const char *content);
/* The caller frees the text. */
char *file_read(const char *path);

/* A loopback port that stays ours while nothing listens on it. Bind it with SO_REUSEADDR. */
int port_reserve(void);

struct command {
    const char *const *arguments;  /* see ARGUMENTS; the first is looked up in PATH */
    const char *output;            /* file to append stdout and stderr to; NULL: ours */
    const char *network_namespace; /* a path such as /run/netns/NAME; NULL: ours */
    bool unprivileged;             /* as "nobody" if we are root */
    bool preloaded;                /* with $LIBPGHEAL */
};

#define ARGUMENTS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* One that is still running at the end gets SIGQUIT. */
pid_t process_start(struct command command);
/* The exit status, or 128 plus the signal. */
int process_wait(pid_t pid);
/* Shows the output only if the command fails, and then fails too. */
void process_run(struct command command);
bool process_is_alive(pid_t pid);
