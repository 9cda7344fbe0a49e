#include "engine/situation.h"

#include "base/clock.h"
#include "base/hot.h"
#include "base/writes.h"
#include "engine/in_flight.h"
#include "query/last_draw.h"
#include "query/recording.h"

#include <string.h>

static bool has_work(const struct connection *connection)
{
    const struct command *statement = connection->batch.statement;
    if (connection->batch.run.phase == PHASE_FINAL)
        return false;
    return statement ? statement->kind == COMMAND_STATEMENT : connection->pipeline.mode;
}

bool situation_is_sent(const struct connection *connection)
{
    const struct queue *queue = &connection->queue;
    if (connection->batch.statement)
        return has_work(connection) && connection->batch.run.phase >= PHASE_RUNNING;
    return has_work(connection) &&
           (queue->newest_sent || queue->sent_syncs || queue->answered.first ||
            (connection->session.transaction.worked && !connection->session.transaction.in_block));
}

static struct outline outline_of_work(struct connection *connection, bool sent)
{
    return connection->batch.statement || !sent ? connection->batch.plan.outline
                                                : in_flight_outline(connection);
}

static bool starts_with_rollback(const struct connection *connection, const struct outline *outline)
{
    /* A chain would need characteristics that the opener lacks. */
    return outline->first_kind == SQL_ROLLBACK && !(outline->traits & SQL_MALFORMED) &&
           !(outline->traits & SQL_CHAINS && connection->session.transaction.opener_stale);
}

bool situation_rolls_back(const struct connection *connection)
{
    return starts_with_rollback(connection, &connection->batch.plan.outline);
}

static bool is_traceable(const struct connection *connection)
{
    const struct run *run = &connection->batch.run;
    const struct session *session = &connection->session;
    bool has_nothing_to_commit = !session->journal.may_write || session->transaction.aborted;
    return run->commit == COMMIT_SENT &&
           (run->is_probed || (run->hold == HOLD_COMMIT && has_nothing_to_commit));
}

static bool is_lone_plain_write(const struct connection *connection)
{
    const struct batch *batch = &connection->batch;
    return batch->statement && batch->plan.outline.statements == 1 &&
           batch->plan.outline.traits & SQL_PLAIN_WRITE && batch->run.phase == PHASE_RUNNING &&
           batch->run.commit == COMMIT_UNWATCHED && !batch->statement->progress.failed;
}

/* docs/internals.md has the argument for this and the next. */
bool situation_shows_commit(const struct connection *connection)
{
    const struct command *statement = connection->batch.statement;
    return is_lone_plain_write(connection) && statement->request_kind == REQUEST_QUERY &&
           statement->progress.completed && !connection->session.transaction.in_block &&
           connection->loss.farewell == FAREWELL_TERMINATED;
}

/* That request commits nothing by itself, and the server ran nothing that was behind it. When it
 * was sent, its name may still have stood for another statement. */
static bool was_stopped_in_pipeline(const struct connection *connection,
                                    const struct outline *outline)
{
    const struct command *stopped = in_flight_stopped_request(connection);
    return stopped && !stopped->has_control && !(stopped->runs_prepared && outline->endings);
}

static bool is_uncommitted(const struct connection *connection, const struct outline *outline)
{
    const struct batch *batch = &connection->batch;
    if (batch->run.commit == COMMIT_HELD || batch->run.commit == COMMIT_ABANDONED)
        return true;
    if (batch->statement)
        return is_lone_plain_write(connection) && !batch->statement->progress.completed &&
               connection->loss.farewell == FAREWELL_TERMINATED;
    bool is_exact = connection->policy->retry == RETRY_EXACT;
    if ((outline_is_single(outline, SQL_PLAIN_WRITE) ||
         (is_exact && connection->session.transaction.in_block)) &&
        was_stopped_in_pipeline(connection, outline))
        return true;
    /* Only a Sync would commit these. */
    return !connection->queue.sent_syncs && !connection->queue.answered.first &&
           connection->pipeline.open != OPEN_OTHER && !outline->endings &&
           !(outline->kinds & ~(KINDS_READING | KIND(SQL_WRITE) | KINDS_SESSION)) && is_exact;
}

static bool is_resumable(const struct connection *connection, enum statement_class class)
{
    const struct batch *batch = &connection->batch;
    const struct observation *input = batch->statement ? batch->statement->observation : NULL;
    if (batch->seen != SEEN_DIGESTED_ROWS)
        return false;
    if (batch->copy_input)
        input = batch->copy_input;
    if (input && outline_is_single(&batch->plan.outline, SQL_COPIES_IN))
        return !input->copied.is_too_large && !input->copied.data.failed;
    return class == CLASS_READ && batch->writes == process_writes();
}

static enum reason reason_to_stop(const struct connection *connection, bool rolls_back)
{
    const struct session *session = &connection->session;
    const struct run *run = &connection->batch.run;
    if (connection->loss.is_deliberate ||
        (connection->loss.is_closing && !connection->batch.was_left))
        return REASON_SHUT_DOWN;
    if (has_work(connection) && connection_is_cancelled(connection))
        return REASON_CANCELLED;
    bool wrote = session->transaction.in_block
                     ? session->journal.may_write && connection->policy->replay_transactions
                     : run->commit == COMMIT_HELD;
    return connection->loss.farewell == FAREWELL_TIMEOUT && wrote && !run->is_bounded && !rolls_back
               ? REASON_SERVER_TIMEOUT
               : REASON_NONE;
}

