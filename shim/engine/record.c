#include "engine/record.h"

#include "base/clock.h"
#include "base/hot.h"
#include "base/writes.h"
#include "engine/failure.h"
#include "engine/parsing.h"
#include "query/last_draw.h"
#include "query/recording.h"
#include "query/volatility.h"
#include "reconnect/lock_holders.h"
#include "session/notes.h"
#include "session/plan_build.h"

#include <stdlib.h>

WARM void record_passing_dialect(struct connection *connection)
{
    struct session *session = &connection->session;
    if (session->is_lexing_in_flux &&
        !dialect_of(&session->dialects, connection->pq, connection->live))
        session_give_up(session, REASON_OUT_OF_MEMORY);
}

void record_dialect(struct connection *connection)
{
    struct session *session = &connection->session;
    /* A connection that was given up, or lost in a commit, still tells its transaction's values. */
    if (!connection->is_dialect_stale || session->transaction.worked ||
        (connection->state == LINK_LOST && connection->batch.run.commit == COMMIT_SENT) ||
        connection->state == LINK_DOWN || connection->loss.stage == LOSS_REPORTED)
        return;
    connection->is_dialect_stale = false;
    session_note_dialect(session, dialect_of(&session->dialects, connection->pq, connection->live));
}

static void count_write(struct connection *connection)
{
    process_note_write(&connection->session);
    connection->session.journal.own_writes++;
}

static bool counts_as_write(const struct connection *connection, const struct plan *plan)
{
    return connection->policy->replay_transactions &&
           recording_counts_as_write(&connection->session, plan);
}

WARM void record_sending(struct connection *connection, struct command *command)
{
    struct batch *batch = &connection->batch;
    if (!connection->policy->replay_transactions)
        return;
    last_draw_note(connection_planned(connection, command), !batch->statement);
    if (counts_as_write(connection, &batch->plan))
        count_write(connection);
    if (!command->rerun && !connection->queue.newest_sent)
        batch->writes = process_writes();
    if (command->observation)
        command_free_observation(command->observation);
    command->observation = NULL;
    if (batch->statement && !recording_observes(&connection->session, &batch->plan) &&
        !(batch->plan.outline.traits & SQL_COPIES_IN))
        return;
    if ((command->observation = calloc(1, sizeof *command->observation)))
        recording_start(&connection->session, command->observation);
    else
        session_give_up(&connection->session, REASON_OUT_OF_MEMORY);
}

static void keep_in_journal(struct connection *connection, const struct command *command,
                            const struct plan *plan, struct transaction before)
{
    const struct batch *batch = &connection->batch;
    struct request composed = {command->request_kind, .sql = batch->text.data};
    struct observation none = {0};
    recording_add(&connection->session, connection->live,
                  &(struct finished_request){
                      .kind = command->request_kind,
                      .request = batch->text.length ? &composed : command->request,
                      .lock = command->lock,
                      .plan = plan,
                      .observation = command->observation ? command->observation : &none,
                      .before = before,
                      .drawn = batch->run.drawn,
                      .row_mode = command->row_mode,
                      .completed = command->progress.completed,
                      .failed = command->progress.failed,
                      .is_pipelined = !batch->statement,
                      .replays = connection->policy->replay_transactions,
                      .answered_at = history_now(),
                      .oldest_xid = connection->backend.identity.oldest_xid,
                  });
    /* A replay would run to its end what the program had stopped. */
    if (command->progress.failed && connection->session.transaction.in_block &&
        connection_is_cancelled(connection))
        journal_obstruct(&connection->session.journal, REASON_CANCELLED);
}

