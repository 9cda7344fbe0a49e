/* The contenders, and the processes that stand for them in one sitting. */
#pragma once

#include "bench/stage.h"

enum contender {
    BARE,
    CONTROL, /* bare again: what it differs by is noise */
    SAFE,
    EXACT,
    REPLAY,
    PING,
    POOLER,
    CONTENDERS
};

enum {
    MOST_ROUNDS = 40
};

struct entrant {
    enum contender contender;
    const char *work;
    unsigned size;
    pid_t pid;
    int socket;
    double samples[MOST_ROUNDS];
};

const char *contender_name(enum contender contender);
bool contender_heals(enum contender contender);
const char *contender_conninfo(enum contender contender, const struct stage *stage);
/* The whole environment, valid until the next call. */
char *const *contender_environment(enum contender contender);

/* Runs a program with the contender's environment and the entrant's socket as its standard input.
 * It is killed if we die, even while it is stopped. */
void entrant_start(struct entrant *entrant, const char *const *arguments);
/* Closes the socket, and fails unless the process then succeeds. */
void entrant_finish(struct entrant *entrant);