static void add_pipeline(const struct connection *connection, struct situation *situation)
{
    const struct transaction *transaction = &connection->session.transaction;
    const struct command *oldest = in_flight_oldest(&connection->queue);
    situation->resent = oldest && oldest->rerun;
    situation->kept = true;
    /* The program has results from a part of the batch that a new backend would lack. */
    if ((transaction->worked && !transaction->in_block) || connection->pipeline.is_aborted) {
        situation->sent = situation->streamed = true;
        situation->resumable = false;
    }
}

static bool is_cursor_reopened(const struct connection *connection)
{
    const struct command *statement = connection->batch.statement;
    return connection->policy->replay_transactions && statement && statement->request &&
           recording_covers(&connection->session, connection->live, statement->request,
                            &connection->batch.plan);
}

bool situation_knows_currval(struct connection *connection)
{
    const struct command *statement = connection->batch.statement;
    return statement && last_draw_covers(connection_planned(connection, statement));
}

struct situation situation_of(struct connection *connection, bool sent)
{
    const struct batch *batch = &connection->batch;
    struct situation situation = {
        .retry = connection->policy->retry,
        .replay = connection->policy->replay_transactions,
        .transaction = session_transaction(&connection->session),
        .unreplayable = connection->session.journal.obstacle,
        .stop = reason_to_stop(connection, false),
    };
    if (!has_work(connection))
        return situation;
    struct outline outline = outline_of_work(connection, sent);
    bool is_revocable = !(outline.traits & SQL_IRREVOCABLE);
    situation.rolls_back =
        starts_with_rollback(connection, &outline) && !in_flight_has_lead_in(connection);
    situation.stop = reason_to_stop(connection, situation.rolls_back);
    situation.class = is_cursor_reopened(connection) || situation_knows_currval(connection)
                          ? CLASS_SESSION
                          : decision_class(&outline);
    /* Outside a block it is an error, and within the read-only block it would be none. */
    if (situation.class == CLASS_READ && outline.kinds & KINDS_SAVEPOINT &&
        !outline_leaves_block(&outline, connection->session.transaction.in_block))
        situation.class = CLASS_WRITE;
    situation.hides_commit = outline.traits & SQL_MAY_COMMIT;
    situation.stays_in_block =
        is_revocable && !outline.endings && !in_flight_may_have_missed_begin(connection) &&
        outline_leaves_block(&outline, connection->session.transaction.in_block);
    situation.sent = sent;
    situation.streamed = batch->seen != SEEN_TAGS;
    situation.resumable = is_resumable(connection, situation.class);
    situation.uncommitted = is_revocable && is_uncommitted(connection, &outline);
    situation.traceable = is_traceable(connection);
    if (batch->statement) {
        situation.resent = batch->statement->rerun;
        situation.kept = batch->statement->request != NULL;
    } else {
        add_pipeline(connection, &situation);
    }
    return situation;
}

bool situation_chains(struct connection *connection, const struct situation *situation)
{
    return (connection->session.transaction.is_chained && !situation->rolls_back) ||
           (has_work(connection) &&
            outline_of_work(connection, situation->sent).traits & SQL_CHAINS);
}

bool situation_needs_restart(const struct connection *connection, const struct situation *situation)
{
    const struct policy *policy = connection->policy;
    bool reruns_write = situation->sent && situation->class >= CLASS_WRITE &&
                        policy->retry != RETRY_ALWAYS && !situation->rolls_back;
    bool replays_write = situation->transaction == TRANSACTION_WORKED && !situation->rolls_back &&
                         connection->session.journal.may_write;
    return connection->loss.farewell == FAREWELL_TERMINATED && (reruns_write || replays_write) &&
           clock_roughly_now() - connection->transaction_sent_at >= policy->rerun_terminated;
}

WARM enum reason situation_obstacle(const struct connection *connection, struct decision decision)
{
    const struct session *session = &connection->session;
    enum reason reason =
        session_obstacle(session, decision.replays, connection->policy->resume_listen);
    if (!reason && session->used && !connection->backend.identity.known)
        return REASON_UNIDENTIFIED;
    return reason ? reason : connection->client.events.obstacle;
}

bool situation_would_heal(struct connection *connection, bool sent)
{
    struct situation situation = situation_of(connection, sent);
    struct decision decision = decide(&situation);
    return decision.verdict == VERDICT_ASK ||
           (decision.verdict != VERDICT_REPORT && !situation_obstacle(connection, decision));
}

bool situation_needs_currval(const struct connection *connection, const struct request *request)
{
    const struct prepared *prepared =
        request && request->kind == REQUEST_EXECUTE
            ? prepared_find(&connection->session.prepared, request->name)
            : NULL;
    const char *sql = prepared ? prepared->body : request ? request->sql : NULL;
    return connection->session.may_have_currval && sql &&
           (strcasestr(sql, "currval") || strcasestr(sql, "lastval"));
}

bool situation_accepts_standby(const struct connection *connection)
{
    const struct batch *batch = &connection->batch;
    const struct outline *outline = &batch->plan.outline;
    return connection->policy->standby_reads && !batch->needs_primary && batch->statement &&
           has_work(connection) && batch->statement->request &&
           decision_class(outline) <= CLASS_READ && !connection->session.transaction.in_block &&
           !(outline->kinds & KINDS_CONTROL) && !connection->session.channels.length;
}
