/* Receiving in pipeline mode. */
#include "heal/command.h"
#include "heal/loss.h"
#include "heal/record.h"
#include "query/readback.h"
#include "session/result.h"

static bool is_own(const struct command *command)
{
    return command && command->kind >= COMMAND_IDENTITY;
}

static bool hides_first(const struct pipeline *pipeline)
{
    return !pipeline->is_broken && is_own(pipeline->first);
}

static void note_end_of_file(struct link *link)
{
    if (link->pipeline.is_broken && link->state == LINK_UP &&
        link->pq->PQstatus(link->live) == CONNECTION_BAD)
        loss_tell(link);
}

/* An error is kept for the command that this one was sent for. */
static void take_own(struct link *link, struct command *command, PGresult *result)
{
    const struct libpq *pq = link->pq;
    command->is_answered = true;
    command->is_skipped = (int)pq->PQresultStatus(result) == RESULT_PIPELINE_ABORTED;
    command->progress.failed = result_is_error(pq, result);
    bool is_loss = loss_shows_in(link, result);
    if (is_loss)
        pipeline_break(link);
    else if (command->kind == COMMAND_IDENTITY && !link->identity.known)
        record_identity(link, result);
    else if (command->kind == COMMAND_READBACK)
        readback_take(&link->session, result);
    if (is_loss || (command->progress.failed && command->kind >= COMMAND_PREPARE))
        result_keep_telling(pq, &link->pipeline.error, result);
    else
        pq->PQclear(result);
}

static void pass_own_commands(struct link *link, bool waits)
{
    const struct libpq *pq = link->pq;
    struct pipeline *pipeline = &link->pipeline;
    while (hides_first(pipeline) && (waits || !pq->PQisBusy(link->live))) {
        struct command *command = pipeline->first;
        link->is_hiding = true;
        PGresult *result = pq->PQgetResult(link->live);
        link->is_hiding = false;
        bool is_over = !result || (int)pq->PQresultStatus(result) == RESULT_PIPELINE_SYNC;
        if (result)
            take_own(link, command, result);
        else if (!command->is_answered && pq->PQstatus(link->live) == CONNECTION_BAD)
            pipeline_break(link);
        if (!is_over || pipeline->is_broken)
            continue;
        pipeline_finish_first(link);
        if (pipeline->first && !is_own(pipeline->first))
            request_set_row_mode(pq, link->live, pipeline->first->progress.row_mode);
    }
}

int pipeline_set_row_mode(struct link *link, int row_mode)
{
    struct command *command = link->pipeline.first;
    bool is_due = !hides_first(&link->pipeline);
    while (is_own(command))
        command = command->next;
    if (is_due ? !request_set_row_mode(link->pq, link->live, row_mode) : !command)
        return 0;
    if (command)
        command->progress.row_mode = row_mode;
    return 1;
}

int pipeline_consume(struct link *link)
{
    if (link->pq->PQconsumeInput(link->live))
        return 1;
    link_sever(link);
    pipeline_break(link);
    note_end_of_file(link);
    return 0;
}

static PGresult *take_for_program(struct link *link, struct command *command, PGresult *result)
{
    const struct libpq *pq = link->pq;
    struct pipeline *pipeline = &link->pipeline;
    command->is_answered = true;
    command->is_skipped = (int)pq->PQresultStatus(result) == RESULT_PIPELINE_ABORTED;
    if (command->is_skipped && pipeline->error) {
        pq->PQclear(result);
        result = pipeline->error;
        pipeline->error = NULL;
        command->is_skipped = false;
    }
    if (record_wants_digest(link, &command->plan))
        command->progress.digest = result_digest(pq, result, command->progress.digest);
    if (result_is_error(pq, result))
        command->progress.failed = true;
    else if (!result_is_partial(pq, result) && !result_starts_copy(pq, result))
        command->progress.completed++;
    return result;
}

/* An earlier batch was to prepare it again after a heal, but failed before it got that far. */
static bool lacks_statement_for_a_heal(const struct link *link, const PGresult *result)
{
    const struct command *command = link->pipeline.first;
    const struct prepared_set *set = &link->session.prepared;
    if (!command || !link->pipeline.missed_prepare ||
        !result_has_sqlstate(link->pq, result, "26000"))
        return false;
    const struct prepared *used = plan_prepared(&command->plan, EFFECT_USE);
    return used && *used->entry.key && prepared_find(set, used->entry.key);
}

static PGresult *receive(struct link *link)
{
    const struct libpq *pq = link->pq;
    struct pipeline *pipeline = &link->pipeline;
    PGresult *result = pipeline->is_broken ? pipeline->error : NULL;
    if (result)
        pipeline->error = NULL;
    else
        result = pq->PQgetResult(link->live);
    if (link->state == LINK_UP && lacks_statement_for_a_heal(link, result)) {
        pipeline->is_void = true;
        link_sever(link);
    }
    if (pipeline->is_void && result) {
        pq->PQclear(result);
        result = pq->PQmakeEmptyPGresult(link->live, PGRES_FATAL_ERROR);
    }
    if (link->state == LINK_UP && loss_shows_in(link, result))
        pipeline_break(link);
    note_end_of_file(link);

    struct command *command = pipeline->first;
    if (!command || pipeline->is_broken)
        return result;
    if (command->kind == COMMAND_PROGRAM && result)
        return take_for_program(link, command, result);
    if (command->kind == COMMAND_SYNC && result_is_error(pq, result))
        link->session.transaction.aborted = true; /* the commit of the batch failed */
    else if (command->kind == COMMAND_SYNC ? result != NULL : command->is_answered)
        pipeline_finish_first(link);
    return result;
}

static bool awaits_last_sync(const struct pipeline *pipeline)
{
    return pipeline->first && pipeline->first->kind == COMMAND_SYNC && !pipeline->first->next &&
           !pipeline->is_unsynced && !pipeline->is_broken && !pipeline->last_sync;
}

/* Once the program has its last sync it reads no more, so pgheal's questions must come before. */
static void look_ahead(struct link *link, bool waits)
{
    struct pipeline *pipeline = &link->pipeline;
    pass_own_commands(link, waits);
    if (!awaits_last_sync(pipeline) || (!waits && link->pq->PQisBusy(link->live)))
        return;
    pipeline->last_sync = receive(link);
    if (pipeline_is_idle(pipeline))
        pipeline_ask(link);
    pass_own_commands(link, waits);
}

int pipeline_is_busy(struct link *link)
{
    const struct pipeline *pipeline = &link->pipeline;
    look_ahead(link, false);
    if (hides_first(pipeline))
        return 1;
    return !pipeline->last_sync && !(pipeline->is_broken && pipeline->error) &&
           link->pq->PQisBusy(link->live);
}

PGresult *pipeline_next_result(struct link *link)
{
    look_ahead(link, true);
    PGresult *result = link->pipeline.last_sync;
    link->pipeline.last_sync = NULL;
    return result ? result : receive(link);
}
