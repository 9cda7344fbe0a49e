/* The queue of a pipeline's commands, in the order of their results. */
#pragma once

#include "heal/link.h"

enum command_kind {
    COMMAND_PROGRAM,
    COMMAND_SYNC,
    /* pgheal's own, whose results the program does not see */
    COMMAND_IDENTITY,
    COMMAND_READBACK,
    COMMAND_OWN_SYNC,
    /* those whose error is the error of the program's next */
    COMMAND_PREPARE,
    COMMAND_COVER,
    COMMAND_LOCK,
};

struct command {
    struct command *next;
    enum command_kind kind;
    enum request_kind request_kind;
    bool is_answered;
    bool is_skipped; /* by the server, after an error earlier in the batch */
    struct progress progress;
    struct plan plan;
    struct request *request; /* for the journal */
    struct request *lock;
    struct prepared *prepared; /* what a COMMAND_PREPARE makes */
};

/* NULL without memory, after which no more commands are followed and nothing is healed. */
struct command *pipeline_new_command(struct link *link, enum command_kind kind);

/* Makes sure that this many can be had. */
bool pipeline_reserve(struct link *link, unsigned count);

void pipeline_queue(struct link *link, struct command *command);
void pipeline_discard(struct link *link, struct command *command);

/* Enters the oldest command in the session, and drops it. */
void pipeline_finish_first(struct link *link);

/* The statement of this name that a queued command prepares, or NULL. */
struct prepared *pipeline_pending(const struct link *link, const char *name);
void pipeline_displace_unnamed(struct link *link);

/* Between batches: asks the server who it is, and what the last one left in doubt. */
void pipeline_ask(struct link *link);

/* The connection is lost in the middle of a batch. */
void pipeline_break(struct link *link);
