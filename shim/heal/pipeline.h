/* Pipeline mode: healed between batches, and followed command by command. */
#pragma once

#include "heal/call.h"

struct command;

struct pipeline {
    bool is_on;
    bool is_unsynced;    /* commands have gone out since the last sync */
    bool is_broken;      /* the program has met a loss, and has yet to leave the mode */
    bool forgets;        /* a queued command removes prepared statements */
    bool changes_lexing; /* a command since it was last idle may have */
    bool missed_prepare; /* one of pgheal's own was skipped or failed, since it was last idle */
    bool is_void;  /* it was broken on purpose, so what has arrived since is not to be shown */
    bool is_blind; /* memory ran out, and later commands are not in the queue */
    bool is_unnamed_displaced; /* a command of pgheal's own follows the one that makes it */
    bool risks_unnamed;        /* pgheal has queued its prepare, which the server may yet skip */
    struct command *first;
    struct command *last;
    struct command *spare;
    struct table defined; /* by name, the prepared statements that queued commands make */
    PGresult *error;      /* of a command of pgheal's own, owed to the program's next */
    PGresult *last_sync;  /* held back until the server has settled the doubts of its batch */
};

int pipeline_enter(struct link *link);
int pipeline_exit(struct link *link);
int pipeline_send(struct link *link, const struct request *request);

/* send is PQpipelineSync or PQsendPipelineSync. */
int pipeline_sync(struct link *link, int (*send)(PGconn *));

/* Runs a call between batches, outside the mode. */
bool pipeline_heal(struct link *link, enum purpose purpose);

int pipeline_set_row_mode(struct link *link, int row_mode);
int pipeline_consume(struct link *link);
int pipeline_is_busy(struct link *link);
PGresult *pipeline_next_result(struct link *link);

/* Between batches. */
static inline bool pipeline_is_idle(const struct pipeline *pipeline)
{
    return !pipeline->first && !pipeline->is_unsynced && !pipeline->is_broken;
}

void pipeline_free(struct link *link);
