/* A step is one thing that pgheal may have to do around the program's request. */
#pragma once

#include "engine/connection.h"

enum step_outcome {
    STEP_PASSED,   /* it was not due, or needs no answer before the next */
    STEP_SENT,     /* the schedule waits for its answer */
    STEP_BLOCKED,  /* it waits for earlier answers, and is then started again */
    STEP_DIVERTED, /* it has moved the batch to another phase, or ended it */
};

struct step {
    enum step_outcome (*start)(struct connection *connection);
    /* Takes ownership. Where this is NULL, the command's answer is kept for finish. */
    void (*take)(struct connection *connection, struct command *command, PGresult *result);
    /* Not called if the server skipped the command. */
    void (*finish)(struct connection *connection, struct command *command);
    bool repeats;
    bool insists; /* it repeats if it was cancelled */
    bool has_programs_notices;
};

/* These send a command of the step being started, for the schedule to wait for. */
enum step_outcome step_send(struct connection *connection, const struct request *request);
enum step_outcome step_send_text(struct connection *connection, const char *sql);

/* Frees the text. Without memory for it, healing stops and the step is passed. */
enum step_outcome step_send_buffer(struct connection *connection, struct buffer *sql);

/* Sends a command in a pipeline, with no wait for its answer. Returns NULL without memory,
 * after cutting the link. */
struct command *step_send_along(struct connection *connection, const struct step *step,
                                const struct request *request);

/* Makes the schedule wait for the command that was sent last. It may be NULL. */
enum step_outcome step_await(struct connection *connection, const struct command *command);

/* A step that awaits it is started again. */
struct command *step_send_sync(struct connection *connection);

/* If the answer is an error, it becomes that of the program's request. Returns whether it was. */
bool step_pass_on_error(struct connection *connection, struct command *command);

/* Ends the statement of a plain batch without its running. */
void step_skip_statement(struct connection *connection);

/* A cancel that is meant for the program's statement may strike any step. */
bool step_was_cancelled(const struct connection *connection, const struct command *command);

/* The request that is being scheduled. */
static inline struct command *step_subject(const struct connection *connection)
{
    return connection->batch.statement ? connection->batch.statement
                                       : connection->queue.waiting.first;
}

/* Whether it runs a prepared statement that an unanswered request may have made or replaced. */
static inline bool step_plan_may_be_stale(const struct connection *connection)
{
    const struct queue *queue = &connection->queue;
    const struct command *command = step_subject(connection);
    bool runs_prepared = plan_runs_prepared(&connection->batch.plan, command->request_kind);
    return runs_prepared && (queue->sent_prepares ||
                             (queue->sent_unnamed && request_uses_unnamed(command->request)));
}

/* Whether the request is better sent at once than after steps that it can do without. */
static inline bool step_must_not_defer(const struct batch *batch)
{
    return batch->face == FACE_ASYNC && batch->size > UNDEFERRABLE_REQUEST &&
           batch->run.phase < PHASE_RUNNING;
}

/* Sends the queries of a catalog lookup that the step has started, one at a time. */
enum step_outcome step_continue_lookup(struct connection *connection);
void step_take_lookup(struct connection *connection, struct command *command);