/* Even after an error, the server is left with what it would have had without pgheal. */
WARM static void record_unnamed(struct connection *connection, const struct command *command,
                                const struct plan *plan, const PGresult *last)
{
    struct prepared_set *set = &connection->session.prepared;
    bool failed = command->progress.failed;
    if (failed && command->request_kind == REQUEST_PARAMS) {
        struct prepared *parsed = plan_prepared(plan, EFFECT_DEFINE);
        enum parse_outcome outcome = failure_parse_outcome(connection->pq, plan, last);
        if (parsed && outcome == PARSE_IN_DOUBT)
            parsed->is_unrepeatable = true;
        /* An empty text is parsed even after an abort. */
        if (outcome == PARSE_FAILED)
            prepared_forget(set, "");
        else if (parsed && !plan->outline.statements)
            prepared_define(set, parsed);
    }
    if (command->loses_unnamed)
        prepared_displace_unnamed(set);
    else if (failed && plan->replaces_unnamed && set->unnamed &&
             (!connection->batch.statement ||
              (command == connection->queue.newest_sent && !command->is_rejected)))
        prepared_mark_present(set, set->unnamed);
}

WARM static void record_request(struct connection *connection, const struct command *command,
                                const struct plan *plan, PGresult *last)
{
    struct session *session = &connection->session;
    const struct outline *outline = &plan->outline;
    struct transaction before = session->transaction;
    bool failed = command->progress.failed;
    if (!session->used)
        session_note_default_path(session, connection->backend.identity.search_path);
    if (counts_as_write(connection, plan))
        count_write(connection);
    session_apply(session, plan, command->progress.completed, failed);
    history_note_request(&connection->backend.identity.history, plan, connection->pq, last);
    record_unnamed(connection, command, plan, last);
    if (KIND(outline->last_kind) & KINDS_PREPARING &&
        failure_may_be_in_commit(connection, command, plan, last))
        session_hold(session, SQL_STATE_PREPARED);
    if (plan->changes_lexing)
        session_doubt_lexing(session);
    record_passing_dialect(connection);
    connection->is_dialect_stale |= session->settings.changes.length ||
                                    session->is_lexing_in_flux ||
                                    outline->kinds & (KIND(SQL_SET) | KIND(SQL_DISCARD_ALL));
    session->may_have_currval = session->may_have_currval || plan_may_write(plan);
    if (outline->kinds == KIND(SQL_DISCARD_ALL) && !failed)
        session->may_have_currval = connection->lost_currval = false;
    if (failed && !connection->batch.statement && failure_ends_block(connection, command, plan))
        session_lose_transaction(session, false);
    if (record_keeps_journal(connection->policy))
        keep_in_journal(connection, command, plan, before);
}

WARM void record_locks(struct connection *connection)
{
    struct session *session = &connection->session;
    struct footprint *footprint = &session->names.footprint;
    bool is_sure = (session->held | session->doubted | session->acquired) & SQL_STATE_LOCK;
    if (is_sure || (footprint->is_marked && connection->state != LINK_DOWN))
        lock_holder_set(&connection->lock_holder, &connection->backend, is_sure, footprint);
    else
        lock_holder_clear(&connection->lock_holder);
}

WARM static void record_ready(struct connection *connection, PGTransactionStatusType status)
{
    if (status == PQTRANS_UNKNOWN || status == PQTRANS_ACTIVE)
        status = session_status(&connection->session);
    session_settle(&connection->session, status);
    history_note_ready(&connection->backend.identity.history, status, connection->commit_sent_at,
                       history_now());
    record_locks(connection);
}

WARM void record_statement(struct connection *connection, PGTransactionStatusType status)
{
    struct batch *batch = &connection->batch;
    record_request(connection, batch->statement, &batch->plan,
                   results_last_held(&connection->results));
    record_ready(connection, status);
    connection->queue.newest_sent = NULL;
}

const struct plan *record_plan_of(struct connection *connection, const struct command *command)
{
    struct pipeline *pipeline = &connection->pipeline;
    if (pipeline->planned != command) {
        plan_clear(&pipeline->plan);
        plan_build(&pipeline->plan, &connection->session, connection->live, command->request);
        pipeline->planned = command;
    }
    return &pipeline->plan;
}

