/* Sending in pipeline mode. pipeline_results.c has the other direction. */
#include "heal/command.h"
#include "heal/loss.h"
#include "heal/record.h"
#include "heal/step.h"
#include "query/readback.h"
#include "query/serialize.h"
#include "session/literal.h"
#include "session/plan_build.h"

#include <string.h>

enum {
    NO_SIMPLE_QUERIES_SINCE = 150000,
    LARGEST_PID = 1 << 22,
};

int pipeline_enter(struct link *link)
{
    int entered = link->pq->PQenterPipelineMode(link->live);
    link->pipeline.is_on |= entered || link->state != LINK_UP;
    return link->pipeline.is_on;
}

int pipeline_exit(struct link *link)
{
    struct session *session = &link->session;
    if (link->pipeline.last_sync && link->state == LINK_UP && !link->pipeline.is_broken) {
        link_set_message(link, "cannot exit pipeline mode with uncollected results\n");
        return 0;
    }
    if (!link->pq->PQexitPipelineMode(link->live) && link->state == LINK_UP &&
        link->pq->PQstatus(link->live) == CONNECTION_OK)
        return 0;
    if (link->state == LINK_UP && link->pq->PQstatus(link->live) == CONNECTION_BAD &&
        !pipeline_is_idle(&link->pipeline))
        pipeline_break(link);
    while (link->pipeline.first && !link->pipeline.is_broken)
        pipeline_finish_first(link);
    /* Work that no sync has ended is an open transaction, until the next query commits it. */
    if (link->pipeline.is_unsynced && link->state == LINK_UP && session->transaction.worked &&
        !session->transaction.in_block)
        session_settle(session, PQTRANS_INTRANS);
    pipeline_free(link);
    if (link->state == LINK_UP)
        link_watch(link, WATCH_ALL, loss_would_heal(link, false));
    return 1;
}

static bool is_sound(struct link *link)
{
    const struct libpq *pq = link->pq;
    if (link->state != LINK_UP || link->visit_until || link->owes_transaction)
        return false;
    while (!link->is_doomed && link_is_readable(link) && pq->PQconsumeInput(link->live))
        pq->PQisBusy(link->live);
    return !link->is_doomed && pq->PQstatus(link->live) == CONNECTION_OK;
}

bool pipeline_heal(struct link *link, enum purpose purpose)
{
    link->pq->PQexitPipelineMode(link->live);
    return call_run(link, purpose) && link->pq->PQenterPipelineMode(link->live);
}

static bool send_own(struct link *link, enum command_kind kind, const struct request *request,
                     struct prepared *prepared)
{
    const struct libpq *pq = link->pq;
    struct command *command = pipeline_new_command(link, kind);
    if (!command)
        return false;
    /* A pipeline has no simple queries. */
    struct request extended = request ? *request : (struct request){0};
    if (extended.kind == REQUEST_QUERY)
        extended.kind = REQUEST_PARAMS;
    if (request ? !request_send(pq, link->live, &extended) : !pq->PQpipelineSync(link->live)) {
        pipeline_discard(link, command);
        return false;
    }
    if (request && (extended.kind == REQUEST_PARAMS || !*extended.name))
        pipeline_displace_unnamed(link);
    link->has_leftover |= request && extended.kind == REQUEST_PARAMS;
    if (prepared) {
        command->prepared = prepared_retain(prepared);
        prepared->backend = link->session.prepared.backend;
        link->pipeline.risks_unnamed |= !*prepared->entry.key;
    }
    pipeline_queue(link, command);
    return true;
}

static void send_own_batch(struct link *link, enum command_kind kind, const char *sql)
{
    if (pipeline_reserve(link, 2) &&
        send_own(link, kind, &(struct request){REQUEST_PARAMS, .sql = sql}, NULL))
        send_own(link, COMMAND_OWN_SYNC, NULL, NULL);
}

static void ask_identity(struct link *link)
{
    struct buffer sql = {0};
    if (link->identity.known || !record_wants_identity(link) || link->session.transaction.in_block)
        return;
    identity_ask(&link->identity, &sql, false);
    if (!sql.failed)
        send_own_batch(link, COMMAND_IDENTITY, sql.data);
    buffer_free(&sql);
}

void pipeline_ask(struct link *link)
{
    ask_identity(link);
    if (!readback_is_due(&link->session) || link->session.transaction.in_block)
        return;
    struct buffer sql = {0};
    readback_ask(&link->session, &sql);
    if (!sql.failed)
        send_own_batch(link, COMMAND_READBACK, sql.data);
    buffer_free(&sql);
}

/* Should the server skip the program's own prepare, a later batch would run pgheal's query. The
 * cover is part of the program's batch, so it must take no snapshot. */
static void cover_leftover(struct link *link, const struct request *first)
{
    static const struct request cover = {REQUEST_PREPARE, .name = "",
                                         .sql = "DEALLOCATE \"pgheal none\""};
    const struct prepared_set *set = &link->session.prepared;
    if (link->has_leftover && first->kind > REQUEST_PARAMS &&
        (!set->unnamed || prepared_is_absent(set, set->unnamed)))
        send_own(link, COMMAND_COVER, &cover, NULL);
    link->has_leftover = false;
}

/* A pooler makes up a random one. */
static bool has_real_pid(const struct link *link)
{
    return (unsigned)link->pq->PQbackendPID(link->live) <= LARGEST_PID;
}

