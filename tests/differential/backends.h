/* Server backends for the relay. Starting one costs more than a whole program does, so they are
 * emptied with DISCARD ALL and used again, though never twice in one run. */
#pragma once

#include "support/server.h"

struct bytes {
    size_t size;
    char data[1024];
};

struct backend {
    int socket;
    pid_t pid;
    struct bytes startup;  /* the packet that it was started by */
    struct bytes greeting; /* its answer, up to ReadyForQuery */
};

/* Call it before each run. With is_fresh, every backend of that run is new. */
void backends_prepare(const struct server *server, bool is_fresh);

/* The server has been restarted. */
void backends_forget(void);

struct backend backend_take(const struct bytes *startup);

/* Does to it what a closed link would: the requests that it was sent are carried out, and what is
 * uncommitted is then rolled back. Returns when that is done. */
void backend_retire(struct backend *backend);

enum backend_end {
    END_WITH_SERVER, /* which has been stopped */
    END_BY_SIGNAL,
    END_BY_SIGNAL_WHILE_IDLE, /* always says the same, so it is retired and that is repeated */
};

/* Ends it, and returns the size of all that it still says. */
size_t backend_last_words(struct backend *backend, enum backend_end end, char *words, size_t room);
