#include "heal/command.h"

#include "base/clock.h"
#include "heal/loss.h"
#include "heal/record.h"

#include <stdlib.h>

struct definition {
    struct entry entry;
    struct prepared *prepared; /* the queued command's reference keeps it */
};

bool pipeline_reserve(struct link *link, unsigned count)
{
    struct pipeline *pipeline = &link->pipeline;
    struct command **place = &pipeline->spare;
    for (; count && !pipeline->is_blind; count--, place = &(*place)->next) {
        if (!*place && !(*place = calloc(1, sizeof **place))) {
            pipeline->is_blind = true;
            session_give_up(&link->session, REASON_OUT_OF_MEMORY);
            break;
        }
    }
    return !pipeline->is_blind;
}

struct command *pipeline_new_command(struct link *link, enum command_kind kind)
{
    if (!pipeline_reserve(link, 1))
        return NULL;
    struct command *command = link->pipeline.spare;
    link->pipeline.spare = command->next;
    *command = (struct command){.kind = kind};
    return command;
}

static void note_definitions(struct link *link, const struct command *command)
{
    struct pipeline *pipeline = &link->pipeline;
    PLAN_EACH(effect, &command->plan)
    {
        if (effect->kind == EFFECT_FORGET || command->plan.outline.kinds & KINDS_PREPARING ||
            command->plan.outline.kinds & KIND(SQL_DISCARD_ALL))
            pipeline->forgets = true;
        if (effect->kind != EFFECT_DEFINE)
            continue;
        struct definition *definition =
            table_obtain(&pipeline->defined, effect->prepared->entry.key, sizeof *definition);
        if (definition)
            definition->prepared = effect->prepared;
        else
            session_give_up(&link->session, REASON_OUT_OF_MEMORY);
        pipeline->is_unnamed_displaced &= *effect->prepared->entry.key != '\0';
    }
}

void pipeline_queue(struct link *link, struct command *command)
{
    struct pipeline *pipeline = &link->pipeline;
    *(pipeline->first ? &pipeline->last->next : &pipeline->first) = command;
    pipeline->last = command;
    note_definitions(link, command);
}

void pipeline_discard(struct link *link, struct command *command)
{
    struct table *defined = &link->pipeline.defined;
    PLAN_EACH(effect, &command->plan)
    {
        struct definition *definition =
            effect->kind == EFFECT_DEFINE ? table_find(defined, effect->prepared->entry.key) : NULL;
        if (definition && definition->prepared == effect->prepared) {
            table_remove(defined, &definition->entry);
            free(definition);
        }
    }
    plan_free(&command->plan);
    prepared_release(command->prepared);
    free(command->request);
    free(command->lock);
    free(command);
}

static struct command *dequeue(struct pipeline *pipeline)
{
    struct command *command = pipeline->first;
    pipeline->first = command->next;
    if (!pipeline->first)
        pipeline->forgets = pipeline->risks_unnamed = false;
    return command;
}

static void settle(struct link *link)
{
    PGTransactionStatusType status = link->pq->PQtransactionStatus(link->live);
    bool is_told = status != PQTRANS_ACTIVE && status != PQTRANS_UNKNOWN;
    session_settle(&link->session, is_told ? status : session_status(&link->session));
    link->heard_at = clock_roughly_now();
    if (pipeline_is_idle(&link->pipeline))
        link_watch(link, WATCH_ALL, loss_would_heal(link, false));
}

void pipeline_finish_first(struct link *link)
{
    struct pipeline *pipeline = &link->pipeline;
    struct command *command = dequeue(pipeline);
    bool ran = command->is_answered && !command->is_skipped;
    if (command->kind == COMMAND_SYNC)
        settle(link);
    else if (command->kind == COMMAND_PROGRAM && ran)
        record_request(link, &(struct record){command->request_kind, command->request,
                                              command->lock, &command->plan, command->progress});
    if (command->prepared && (!ran || command->progress.failed)) {
        command->prepared->backend = 0;
        pipeline->missed_prepare = true;
    }
    if (pipeline->is_unnamed_displaced && !pipeline->first) {
        prepared_displace_unnamed(&link->session.prepared);
        pipeline->is_unnamed_displaced = false;
    }
    pipeline_discard(link, command);
}

struct prepared *pipeline_pending(const struct link *link, const char *name)
{
    const struct definition *definition = table_find(&link->pipeline.defined, name);
    return definition ? definition->prepared : NULL;
}

void pipeline_displace_unnamed(struct link *link)
{
    prepared_displace_unnamed(&link->session.prepared);
    link->pipeline.is_unnamed_displaced = pipeline_pending(link, "") != NULL;
}

void pipeline_break(struct link *link)
{
    struct session *session = &link->session;
    bool stays_open = session->transaction.in_block;
    if (link->pipeline.is_broken)
        return;
    for (const struct command *command = link->pipeline.first; command; command = command->next)
        stays_open = outline_leaves_block(&command->plan.outline, stays_open);
    link->pipeline.is_broken = true;
    loss_note_refusal(link, REASON_MID_STREAM, NULL);
    session_lose_transaction(session, stays_open);
    socket_cut(&link->socket, link->pq->PQsocket(link->live));
    if (link->pq->PQstatus(link->live) == CONNECTION_BAD)
        loss_tell(link);
}

void pipeline_free(struct link *link)
{
    struct pipeline *pipeline = &link->pipeline;
    if (pipeline->is_broken && link->state == LINK_UP) {
        link_sever(link);
        loss_tell(link);
    }
    while (pipeline->first)
        pipeline_discard(link, dequeue(pipeline));
    for (struct command *spare; (spare = pipeline->spare); free(spare))
        pipeline->spare = spare->next;
    table_clear(&pipeline->defined, free);
    link->pq->PQclear(pipeline->error);
    link->pq->PQclear(pipeline->last_sync);
    *pipeline = (struct pipeline){0};
}
