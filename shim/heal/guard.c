/* The steps that put something around a statement: read-only mode, a turn to wait for, or a probe
 * before the commit. */
#include "heal/loss.h"
#include "heal/step.h"
#include "heal/text.h"
#include "query/serialize.h"
#include "query/volatility.h"
#include "session/result.h"

static bool lookup_could_tell(const struct link *link)
{
    const struct session *session = &link->session;
    const struct outline *outline = &link->call.plan.outline;
    bool is_exact = link->policy->retry == RETRY_EXACT;
    if (outline->first_kind == SQL_CALL)
        return (is_exact || link->policy->conflict_retries) && !session->transaction.in_block;
    return is_exact && link->call.class == CLASS_READ && outline->kinds & KIND(SQL_READ) &&
           !(outline->kinds & (KIND(SQL_SET_TRANSACTION) | KIND(SQL_SET)) &&
             session->transaction.in_block) &&
           !session->journal.may_write && !session->transaction.aborted;
}

static bool start_lookup(struct link *link)
{
    struct buffer sql = {0};
    return lookup_could_tell(link) && !step_must_not_defer(&link->call) &&
           volatility_ask(&link->call.plan, &sql) && step_send_buffer(link, &sql);
}

static void finish_lookup(struct link *link)
{
    if (link->session.transaction.in_block ? !step_pass_on_error(link) : !step_was_cancelled(link))
        volatility_take(&link->call.plan, link->pq, link->call.attempt.answer);
}

const struct step lookup_step = {start_lookup, NULL, finish_lookup, .is_quiet = true,
                                 .is_brief = true};

static enum hold hold_for_commit(const struct link *link)
{
    const struct outline *outline = &link->call.plan.outline;
    bool in_block = link->session.transaction.in_block;
    if (!outline_commits_last(outline) || outline->kinds & KIND(SQL_COPY))
        return HOLD_NONE;
    if (outline->statements == 1)
        return in_block ? HOLD_COMMIT : HOLD_NONE;
    return in_block || outline->kinds & KIND(SQL_BEGIN) ? HOLD_SPLIT : HOLD_NONE;
}

static enum hold choose_hold(const struct link *link)
{
    const struct call *call = &link->call;
    const struct outline *outline = &call->plan.outline;
    if (link->policy->retry != RETRY_EXACT || !link->identity.can_probe || call->is_bare ||
        call->is_proven || link->session.given_up ||
        outline->traits & (SQL_MALFORMED | SQL_IRREVOCABLE))
        return HOLD_NONE;
    if (call->class == CLASS_COMMIT)
        return hold_for_commit(link);
    if (link->session.transaction.in_block ||
        outline->kinds & (KINDS_CONTROL | KIND(SQL_COPY) | KIND(SQL_DISCARD_ALL)) ||
        !plan_may_write(&call->plan) || plan_may_commit_midway(&call->plan))
        return HOLD_NONE;
    if (call->lock)
        return HOLD_GUARDED;
    if (call->kind == REQUEST_QUERY)
        return outline->traits & SQL_READS_OWN_TEXT ? HOLD_GUARDED : HOLD_APPENDED;
    /* A procedure needs its BEGIN first, which would destroy an unnamed statement. */
    bool is_unnamed_call =
        outline->first_kind == SQL_CALL && call->kind == REQUEST_EXECUTE && !*call->request->name;
    return link->pq->PQenterPipelineMode && !is_unnamed_call ? HOLD_PIPELINED : HOLD_GUARDED;
}

static bool open_guard(struct link *link, enum guard guard, const char *sql)
{
    link->call.attempt.guard = guard;
    return step_send_text(link, sql);
}