/* first is NULL for a sync. If it is a ROLLBACK, it lets a lost transaction heal. */
static bool start_batch(struct link *link, const struct request *first)
{
    if (first && link->session.transaction.in_block)
        plan_build(&link->call.plan, &link->session, link->live, first, NULL);
    if (!is_sound(link) && !pipeline_heal(link, PURPOSE_PREPARE))
        return false;
    plan_clear(&link->call.plan);
    record_dialect(link);
    record_passing_dialect(link);
    link->pipeline.changes_lexing = link->pipeline.missed_prepare = false;
    link_clear_message(link);
    link_watch(link, WATCH_SILENCE, false);
    /* PgBouncer may take the backend away at our sync, with the program's next commands on it. */
    if (!link->identity.known && has_real_pid(link))
        ask_identity(link);
    if (first && !link->session.transaction.in_block)
        cover_leftover(link, first);
    return true;
}

static void send_absent_statements(struct link *link, const struct request *request,
                                   const struct plan *plan)
{
    /* An absent statement that a queued command removes must not block its name. */
    if ((request->kind == REQUEST_PREPARE || plan->outline.kinds == KIND(SQL_PREPARE)) &&
        link->pipeline.forgets)
        return;
    bool for_its_name =
        request->kind == REQUEST_PARAMS && plan->outline.kinds == KIND(SQL_DEALLOCATE);
    for (struct prepared *prepared;
         (prepared = plan_first_absent(plan, &link->session.prepared));) {
        struct request placeholder = prepare_placeholder(prepared);
        bool has_text = prepared->definition && !for_its_name;
        if (!send_own(link, COMMAND_PREPARE, has_text ? prepared->definition : &placeholder,
                      prepared))
            return;
    }
}

/* A pending unnamed statement comes last, as the others may take its place. */
static void send_preliminaries(struct link *link, struct command *command,
                               const struct request *request, struct prepared *pending)
{
    const struct plan *plan = &command->plan;
    struct prepared *prepared = pending ? pending : plan_prepared(plan, EFFECT_USE);
    if (link->policy->serialize &&
        (command->lock = serialize_lock_for(
             &(struct serializer){link->policy->serialize, &link->session, link->live}, request,
             plan, prepared)))
        send_own(link, COMMAND_LOCK, command->lock, NULL);
    send_absent_statements(link, request, plan);
    if (pending && !*pending->entry.key && link->pipeline.is_unnamed_displaced &&
        pending->definition)
        send_own(link, COMMAND_PREPARE, pending->definition, pending);
    link->pipeline.is_unnamed_displaced &= !pending || *pending->entry.key;
}

/* The program may go on as if a BEGIN among these had worked. */
static int fail_send(struct link *link, const struct request *request)
{
    struct plan plan = {0};
    struct session *session = &link->session;
    plan_build(&plan, session, link->live, request, NULL);
    session_lose_transaction(session,
                             outline_leaves_block(&plan.outline, session->transaction.in_block));
    plan_free(&plan);
    link->pipeline.is_unsynced = true;
    return link->message ? 0 : request_send(link->pq, link->live, request);
}

/* The server tells of a new encoding or string style only at the end of the batch. */
static bool may_be_misread(const struct link *link, const struct request *request)
{
    const struct session *session = &link->session;
    return !pipeline_is_idle(&link->pipeline) &&
           (link->pipeline.changes_lexing ||
            (session->is_lexing_in_flux && dialects_lex_differently(&session->dialects))) &&
           request->sql && !literal_is_portable(request->sql, strlen(request->sql));
}

int pipeline_send(struct link *link, const struct request *request)
{
    struct pipeline *pipeline = &link->pipeline;
    if (request->kind == REQUEST_QUERY && link->pq->version >= NO_SIMPLE_QUERIES_SINCE)
        return request_send(link->pq, link->live, request);
    if (pipeline_is_idle(pipeline) ? !start_batch(link, request) : link->state != LINK_UP)
        return fail_send(link, request);

    if (may_be_misread(link, request))
        link->session.held |= SQL_STATE_SETTING;
    /* A new batch cannot count on what an unfinished one was to prepare. */
    if (pipeline->risks_unnamed && !pipeline->is_unsynced && !pipeline_pending(link, ""))
        pipeline_displace_unnamed(link);

    struct command *command = pipeline_new_command(link, COMMAND_PROGRAM);
    if (command) {
        struct prepared *pending = request->name ? pipeline_pending(link, request->name) : NULL;
        command->request_kind = request->kind;
        plan_build(&command->plan, &link->session, link->live, request, pending);
        pipeline->changes_lexing |= command->plan.changes_lexing;
        send_preliminaries(link, command, request,
                           request->kind == REQUEST_PREPARE ? NULL : pending);
        if (pending && request->kind == REQUEST_EXECUTE)
            plan_use(&command->plan, pending);
        if (record_keeps_journal(link->policy) && request_size(request) <= REQUEST_COPY_LIMIT)
            command->request = request_copy(request);
    }
    int sent = request_send(link->pq, link->live, request);
    pipeline->is_unsynced |= sent;
    if (command)
        (sent ? pipeline_queue : pipeline_discard)(link, command);
    if (!sent && link->pq->PQstatus(link->live) == CONNECTION_BAD) {
        pipeline_break(link);
        return fail_send(link, request);
    }
    return sent;
}

int pipeline_sync(struct link *link, int (*send)(PGconn *))
{
    struct pipeline *pipeline = &link->pipeline;
    if (pipeline_is_idle(pipeline) ? !start_batch(link, NULL) : link->state != LINK_UP) {
        pipeline->is_unsynced = false;
        return 0;
    }
    struct command *command = pipeline_new_command(link, COMMAND_SYNC);
    int sent = send(link->live);
    pipeline->is_unsynced &= !sent;
    if (command)
        (sent ? pipeline_queue : pipeline_discard)(link, command);
    if (!sent && link->pq->PQstatus(link->live) == CONNECTION_BAD)
        pipeline_break(link);
    return sent;
}