static void record_pipelined(struct connection *connection, const struct command *command)
{
    struct pipeline *pipeline = &connection->pipeline;
    struct prepared_set *set = &connection->session.prepared;
    struct transaction *transaction = &connection->session.transaction;
    if (!command->progress.skipped && command->request) {
        const struct plan *plan = record_plan_of(connection, command);
        unsigned earlier_risks = pipeline->parsing;
        parsing_weigh(connection, command->request, plan);
        record_request(connection, command, plan, command->answer);
        if (plan->replaces_unnamed && parsing_is_unrepeatable(set->unnamed, earlier_risks))
            set->unnamed->is_unrepeatable = true;
        /* Behind these the server refuses a statement that must be its batch's first. */
        transaction->worked |= plan->outline.kinds & KINDS_PREPARING && !transaction->in_block;
    } else if (command->loses_unnamed) {
        prepared_displace_unnamed(set);
    }
    pipeline->planned = NULL;
    pipeline->is_aborted |= command->progress.failed;
    connection->queue.sent_prepares -= command->may_prepare;
    connection->queue.sent_unnamed -= command->request_kind == REQUEST_PARAMS;
    if (command != connection->queue.newest_sent)
        return;
    connection->queue.newest_sent = NULL;
    if (set->unnamed && !prepared_is_absent(set, set->unnamed))
        connection->unnamed = UNNAMED_PROGRAMS;
    batch_unwatch_commit(&connection->batch);
}

static void record_sync(struct connection *connection, const struct command *sync)
{
    if (sync->progress.failed || (connection->batch.run.failed && !connection->queue.sent.first)) {
        session_abort_transaction(&connection->session);
        history_note_request(&connection->backend.identity.history, NULL, connection->pq,
                             sync->answer);
    }
    record_ready(connection, connection_status(connection));
    connection->pipeline.is_aborted = false;
    connection->pipeline.parsing = 0;
    record_dialect(connection);
    record_passing_dialect(connection);
}

void record_answered(struct connection *connection)
{
    struct queue *queue = &connection->queue;
    for (struct command *command; (command = command_take_first(&queue->answered));) {
        if (command->kind == COMMAND_SYNC)
            record_sync(connection, command);
        else
            record_pipelined(connection, command);
        queue_discard(queue, connection->pq, command);
    }
}

WARM bool record_wants_identity(const struct connection *connection)
{
    const struct identity *identity = &connection->backend.identity;
    if (identity->known)
        return connection->batch.run.phase == PHASE_FINAL &&
               identity_is_due(identity, clock_roughly_now());
    /* It would pass for the login role. */
    const struct setting *user =
        table_find(&connection->session.settings.committed, "session_authorization");
    return !user || user->form == SETTING_UNTOUCHED;
}

bool record_identity(struct connection *connection, const PGresult *answer)
{
    struct identity *identity = &connection->backend.identity;
    bool is_late = !identity->known && connection->session.used;
    bool asks_again = identity_take(identity, connection->pq, connection->live, answer);
    backend_note_identity(&connection->backend);
    /* By now the path may be the program's own, and no default. */
    if (is_late) {
        session_note_default_path(&connection->session, identity->search_path);
        free(identity->search_path);
        identity->search_path = NULL;
    }
    return asks_again;
}

void record_adoption(struct connection *connection)
{
    const struct identity *identity = &connection->backend.identity;
    if (identity->comeback != COMEBACK_SAME_SERVER && identity->comeback != COMEBACK_CLEAN_RESTART)
        journal_note_recovery(&connection->session.journal, identity->intact_until);
    connection->session.last_draw.is_orphaned = true;
}

void record_function_call(struct connection *connection)
{
    session_note_function_call(&connection->session);
    connection->session.last_draw = (struct last_draw){0};
    history_note_write(&connection->backend.identity.history);
    if (connection->policy->replay_transactions)
        count_write(connection);
    record_ready(connection, connection_status(connection));
}