static bool start_guard(struct link *link)
{
    struct call *call = &link->call;
    const struct outline *outline = &call->plan.outline;
    bool in_block = link->session.transaction.in_block;
    if (!call->request)
        return false;
    if (link->policy->serialize && !call->lock && !link->session.transaction.aborted)
        call->lock = serialize_lock_for(
            &(struct serializer){link->policy->serialize, &link->session, link->live},
            call->request, &call->plan, plan_prepared(&call->plan, EFFECT_USE));
    call->attempt.hold = choose_hold(link);
    if (!text_compose(link)) {
        loss_report(link, REASON_OUT_OF_MEMORY, NULL);
        return true;
    }
    if (text_needs_read_only(call) && !text_guards_reads(link))
        return in_block ? open_guard(link, GUARD_SAVEPOINT, READ_ONLY_SAVEPOINT)
                        : open_guard(link, GUARD_BLOCK, "BEGIN READ ONLY");
    bool needs_block = call->attempt.hold == HOLD_GUARDED ||
                       (call->lock && !in_block && !call->is_bare && outline->statements == 1);
    return needs_block && open_guard(link, GUARD_BLOCK, "BEGIN");
}

static void pass_on_error(struct link *link)
{
    step_pass_on_error(link);
}

const struct step guard_step = {start_guard, NULL, pass_on_error, .is_quiet = true,
                                .is_brief = true};

static bool start_lock(struct link *link)
{
    return link->call.lock && step_send(link, link->call.lock);
}

const struct step lock_step = {start_lock, NULL, pass_on_error, .is_quiet = true};

static bool start_commit_probe(struct link *link)
{
    return link->call.attempt.hold == HOLD_COMMIT && link->session.journal.may_write &&
           !link->session.transaction.aborted && step_send_text(link, probe_query(&link->identity));
}

static bool start_write_probe(struct link *link)
{
    const struct attempt *attempt = &link->call.attempt;
    return attempt->hold == HOLD_GUARDED && !attempt->progress.failed &&
           step_send_text(link, probe_query(&link->identity));
}

/* The result of a statement that is not going to commit gives way to the error. */
static void fail_held_statement(struct link *link)
{
    link->pq->PQclear(results_take_last_held(&link->call.results));
    step_pass_on_error(link);
}

static void finish_probe(struct link *link)
{
    struct attempt *attempt = &link->call.attempt;
    if (result_is_error(link->pq, attempt->answer)) {
        link->identity.can_probe = step_was_cancelled(link);
        attempt->guard = GUARD_BLOCK;
        fail_held_statement(link);
    } else {
        attempt->is_probed = step_take_probe(link, attempt->answer);
    }
}

const struct step commit_probe_step = {start_commit_probe, NULL, finish_probe, .is_quiet = true,
                                       .is_brief = true};
const struct step write_probe_step = {start_write_probe, NULL, finish_probe, .is_quiet = true};

static bool start_close(struct link *link)
{
    struct attempt *attempt = &link->call.attempt;
    if (attempt->guard == GUARD_SAVEPOINT && !attempt->progress.failed)
        return step_send_text(link, READ_ONLY_RELEASE);
    if (attempt->guard != GUARD_BLOCK || step_transaction_status(link) == PQTRANS_IDLE)
        return false;
    attempt->is_committing = !attempt->progress.failed;
    return step_send_text(link, attempt->is_committing ? "COMMIT" : "ROLLBACK");
}

static void finish_close(struct link *link)
{
    if (!result_is_error(link->pq, link->call.attempt.answer) || link->call.attempt.progress.failed)
        return;
    /* The extended protocol gives the statement's result before the error of its commit. */
    if (link->call.kind == REQUEST_QUERY || step_was_cancelled(link))
        fail_held_statement(link);
    else
        step_pass_on_error(link);
}

const struct step close_step = {start_close, NULL, finish_close, .insists = true};

static bool start_split_commit(struct link *link)
{
    struct attempt *attempt = &link->call.attempt;
    if (attempt->hold != HOLD_SPLIT || attempt->progress.failed)
        return false;
    attempt->is_committing = true;
    return step_send_text(link, text_split_commit(&link->call));
}

const struct step split_commit_step = {.start = start_split_commit, .take = statement_take};
